import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createScratchFolder } from "../../../sandbox/host/scratch.ts";
import { Teardown } from "../../../sandbox/host/teardown.ts";
import { type Sandbox, startSandbox } from "../../../sandbox/index.ts";
import { nodes, pods } from "../../../src/api/resources.ts";
import { childAbortController, minutes } from "../../../src/common/clock.ts";
import { createLogger } from "../../../src/common/log.ts";
import type { KubeClient } from "../../../src/kube/client.ts";
import { Watches } from "../../../src/kube/watches.ts";
import { edit } from "../../../src/scaling/drain/node-writes.ts";
import { startUpstreamCa } from "../../support/upstream-ca.ts";
import { createDaemonSets, stopSecondsOf } from "../demand.ts";
import { Doubts } from "../doubts.ts";
import { daemonSets, timings } from "../inputs.ts";
import { type MeteredDemand, meterDemand } from "../metered-demand.ts";
import { addGroups, awsTimings, discoveryFlag, notReadyTaint, pricesFlag } from "../node-groups.ts";
import type { Outcome } from "../results.ts";
import { type RunOptions, savingFlags, typesOffered } from "../sides.ts";
import { followKarpenter, startKarpenter } from "./karpenter.ts";
import { type Autoscaler, Stillness } from "./stillness.ts";

export interface ClusterOptions extends RunOptions {
  /** The peer's program. */
  readonly binary: string;
  readonly crds: readonly string[];
  readonly speed: number;
  /** Keeps the logs there. */
  readonly dir: string | undefined;
}

export interface Rig {
  readonly sandbox: Sandbox;
  readonly demand: MeteredDemand;
  readonly stillness: Stillness;
  readonly doubts: Doubts;
}

/** A real node is not ready until its DaemonSets run. Otherwise other pods could take their room, and be preempted. */
function openNodesAfterDaemons(kube: KubeClient, watches: Watches): void {
  const daemons = watches.cache(pods, { namespace: "kube-system", trim: ({ spec }) => spec?.nodeName });
  const byNode = daemons.index((node) => [node]);
  const closed = watches.cache(nodes, {
    trim: ({ metadata, spec }) =>
      spec?.taints?.some(({ key }) => key === notReadyTaint.key) ? metadata.uid : undefined,
  });
  const open = async (name = ""): Promise<void> => {
    const uid = closed.get(name);
    if (uid === undefined || byNode.get(name).length < daemonSets.count) return;
    await edit(kube, { name, uid }, ({ spec }) => ({
      spec: { taints: spec?.taints?.filter(({ key }) => key !== notReadyTaint.key) ?? [] },
    }));
  };
  daemons.onChange((node) => open(node));
  closed.onChange((_now, _before, name) => open(name));
}

/** The file replaces the scheduler's flags for its client and its Lease. */
function mostAllocatedFlag(dir: string): string {
  const path = join(dir, "scheduler.json");
  const fit = { name: "NodeResourcesFit", args: { scoringStrategy: { type: "MostAllocated" } } };
  const configuration = {
    apiVersion: "kubescheduler.config.k8s.io/v1",
    kind: "KubeSchedulerConfiguration",
    clientConnection: { kubeconfig: join(dir, "kubeconfig"), qps: 2000, burst: 4000 },
    leaderElection: { leaderElect: false },
    profiles: [{ pluginConfig: [fit] }],
  };
  writeFileSync(path, JSON.stringify(configuration));
  return `--config=${path}`;
}

/** Ballast and the Cluster Autoscaler give an unneeded node ten minutes. */
const scanningLoop = {
  longestWaitMs: minutes(10),
  iterations: /^cluster_autoscaler_function_duration_seconds_count\{function="main".* (\S+)$/gm,
};

async function startSide(sandbox: Sandbox, options: ClusterOptions, teardown: Teardown): Promise<Autoscaler> {
  const { side, binary, flags, types, signal } = options;
  if (side.program === "karpenter") return startKarpenter(sandbox, binary, options, teardown);
  if (side.program === "cluster-autoscaler") {
    return { ...scanningLoop, ...(await startUpstreamCa(sandbox, binary, [discoveryFlag, ...flags], signal)) };
  }
  const saving = side.isBalanced ? [...savingFlags, pricesFlag(sandbox.cluster.dir, types)] : [];
  const own = ["--controllers=autoscaler", "--leader-elect=false", discoveryFlag];
  const controller = await sandbox.newController({ flags: [...own, ...saving, ...flags] });
  await controller.start();
  return {
    ...scanningLoop,
    process: controller.process,
    metrics: () => controller.metrics(),
    stop: () => controller.kill(),
    get errors() {
      return controller.logs.filter(({ level }) => level !== "info").map((line) => JSON.stringify(line));
    },
  };
}

async function startCluster(options: ClusterOptions, teardown: Teardown): Promise<Sandbox> {
  const { side, speed, crds, scoring, signal } = options;
  const dir = options.dir ?? (await createScratchFolder(teardown));
  const sandbox = await startSandbox({
    ...{ dir, speed, signal, nodes: 0, webhook: false },
    ...(side.program === "karpenter" ? { crds } : { bare: true }),
    controllerManager: ["daemonset-controller", "deployment-controller", "replicaset-controller"],
    schedulerFlags: scoring === "MostAllocated" ? [mostAllocatedFlag(dir)] : [],
    aws: { timings: awsTimings, keepCalls: 1 },
    kubelets: { timeScale: 1, startSeconds: timings.podStart, shutdownSeconds: stopSecondsOf },
  });
  teardown.add(() => sandbox.stop());
  await createDaemonSets(sandbox.kube);
  return sandbox;
}

/** Runs `measure` on an empty cluster of its own, with the real control plane and one side's autoscaler. */
export async function withRig(
  options: ClusterOptions,
  measure: (rig: Rig) => Promise<Omit<Outcome, "doubts">>,
): Promise<Outcome> {
  const teardown = new Teardown();
  try {
    const sandbox = await startCluster(options, teardown);
    const { kube, clock } = sandbox;
    const doubts = new Doubts();
    const log = createLogger("warn", { write: (line) => doubts.add("The benchmark logged", line) });
    const watches = new Watches({ client: kube, log });
    const demand = meterDemand(kube, watches, clock, options.types);
    if (options.side.program === "karpenter") followKarpenter(sandbox, watches, demand.meter, options.types);
    else addGroups(sandbox, typesOffered(options), demand.meter);
    openNodesAfterDaemons(kube, watches);
    const program = await startSide(sandbox, options, teardown);
    teardown.add(() => program.stop());
    const stillness = new Stillness({ sandbox, watches, program, doubts, meter: demand.meter, signal: options.signal });
    const life = childAbortController(options.signal);
    teardown.add(() => life.abort());
    watches.start(life.signal);
    await watches.synced();

    const readings = await measure({ sandbox, demand, stillness, doubts });
    await stillness.reportStarvation();
    for (const line of program.errors ?? []) doubts.add("The autoscaler logged", line);
    return { ...readings, doubts: doubts.list() };
  } finally {
    await teardown.run();
  }
}
