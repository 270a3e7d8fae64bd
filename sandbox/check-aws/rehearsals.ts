// Accounts on loopback, to try the check itself.
import { EC2 } from "@aws-sdk/client-ec2";
import { type SimulatedAws, type SimulatedAwsOptions, startSimulatedAws } from "../aws/index.ts";
import { getThrough } from "../dataplane/client.ts";
import { serveLoadBalancers } from "../dataplane/index.ts";
import type { Teardown } from "../host/teardown.ts";
import { createNetwork } from "../network.ts";
import { scaledClock } from "../time/scaled-clock.ts";
import type { AccountOptions } from "./account.ts";
import { latestImage, type Setting } from "./fixtures.ts";

export type Target = Setting & Pick<AccountOptions, "accountId" | "config" | "clock">;

const quickClock = (speed: number): Target["clock"] => scaledClock({ speed, origin: Date.now() });

export async function simulatedTarget(
  teardown: Teardown,
  { speed = 25, ...options }: SimulatedAwsOptions & { readonly speed?: number } = {},
): Promise<Target & { readonly aws: SimulatedAws }> {
  const clock = quickClock(speed);
  const aws = await startSimulatedAws({ profile: "realistic", clock, ...options });
  teardown.add(() => aws.close());
  const plane = await serveLoadBalancers(aws, () => ({ podAt: () => undefined, answers: () => false }));
  teardown.add(() => plane.stop());
  const subnetIds = createNetwork(aws.ec2, "check").privateSubnets.map(({ id }) => id);
  aws.autoScaling.launchCatalog.addImage({ id: latestImage });
  aws.eks.addNodegroup({ cluster: "check", name: "spot", subnetIds, spot: true, desired: 1, max: 3 });
  return {
    aws,
    clock,
    accountId: aws.accountId,
    config: aws.clientConfig(),
    subnetIds: subnetIds.slice(0, 2),
    managedGroup: { clusterName: "check", nodegroupName: "spot" },
    get: async (hostname, port) => (await getThrough(plane.proxy, `${hostname}:${port}`, hostname)).body,
  };
}

export async function motoTarget(endpoint: string): Promise<Target> {
  const region = "us-west-2";
  const config = { endpoint, region, credentials: { accessKeyId: "test", secretAccessKey: "test" } };
  const ec2 = new EC2(config);
  // Moto's default VPC has a subnet in each zone.
  const { Subnets = [] } = await ec2.describeSubnets({}).finally(() => ec2.destroy());
  const subnetIds = Subnets.slice(0, 2).map(({ SubnetId = "" }) => SubnetId);
  return { accountId: "123456789012", config, clock: quickClock(25), subnetIds };
}
