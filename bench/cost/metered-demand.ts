import { pods } from "../../src/api/resources.ts";
import type { Clock } from "../../src/common/clock.ts";
import type { KubeClient } from "../../src/kube/client.ts";
import type { Watches } from "../../src/kube/watches.ts";
import { Demand, workloadNamespace } from "./demand.ts";
import type { PricedType, TraceEvent } from "./inputs.ts";
import { Meter, seePod } from "./meter.ts";

export interface MeteredDemand {
  readonly meter: Meter;
  /** Rejects too when a Job's pod could not be replaced since the last call. */
  apply(events: readonly TraceEvent[]): Promise<void>;
}

/** Joins the demand and the meter to a cluster. Start the watches afterwards. */
export function meterDemand(
  kube: KubeClient,
  watches: Watches,
  clock: Clock,
  types: readonly PricedType[],
): MeteredDemand {
  const meter = new Meter(clock, types);
  const demand = new Demand(kube);
  const failures: unknown[] = [];
  watches.cache(pods, { namespace: workloadNamespace, trim: seePod }).onChange((now, before) => {
    meter.observePod(now, before);
    const stopped = now?.isStopping === false ? undefined : before;
    if (stopped) demand.replace(stopped.workload, stopped.name).catch((error: unknown) => failures.push(error));
  });
  return {
    meter,
    async apply(events) {
      if (failures.length > 0) throw failures[0];
      for (const event of events) {
        meter.demanded(event);
        await demand.apply(event);
      }
    },
  };
}
