import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { SimulatedAws, Timings } from "../../sandbox/aws/index.ts";
import type { ClusterNetwork } from "../../sandbox/network.ts";
import { networkOf, type PricedType, timings } from "./inputs.ts";
import type { Meter } from "./meter.ts";

const discoveryTag = "k8s.io/cluster-autoscaler/enabled";
export const discoveryFlag = `--node-group-auto-discovery=asg:tag=${discoveryTag}`;
export const notReadyTaint = { key: "node.kubernetes.io/not-ready", effect: "NoSchedule" } as const;

export const awsTimings: Partial<Timings> = {
  instanceBootMs: timings.boot * 1000,
  instanceShutdownMs: 0,
  terminatedVisibleMs: 60_000,
};

interface Account {
  readonly aws: SimulatedAws;
  readonly network: ClusterNetwork;
}

/**
 * An empty group for each type, all in one zone, whose instances the meter follows. Their tags state the allocatable
 * resources, which Karpenter knows from its file of types.
 */
export function addGroups({ aws, network }: Account, types: readonly PricedType[], meter: Meter): void {
  const resources = "k8s.io/cluster-autoscaler/node-template/resources";
  for (const { name, cpus, memoryMiB, allocatable } of types) {
    const type = { name, cpus, memoryMiB, architecture: "x86_64", ...networkOf(cpus) } as const;
    aws.autoScaling.launchCatalog.state.types.set(name, type);
    aws.autoScaling.addGroup({
      name: name.replace(".", "-"),
      type: name,
      max: 1000,
      subnetIds: network.privateSubnets.slice(0, 1).map(({ id }) => id),
      securityGroupIds: [network.nodeSecurityGroup.id],
      tags: {
        [discoveryTag]: "true",
        [`${resources}/cpu`]: `${allocatable.cpuMilli}m`,
        [`${resources}/memory`]: `${allocatable.memoryMiB}Mi`,
        [`${resources}/pods`]: `${allocatable.pods}`,
      },
      node: { taints: [notReadyTaint] },
    });
  }
  aws.ec2.onInstanceChange(({ id, type, state, privateDnsName }, before) => {
    if (before === undefined) meter.launched(id, type);
    else if (state === "shutting-down") meter.terminated(id, privateDnsName);
  });
}

/** Writes the file, and gives the flag that names it. */
export function pricesFlag(folder: string, types: readonly PricedType[]): string {
  const path = join(folder, "prices.json");
  writeFileSync(
    path,
    JSON.stringify({ onDemand: Object.fromEntries(types.map(({ name, hourly }) => [name, hourly])) }),
  );
  return `--prices=${path}`;
}
