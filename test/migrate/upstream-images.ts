// Runs the pods of upstream's charts as the user's builds of upstream.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { isLoopbackOnly, whyLoopbackOnly } from "../../bench/support/loopback-only.ts";
import { writeCloudConfig } from "../../bench/support/upstream-ca.ts";
import type { Host } from "../../sandbox/containers/environment.ts";
import type { Image, Launch } from "../../sandbox/containers/images.ts";
import { loopback } from "../../sandbox/host/ports.ts";
import { deployments } from "../../src/api/resources.ts";
import { stockPolicy } from "../support/groups.ts";
import { stockLoadBalancerPolicy } from "../support/stock-policy.ts";
import { names, namespace } from "./scene.ts";

/** For the pod's ServiceAccount, so that upstream has only its chart's RBAC. */
async function kubeconfigFlag({ root }: Launch, { cluster }: Host): Promise<string> {
  if (!isLoopbackOnly()) throw new Error(whyLoopbackOnly);
  const account = join(root, "var/run/secrets/kubernetes.io/serviceaccount");
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "pod", cluster: { server: cluster.url, "certificate-authority": join(account, "ca.crt") } }],
    users: [{ name: "pod", user: { token: await readFile(join(account, "token"), "utf8") } }],
    contexts: [{ name: "pod", context: { cluster: "pod", user: "pod" } }],
    "current-context": "pod",
  };
  await writeFile(join(root, "kubeconfig"), JSON.stringify(config));
  return `--kubeconfig=${join(root, "kubeconfig")}`;
}

/** Upstream does not ask the simulated STS for a web identity, so it gets a key that has its role's policy. */
function withKey({ aws }: Host, key: string, policy: object): string[] {
  aws.iam.setPolicy(key, policy);
  const unset = ["AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"].flatMap((name) => ["-u", name]);
  return ["env", ...unset, `AWS_ACCESS_KEY_ID=${key}`, "AWS_SECRET_ACCESS_KEY=simulated"];
}

export function upstreamImages(lbc: string, ca: string): Record<string, Image> {
  return {
    "aws-load-balancer-controller": async (launch, host) => [
      ...withKey(host, "lbc", stockLoadBalancerPolicy),
      lbc,
      ...launch.args,
      await kubeconfigFlag(launch, host),
      `--leader-election-namespace=${namespace}`,
      `--metrics-bind-addr=${loopback}:${await launch.portOf("metrics-server")}`,
      `--health-probe-bind-addr=${loopback}:${await launch.portOf(61779)}`,
      `--webhook-bind-port=${await launch.portOf("webhook-server")}`,
      `--webhook-cert-dir=${join(launch.root, "tmp/k8s-webhook-server/serving-certs")}`,
    ],
    "cluster-autoscaler": async (launch, host) => {
      // Its chart puts the flags into `command`.
      const deployment = await host.kube.get(deployments, { namespace, name: names.ca });
      return [
        ...withKey(host, "ca", stockPolicy()),
        ca,
        ...deployment.spec.template.spec.containers[0].command.slice(1),
        await kubeconfigFlag(launch, host),
        `--cloud-config=${writeCloudConfig(host)}`,
        `--address=${loopback}:${await launch.portOf(8085)}`,
      ];
    },
  };
}
