// The controllers that a sequence is played against.
import type { Sandbox } from "../../index.ts";
import type { Setting } from "./app.ts";
import { groupTag, interruptionQueue } from "./nodes.ts";

export interface Running {
  /** Kills it wherever it is, and starts it again. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

export interface Contender extends Pick<Setting, "handTunedSleepSeconds" | "closesHttpForLogin"> {
  start(sandbox: Sandbox, slowness: number): Promise<Running>;
}

/** With time compressed, the default rate limits would be what the sequence measures. Upstream takes these too. */
export const balancerFlags = [
  "--aws-api-throttle=Elastic Load Balancing v2:.*=1000:1000,EC2:.*=1000:1000",
  "--enable-leader-election=false",
  "--enable-shield=false",
  "--targetgroupbinding-requeue-duration=1s",
];

/** The five seconds between taint and termination are compressed like the rest. Upstream takes these too. */
export const autoscalerFlags = [
  `--node-group-auto-discovery=asg:tag=${groupTag}`,
  "--leader-elect=false",
  "--scan-interval=1s",
  "--scale-down-unneeded-time=1s",
  "--scale-down-delay-after-add=1s",
  "--scale-down-delay-after-failure=1s",
  "--unremovable-node-recheck-timeout=1s",
  "--node-delete-delay-after-taint=500ms",
];

/** Long enough for further edits to fall within it, and for narrowing to be told from the overlap's end. */
export const overlapSeconds = 20;

export const ballastBalancerFlags = (slowness: number): string[] => [
  ...balancerFlags,
  `--replacement-overlap=${overlapSeconds * slowness}s`,
  "--max-deletion-burst=0",
];

export const ballastAutoscalerFlags = [
  ...autoscalerFlags,
  "--node-group-refresh-interval=1s",
  "--target-deregistration-margin=0",
  `--interruption-queue=${interruptionQueue}`,
];

export async function startBallast(sandbox: Sandbox, flags: readonly string[]): Promise<Running> {
  const controller = await sandbox.newController({ flags });
  const stop = async (): Promise<void> => void (await controller.kill());
  await controller.start();
  return { stop, restart: () => stop().then(() => controller.start()) };
}

export const ballast: Contender = {
  start: (sandbox, slowness) => startBallast(sandbox, [...ballastBalancerFlags(slowness), ...ballastAutoscalerFlags]),
};
