import { deployments } from "../src/api/resources.ts";
import type { Program } from "../src/diagnosis/session/installations.ts";
import type { Sandbox } from "./index.ts";
import { applyManifests } from "./manifests.ts";

const namespace = "kube-system";

async function grantEverything({ kube }: Sandbox, name: Program): Promise<void> {
  const apiGroup = "rbac.authorization.k8s.io";
  await kube.apply({
    apiVersion: `${apiGroup}/v1`,
    kind: "ClusterRoleBinding",
    metadata: { name: `stand-in-${name}` },
    roleRef: { apiGroup, kind: "ClusterRole", name: "cluster-admin" },
    subjects: [{ kind: "ServiceAccount", namespace, name }],
  });
}

/**
 * A Deployment that shows a controller's flags and role where plan, explain and doctor look for them.
 * It is paused, so it has no pod: the sandbox runs no container.
 * @param policy of its role. Without one it may do anything, in AWS and in Kubernetes. With one, its RBAC is the caller's to grant.
 */
export async function addStandIn(
  sandbox: Sandbox,
  name: Program,
  flags: readonly string[],
  policy?: unknown,
): Promise<void> {
  const { kube, aws, clusterName, network } = sandbox;
  const annotations = { "eks.amazonaws.com/role-arn": aws.iam.addRole({ name, policy }).arn };
  await applyManifests(kube, [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace, name, annotations } },
  ]);
  if (policy === undefined) await grantEverything(sandbox, name);
  const place =
    name === "cluster-autoscaler" ? [] : [`--cluster-name=${clusterName}`, `--aws-vpc-id=${network.vpc.id}`];
  const args = [...(name === "ballast" ? ["run"] : []), ...place, ...flags];
  const labels = { "app.kubernetes.io/name": name };
  const template = {
    metadata: { labels },
    spec: { serviceAccountName: name, containers: [{ name, image: name, args }] },
  };
  await kube.create(deployments, {
    metadata: { namespace, name, labels },
    spec: { paused: true, selector: { matchLabels: labels }, template },
  });
}
