import { seconds } from "../../../src/common/clock.ts";
import type { LeaderContext } from "../../../src/runtime/controller.ts";
import type { ScalingDeps } from "../../../src/scaling/deps.ts";
import { AutoscalerLoop } from "../../../src/scaling/loop.ts";
import { PodBatcher } from "../../../src/scaling/pod-batcher.ts";
import { ScalingMetrics } from "../../../src/scaling/status/metrics.ts";

/** So a timer of the autoscaler's may be noticed this much too late. */
const longestSkipMs = seconds(30);

/** Paces the loop as the controller does, but skips the iterations before which no pod or node has changed. */
export async function lead(deps: ScalingDeps, leader: LeaderContext, log: (line: string) => void): Promise<void> {
  const { clock, pods, state, options } = deps;
  const batcher = new PodBatcher(clock, leader.signal);
  const asked = { iteration: true, forDemand: true };
  const wake = (forDemand = false): void => {
    asked.iteration = true;
    asked.forDemand ||= forDemand;
    batcher.trigger();
  };
  const loop = new AutoscalerLoop(deps, leader, new ScalingMetrics(deps.metrics, options, clock), wake);
  pods.onChange((now, before) => {
    if (now?.unschedulable && !before?.unschedulable) wake(true);
  });
  let last = { at: 0, version: 0, pauseMs: options("scan-interval") };
  while (!leader.signal.aborted) {
    const [at, { version }, { iteration, forDemand }] = [clock.now(), state, asked];
    if (iteration || version !== last.version || at - last.at >= longestSkipMs) {
      Object.assign(asked, { iteration: false, forDemand: false });
      const result = await loop.run(forDemand).catch((error: unknown) => log(`An iteration failed: ${error}`));
      last = { at, version, pauseMs: result?.nextInMs ?? options("scan-interval") };
    }
    await batcher.wait(last.pauseMs);
  }
  await loop.idle();
}
