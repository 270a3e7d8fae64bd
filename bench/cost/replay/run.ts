import { startSimulatedAws } from "../../../sandbox/aws/index.ts";
import { createScratchFolder } from "../../../sandbox/host/scratch.ts";
import { Teardown } from "../../../sandbox/host/teardown.ts";
import { createNetwork } from "../../../sandbox/network.ts";
import { childAbortController } from "../../../src/common/clock.ts";
import { createLogger } from "../../../src/common/log.ts";
import type { EventSink } from "../../../src/kube/events.ts";
import { Watches } from "../../../src/kube/watches.ts";
import { createDaemonSets } from "../demand.ts";
import { Doubts } from "../doubts.ts";
import { excerpt, measuredHours } from "../inputs.ts";
import { type MeteredDemand, meterDemand } from "../metered-demand.ts";
import { addGroups, awsTimings, discoveryFlag, pricesFlag } from "../node-groups.ts";
import { play } from "../play.ts";
import type { Outcome } from "../results.ts";
import { type RunOptions, savingFlags, typesOffered } from "../sides.ts";
import { connectInMemory } from "./api-server.ts";
import { startAutoscaler } from "./autoscaler.ts";
import { Deployments } from "./deployments.ts";
import { runKubelets } from "./kubelets.ts";
import { Scheduler } from "./scheduler.ts";
import { Store } from "./store.ts";
import { VirtualClock } from "./virtual-clock.ts";

export interface ReplayOptions extends RunOptions {
  /** Takes each Event that the autoscaler records. */
  readonly onEvent?: (line: string) => void;
}

const midnight = Date.UTC(2030, 0, 1);

async function start(
  options: ReplayOptions,
  clock: VirtualClock,
  doubts: Doubts,
  teardown: Teardown,
): Promise<MeteredDemand> {
  const { side, types, onEvent } = options;
  const simulated = await startSimulatedAws({ clock, timings: awsTimings, keepCalls: 1 });
  teardown.add(() => simulated.close());
  const life = childAbortController(options.signal);
  teardown.add(() => life.abort());
  const { signal } = life;

  const store = new Store(clock);
  const kube = connectInMemory(store, clock);
  new Scheduler(store, options.scoring);
  new Deployments(store, clock);
  runKubelets(store, simulated, clock);
  await createDaemonSets(kube);
  const watches = new Watches({ client: kube, log: createLogger("warn") });
  const demand = meterDemand(kube, watches, clock, types);
  watches.start(signal);
  addGroups({ aws: simulated, network: createNetwork(simulated.ec2, "replay") }, typesOffered(options), demand.meter);

  const events: EventSink = {
    record({ name }, type, reason, message) {
      if (type === "Warning") doubts.add(`Warning ${reason}`, message);
      onEvent?.(`${((clock.now() - midnight) / 3_600_000).toFixed(3)} ${reason} ${name}: ${message}`);
    },
  };
  const onLog = (line: string): void => doubts.add("Logged", line);
  const saving = side.isBalanced ? [...savingFlags, pricesFlag(await createScratchFolder(teardown), types)] : [];
  const flags = [discoveryFlag, ...saving, ...options.flags];
  const { ended } = await startAutoscaler({ simulated, kube, clock, signal, events, onLog }, flags);
  teardown.add(() => {
    life.abort();
    return ended;
  });
  return demand;
}

/** Runs Ballast's whole autoscaler on a virtual clock, with a cluster and an AWS account that are in memory. */
export async function replay(options: ReplayOptions): Promise<Outcome> {
  const firstHour = Math.max(0, options.from - measuredHours.from);
  const clock = new VirtualClock(midnight + firstHour * 3_600_000);
  const doubts = new Doubts();
  const teardown = new Teardown();
  try {
    const demand = await start(options, clock, doubts, teardown);
    const until = (second: number): Promise<void> => clock.runUntil(midnight + second * 1000);
    const readings = await play(demand, excerpt(options.events, firstHour, options.to), until, options);
    return { ...readings, doubts: doubts.list() };
  } finally {
    await teardown.run();
  }
}
