// A cluster with a release of each upstream, for the tests of `ballast migrate`.
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { findBinary } from "../../sandbox/binaries/index.ts";
import { ballastImage } from "../../sandbox/containers/images.ts";
import * as kinds from "../../src/api/resources.ts";
import { ingressClassParams } from "../../src/balancing/stacks/caches.ts";
import { helm } from "../support/chart.ts";
import { ballast } from "../support/command.ts";
import { placed, stockPolicy } from "../support/groups.ts";
import { stockLoadBalancerPolicy } from "../support/stock-policy.ts";
import { eventually, Space, type World } from "../support/world.ts";

export const namespace = "kube-system";
export const names = { lbc: "aws-load-balancer-controller", ca: "cluster-autoscaler-aws-cluster-autoscaler" };
export const image = "--image=localhost/ballast";
export const worldOptions = {
  controller: false,
  permissions: "all",
  webhook: false,
  images: { ballast: ballastImage },
} as const;

export interface Charts {
  readonly lbc: string;
  readonly ca: string;
}

export const system = ({ kube }: World) => new Space(kube, namespace);
export const helmIn = ({ cluster }: World, args: readonly string[], values = {}) =>
  helm(args, { values, kubeconfig: cluster.kubeconfig });

export async function commandEnvironment({ cluster }: World) {
  return { PATH: `${dirname(await findBinary("helm"))}:${process.env.PATH}`, HOME: join(cluster.dir, "home") };
}

export async function migrate(world: World, ...args: string[]) {
  return ballast(world, ["migrate", ...args], { env: await commandEnvironment(world) });
}

/** Gives its standard output. */
export async function mustMigrate(world: World, ...args: string[]) {
  const { code, stdout, stderr } = await migrate(world, ...args);
  expect(code, `${stderr}\n${stdout}`).toBe(0);
  return stdout;
}

/** Each has a role with the policy that its project documents. The autoscaler has the empty group `main`. */
export function prepareAccount(world: World) {
  world.aws.iam.addRole({ name: "lbc", policy: stockLoadBalancerPolicy });
  world.aws.iam.addRole({ name: "ca", policy: stockPolicy() });
  world.aws.autoScaling.addGroup(placed(world, "main", { desired: 0, max: 3 }));
}

export async function installUpstream(world: World, charts: Charts) {
  const role = (name: string) => ({
    "eks.amazonaws.com/role-arn": [...world.aws.iam.roles.values()].find((one) => one.name === name).arn,
  });
  await Promise.all([
    helmIn(world, ["install", names.lbc, charts.lbc], {
      clusterName: world.clusterName,
      vpcId: world.network.vpc.id,
      defaultTags: { team: "shop" },
      serviceAccount: { annotations: role("lbc") },
      podMutatorWebhookConfig: { failurePolicy: "Fail" },
    }),
    helmIn(world, ["install", "cluster-autoscaler", charts.ca], {
      awsRegion: world.aws.region,
      autoscalingGroups: [{ name: "main", minSize: 0, maxSize: 3 }],
      extraArgs: { expander: "priority" },
      expanderPriorities: { 10: [".*"] },
      rbac: { serviceAccount: { name: "cluster-autoscaler", annotations: role("ca") } },
    }),
  ]);
  for (const name of Object.values(names)) {
    await eventually(async () =>
      expect((await system(world).get(kinds.deployments, name)).status?.availableReplicas).toBeGreaterThan(0),
    );
  }
}

/** What must outlast upstream's releases, by UID. */
export async function sharedObjects(world: World) {
  const uidOf = async (kind: kinds.Resource, name: string) => [
    name,
    (await system(world).get(kind, name)).metadata.uid,
  ];
  return Promise.all([
    uidOf(kinds.ingressClasses, "alb"),
    uidOf(ingressClassParams, "alb"),
    uidOf(kinds.customResourceDefinitions, "targetgroupbindings.elbv2.k8s.aws"),
    uidOf(kinds.customResourceDefinitions, "ingressclassparams.elbv2.k8s.aws"),
    uidOf(kinds.serviceAccounts, names.lbc),
    uidOf(kinds.serviceAccounts, "cluster-autoscaler"),
    uidOf(kinds.configMaps, "cluster-autoscaler-priority-expander"),
  ]);
}

/** All that a migration may change, and that a rollback must put back. */
export async function installedState(world: World) {
  const listed = [
    ...[kinds.deployments, kinds.serviceAccounts, kinds.services, kinds.secrets, kinds.ingressClasses],
    ...[kinds.mutatingWebhookConfigurations, kinds.validatingWebhookConfigurations],
  ].map((kind: kinds.Resource) => system(world).list(kind));
  return (await Promise.all(listed)).flat().map(({ kind, metadata, spec, webhooks }) => ({
    ...{ kind, name: metadata.name, uid: metadata.uid, labels: metadata.labels, annotations: metadata.annotations },
    ...{ spec, webhooks },
  }));
}
