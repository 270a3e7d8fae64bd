// The cost of a restart and of one route's edit, with 1,000 HTTPRoutes on 20 Gateways.

import type { Call } from "../sandbox/aws/index.ts";
import { profiles } from "../sandbox/aws/profiles.ts";
import { waitFor } from "../sandbox/host/wait.ts";
import type { Sandbox } from "../sandbox/index.ts";
import { installCrds } from "../sandbox/manifests.ts";
import { groupBy } from "../src/common/collections.ts";
import { UserError } from "../src/common/errors.ts";
import { integer } from "../src/settings/parsers.ts";
import { type BenchContext, type Benchmark, type Measurement, shareOf } from "./support/benchmark.ts";
import { addSparePod, type Name, range } from "./support/crowded-cluster.ts";
import { addEndpoint, registers } from "./support/endpoint-changes.ts";
import { allRead, type Program, startBallast, usageOfProgram, withPrograms, withSandbox } from "./support/programs.ts";
import { areQueuesIdle } from "./support/queues.ts";
import {
  addRoutes,
  applyRoute,
  firstRules,
  isInEffect,
  type Rules,
  routeAt,
  routesOf,
  type Size,
  spareService,
} from "./support/routed-cluster.ts";
import { noRateLimits, startUpstreamLbc } from "./support/upstream-lbc.ts";

type Start = (flags: readonly string[]) => Promise<Program>;
type Edit = (service: string) => Rules;

interface Fixture extends BenchContext {
  readonly sandbox: Sandbox;
  readonly size: Size;
  readonly latencyMs: number;
}

interface Cost {
  readonly calls: number;
  readonly ms: number;
}

interface Figures {
  readonly restart: Cost;
  readonly edit: Cost;
  readonly newBackend: Cost;
  readonly peakMiB: number;
}

const patience = { timeoutMs: 1_200_000 };
const sharedFlags = ["--default-target-type=ip"];

const newBackend: Edit = (service) => ({ "/shop": { [service]: 9, [spareService]: 1 } });
const newWeights: Edit = (service) => ({ "/shop": { [service]: 5, [spareService]: 5 } });
const newPath: Edit = (service) => ({ "/store": { [service]: 5, [spareService]: 5 } });
const newRule: Edit = (service) => ({ ...newPath(service), "/checkout": { [service]: 1 } });

function tally(calls: readonly Call[]): string {
  const counts = [...groupBy(calls, ({ operation }) => operation)].sort(([, a], [, b]) => b.length - a.length);
  return counts.map(([operation, some]) => `${some.length} ${operation}`).join(", ");
}

/** The drift check reads one group's targets after another for ever, so such reads cannot mark the end of work. */
const lastWorkAt = (calls: readonly Call[]): number =>
  calls.findLast(({ operation }) => operation !== "DescribeTargetHealth")?.time ?? 0;

/** Every call from the start of `work` until the program's queues are empty, and any later work is done too. */
async function callsOf(fixture: Fixture, silenceMs: number, work: () => Promise<Program>): Promise<Call[]> {
  const { sandbox, signal } = fixture;
  const calls: Call[] = [];
  const unsubscribe = sandbox.aws.onCall((call) => calls.push(call));
  try {
    const program = await work();
    await waitFor("empty queues", async () => areQueuesIdle(await program.metrics()), { signal, ...patience });
    const idleAt = Date.now();
    const endAt = (): number => Math.max(idleAt, lastWorkAt(calls));
    await waitFor("silence", () => Date.now() - endAt() > silenceMs, { signal, ...patience });
    return calls.filter(({ time }) => time <= endAt());
  } finally {
    unsubscribe();
  }
}

/** Longer than either program waits to look again. */
const lastSilenceMs = ({ quick }: Fixture): number => (quick ? 2000 : 20_000);

/** The mean cost. Its time runs from the request to Kubernetes until AWS routes as edited. */
async function edit(fixture: Fixture, program: Program, routes: readonly Name[], edits: Edit[]): Promise<Cost> {
  const { sandbox, signal, progress } = fixture;
  const steps = edits.flatMap((one) => routes.map((at) => ({ at, rules: one(at.name) })));
  const calls: Call[] = [];
  let ms = 0;
  for (const step of steps) {
    const { at, rules } = step;
    const made = await callsOf(fixture, step === steps.at(-1) ? lastSilenceMs(fixture) : 1000, async () => {
      const startedAt = performance.now();
      await applyRoute(sandbox, at, rules);
      await waitFor("the edit", () => isInEffect(sandbox, at, rules), { signal, intervalMs: 5, ...patience });
      ms += performance.now() - startedAt;
      return program;
    });
    calls.push(...made);
  }
  progress(`${steps.length} edits: ${tally(calls)}`);
  return { calls: calls.length / steps.length, ms: ms / steps.length };
}

