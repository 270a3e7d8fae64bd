import { Counter } from "../../src/common/counter.ts";
import { hourSeconds, type TraceEvent } from "./inputs.ts";
import { difference, type Meter, type Reading } from "./meter.ts";
import type { MeteredDemand } from "./metered-demand.ts";
import type { Outcome } from "./results.ts";
import type { RunOptions } from "./sides.ts";

/** Lets time pass until this second of the trace. */
export type Until = (second: number) => Promise<void>;

export function describeFleet(meter: Meter): string {
  const { bill, bound } = meter.hourly;
  const counts = new Counter<string>();
  for (const type of meter.instanceTypes.sort()) counts.add(type);
  const fleet = [...counts].map(([type, count]) => `${count} ${type}`).join(", ");
  return `$${bill.toFixed(2)} an hour, ${(bill / bound).toFixed(3)} of the bound, ${meter.read().evictions} evictions so far; ${fleet}`;
}

/** What happens in the second hour after the demand last changed. */
export async function holdSteady(meter: Meter, until: Until, since: number): Promise<Reading> {
  await until(since + hourSeconds);
  const before = meter.read();
  await until(since + 2 * hourSeconds);
  return difference(meter.read(), before);
}

/** Applies each event at its time, and reads the meter over the hours that are measured. */
export async function play(
  demand: MeteredDemand,
  events: readonly TraceEvent[],
  until: Until,
  { from, to, holds, progress, signal }: RunOptions,
): Promise<Omit<Outcome, "doubts">> {
  const { meter } = demand;
  const left = events.toReversed();
  const playUntil = async (hour: number): Promise<Reading> => {
    for (let next = left.at(-1); next && next.second < hour * hourSeconds; next = left.at(-1)) {
      signal.throwIfAborted();
      await until(next.second);
      await demand.apply(left.splice(-1));
    }
    await until(hour * hourSeconds);
    progress(`hour ${hour}: ${describeFleet(meter)}`);
    return meter.read();
  };
  const first = await playUntil(from);
  for (let hour = Math.floor(from) + 1; hour < to; hour++) await playUntil(hour);
  const measured = difference(await playUntil(to), first);
  return { measured, steady: holds ? await holdSteady(meter, until, to * hourSeconds) : undefined };
}
