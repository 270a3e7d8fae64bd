import { sleep } from "../../../src/common/clock.ts";
import { changesBetween, excerpt, hourSeconds } from "../inputs.ts";
import { difference } from "../meter.ts";
import { describeFleet, holdSteady, play, type Until } from "../play.ts";
import type { Outcome } from "../results.ts";
import { type ClusterOptions, type Rig, withRig } from "./rig.ts";

/** Takes the present for this second of the trace. */
function timeFrom({ sandbox: { clock } }: Rig, second: number, signal: AbortSignal): Until {
  const origin = clock.now() - second * 1000;
  return async (wanted) => {
    await sleep(clock, origin + wanted * 1000 - clock.now(), signal);
    signal.throwIfAborted();
  };
}

/** Applies each hour's demand, and bills an hour of the nodes that the side settles on. The step before is a warm-up. */
export function steps(options: ClusterOptions): Promise<Outcome> {
  const { events, from, to, holds, progress, signal } = options;
  return withRig(options, async (rig) => {
    const { demand, stillness, sandbox } = rig;
    const { meter } = demand;
    let applied = { second: -1, at: 0 };
    const step = async (hour: number): Promise<void> => {
      const second = hour * hourSeconds;
      await demand.apply(changesBetween(events, applied.second, second));
      applied = { second, at: sandbox.clock.now() };
      const minutes = ((await stillness.reach()) - applied.at) / 60_000;
      progress(`hour ${hour}, still after ${minutes.toFixed(0)} min: ${describeFleet(meter)}`);
    };
    await step(from - 1);
    const first = meter.read();
    const settled = { bill: 0, bound: 0, waitSeconds: 0, loneDownSeconds: 0 };
    for (let hour = from; hour < to; hour++) {
      await step(hour);
      settled.bill += meter.hourly.bill;
      settled.bound += meter.hourly.bound;
    }
    const measured = { ...difference(meter.read(), first), ...settled };
    const until = timeFrom(rig, (sandbox.clock.now() - applied.at) / 1000, signal);
    return { measured, steady: holds ? await holdSteady(meter, until, 0) : undefined };
  });
}

/** Lets the side settle on the demand of the first hour, and then plays the trace in real time. */
export function live(options: ClusterOptions): Promise<Outcome> {
  const { from, to, signal } = options;
  return withRig(options, async (rig) => {
    const events = excerpt(options.events, from, to);
    const start = from * hourSeconds;
    await rig.demand.apply(events.filter(({ second }) => second <= start));
    await rig.stillness.reach();
    const later = events.filter(({ second }) => second > start);
    return play(rig.demand, later, timeFrom(rig, start, signal), options);
  });
}