/** The program makes or takes over the load balancers, and leaves behind whatever it stores about them. */
function converge(fixture: Fixture, start: Start, unserved: Name[]): Promise<void> {
  const { sandbox, signal } = fixture;
  sandbox.aws.timings.latencyMs = 0;
  const reading = allRead(sandbox, signal);
  reading.catch(() => {});
  return withPrograms([() => start([...sharedFlags, noRateLimits])], async (program) => {
    const isServed = (at: Name): boolean => isInEffect(sandbox, at, firstRules(at));
    await waitFor("every route", () => unserved.every(isServed), { signal, intervalMs: 2000, ...patience });
    await reading;
    await callsOf(fixture, 1000, async () => program);
  });
}

/** @param side picks the routes to edit, so that each program gets the same edits of untouched ones */
async function measure(fixture: Fixture, start: Start, side: number): Promise<Figures> {
  const { sandbox, size, signal, latencyMs } = fixture;
  const middle = Math.floor(size.routesOfGateway / 2);
  const edited = range(Math.min(3, size.gateways)).map((gateway) => routeAt(gateway, middle + side));
  const missed = routeAt(size.gateways - 1, side);
  const missedRules = { "/store": { [missed.name]: 1 } };
  const spare = await addSparePod(sandbox, routeAt(size.gateways - 2, side));
  await Promise.all([applyRoute(sandbox, missed, missedRules), addEndpoint(sandbox, spare)]);
  sandbox.aws.timings.latencyMs = latencyMs;

  const startedAt = Date.now();
  const starting = Promise.resolve().then(() => start(sharedFlags));
  const restarting = callsOf(fixture, lastSilenceMs(fixture), async () => {
    await allRead(sandbox, signal);
    await waitFor("the missed edit", () => isInEffect(sandbox, missed, missedRules), { signal, ...patience });
    return starting;
  });
  restarting.catch(() => {});
  return withPrograms([() => starting], async (program) => {
    const calls = await restarting;
    fixture.progress(`restart: ${tally(calls)}`);
    if (!calls.some((call) => registers(call, [spare]))) throw new Error("The missed endpoint was not registered.");
    return {
      restart: { calls: calls.length, ms: (calls.at(-1)?.time ?? Number.NaN) + latencyMs - startedAt },
      newBackend: await edit(fixture, program, edited, [newBackend]),
      edit: await edit(fixture, program, edited, [newWeights, newPath, newRule]),
      peakMiB: usageOfProgram(program).peakRssMiB,
    };
  });
}

function tabulate(ours: Figures, theirs: Figures | undefined): Measurement[] {
  const rows = (cost: "restart" | "edit" | "newBackend", what: string): Measurement[] => [
    { measure: `${what}: AWS calls`, unit: "calls", value: ours[cost].calls, peer: theirs?.[cost].calls },
    { measure: `${what}: time`, unit: "ms", value: ours[cost].ms, peer: theirs?.[cost].ms },
  ];
  return [
    ...[...rows("edit", "One route's edit"), ...rows("restart", "Restart")].map((row) => shareOf(row, 5)),
    ...rows("newBackend", "A new backend for one route"),
    { measure: "Gateways: peak memory", unit: "MiB", value: ours.peakMiB, peer: theirs?.peakMiB },
  ];
}

/** docs/contribute/benchmarks.md describes the BENCH_ variables. */
export const run: Benchmark = async (context) => {
  const { peers, crds, quick, signal } = context;
  const { env } = process;
  const size = {
    gateways: integer(2, 50).parse(env.BENCH_GATEWAYS ?? (quick ? "2" : "20")),
    routesOfGateway: integer(4, 90).parse(env.BENCH_ROUTES_PER_GATEWAY ?? (quick ? "5" : "50")),
  };
  const latencyMs = integer(0, 1000).parse(env.BENCH_LATENCY_MS ?? `${profiles.realistic.timings.latencyMs}`);
  const { lbc } = peers;
  if (lbc && crds.length === 0) throw new UserError("Upstream needs the Gateway API's own CRDs. Give --crds.");
  const aws = { quotas: { targetGroups: 5000 }, timings: { loadBalancerProvisionMs: 0, targetInitialMs: 0 } };
  return withSandbox(
    { nodes: 0, scheduler: false, controllerManager: false, gatewayApi: crds.length === 0, aws, signal },
    async (sandbox) => {
      await installCrds(sandbox.kube, crds, signal);
      context.progress("making the objects");
      await addRoutes(sandbox, size, signal);
      const side = async (name: string, index: number, start: Start): Promise<Figures> => {
        const progress = (message: string): void => context.progress(`${name}: ${message}`);
        const fixture = { ...context, sandbox, size, latencyMs, progress };
        progress("converging");
        await converge(fixture, start, index === 0 ? routesOf(size) : []);
        // Whoever makes the target groups goes on watching their first health checks for a while.
        if (index === 0) await converge(fixture, start, []);
        return measure(fixture, start, index);
      };
      const ownFlags = ["--controllers=load-balancers"];
      const ours = await side("ballast", 0, (flags) => startBallast(sandbox, [...ownFlags, ...flags]));
      const theirs = lbc
        ? await side("upstream", 1, (flags) => startUpstreamLbc(sandbox, lbc, { flags, signal }))
        : undefined;
      return tabulate(ours, theirs);
    },
  );
};
