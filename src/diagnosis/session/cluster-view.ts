// Nodes, pods and prices, as the autoscaler would read them, with no node groups.
import type { Aws } from "../../aws/connect.ts";
import { systemClock } from "../../common/clock.ts";
import { UserError } from "../../common/errors.ts";
import type { Logger } from "../../common/log.ts";
import type { KubeClient } from "../../kube/client.ts";
import { Watches } from "../../kube/watches.ts";
import { type ClusterCaches, watchCluster } from "../../scaling/caches.ts";
import type { ScalingDeps } from "../../scaling/deps.ts";
import { readScaleDownOptions } from "../../scaling/down/flags.ts";
import { watchWorkloads } from "../../scaling/down/workload-caches.ts";
import { readScalingFlags, scaleUpOptionsOf } from "../../scaling/flags.ts";
import type { PriceText } from "../../scaling/prices/price-file.ts";
import { PriceReader } from "../../scaling/prices/reader.ts";
import type { GivenFlags } from "../../settings/flags.ts";
import type { ReadResult } from "./read-result.ts";
import { Snapshot } from "./snapshot.ts";

export interface ClusterView
  extends ClusterCaches,
    Pick<ScalingDeps, "workloads" | "policy" | "options" | "prices" | "clock"> {
  /** What it had to do without, as sentences. */
  readonly unread: readonly string[];
}

interface Sources {
  readonly kube: KubeClient;
  readonly log: Logger;
  readonly signal: AbortSignal;
  readonly given: GivenFlags;
  readonly namespace: string;
  readonly region: string | undefined;
  readonly aws: ReadResult<Aws>;
  /** The installed autoscaler's. */
  readonly priceFile: ReadResult<PriceText>;
}

/** @throws UserError */
export async function openClusterView({
  kube,
  log,
  signal,
  given,
  namespace,
  region,
  aws,
  priceFile,
}: Sources): Promise<ClusterView> {
  const options = readScalingFlags(given);
  const policy = { ...scaleUpOptionsOf(options), ...readScaleDownOptions(given) };
  const typedFile = priceFile.state === "absent" ? options("prices") : undefined;
  const prices = new PriceReader({
    ...{ clock: systemClock, log, signal },
    ...(aws.state === "read"
      ? { aws: aws.value.reads, region: aws.value.region }
      : { aws: undefined, region: region ?? "" }),
    file: priceFile.state === "read" ? priceFile.value : typedFile,
    stored: { kube, namespace, owner: options("leader-elect-resource-name") },
  });
  await prices.load({ onDemand: [], spot: [], instances: [] });
  const snapshot = new Snapshot(kube, {});
  const watches = new Watches({ client: snapshot, log });
  const cluster = watchCluster(watches, options);
  const workloads = watchWorkloads(watches, cluster.state, policy);
  watches.start(signal);
  await watches.settled();
  const failure = snapshot.unread();
  if (failure) throw new UserError(failure);
  const unread = [
    ...(aws.state === "read" ? [] : [`AWS's prices, which could not be read: ${aws.reason}`]),
    ...(priceFile.state === "unread" ? [priceFile.reason] : []),
  ];
  return { ...cluster, workloads, policy, options, prices, unread, clock: systemClock };
}
