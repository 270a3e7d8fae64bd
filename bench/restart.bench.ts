// A restart of the load balancer controller in a crowded cluster, and the cost of two edits after it.

import { setTimeout as pause } from "node:timers/promises";
import type { Call } from "../sandbox/aws/index.ts";
import { createScratchFolder } from "../sandbox/host/scratch.ts";
import { Teardown } from "../sandbox/host/teardown.ts";
import { waitFor } from "../sandbox/host/wait.ts";
import { type Sandbox, startSandbox } from "../sandbox/index.ts";

import { ingresses, secrets, services } from "../src/api/resources.ts";
import type { BenchContext, Benchmark, Measurement } from "./support/benchmark.ts";
import { addIngress, crowd, largeGroup, newcomers, type Size, type SparePod } from "./support/crowded-cluster.ts";
import { endpointDelays, registers } from "./support/endpoint-changes.ts";
import { allRead, type Program, retire, startBallast, untilStable, usageOfProgram } from "./support/programs.ts";
import { sumOf } from "./support/queues.ts";
import { auditSecretReads, type SecretAudit } from "./support/secret-reads.ts";
import { percentile } from "./support/statistics.ts";
import { leaveCheckpoints, noRateLimits, startUpstreamLbc } from "./support/upstream-lbc.ts";

const full: Size = {
  groups: 50,
  largeGroup: 50,
  balancedServices: 100,
  foreignTargetGroups: 3000,
  secrets: 200,
  sparePods: 240,
};
const small: Size = {
  groups: 3,
  largeGroup: 5,
  balancedServices: 5,
  foreignTargetGroups: 100,
  secrets: 5,
  sparePods: 24,
};
/** Of each program's spare pods, one in this many is added once it has begun to work. The rest span a whole restart. */
const earlyEvery = 6;
const balancersOnly = "--controllers=load-balancers";

interface Fixture extends BenchContext {
  readonly sandbox: Sandbox;
  readonly audit: SecretAudit;
}

const peakOf = (program: Program): number => usageOfProgram(program).peakRssMiB;
const readsIn = (calls: readonly Call[]): number => calls.filter(({ write }) => !write).length;

async function addServedIngress(fixture: Fixture, namespace: string, name: string, group: string): Promise<void> {
  const { sandbox, signal } = fixture;
  await addIngress(sandbox, { namespace, name }, group, ["web"]);
  const address = async (): Promise<unknown> =>
    (await sandbox.kube.get(ingresses, { namespace, name }))?.status?.loadBalancer?.ingress?.[0];
  await waitFor(`the address of Ingress ${name}`, address, { signal, intervalMs: 50 });
}

function isForNewcomer({ aws }: Sandbox, { input }: Call): boolean {
  return JSON.stringify([input, aws.ec2.securityGroups.get(String(input.GroupId))?.name]).includes(newcomers);
}

interface Figures {
  readonly writes: number;
  readonly readsUntilServed: number;
  readonly secondsUntilServed: number;
  readonly readsInAll: number;
  readonly endpointMs: number;
  readonly acrossMs: number;
  readonly peakMiB: number;
  readonly secretReads: number;
  readonly idleEditCalls: number;
  readonly newMemberCalls: number;
}

async function measure(
  fixture: Fixture,
  name: string,
  start: () => Promise<Program>,
  spares: readonly SparePod[],
): Promise<Figures> {
  const { sandbox, audit, signal, progress } = fixture;
  const [early, late] = [spares.slice(0, spares.length / earlyEvery), spares.slice(spares.length / earlyEvery)];
  const calls: Call[] = [];
  const unsubscribe = sandbox.aws.onCall((call) => calls.push(call));
  const [startedAt, secretReadsBefore, reading] = [Date.now(), audit.reads(), allRead(sandbox, signal)];
  reading.catch(() => {});
  progress(`restarting ${name}`);
  let program = await start();
  const turns = async (labels = ""): Promise<number> =>
    sumOf(await program.metrics(), "workqueue_queue_duration_seconds_count", labels);
  const callsFor = async (edit: () => Promise<unknown>): Promise<number> => {
    const [seen, before] = [calls.length, await turns('"ingress"')];
    await edit();
    await waitFor("the edit to be noticed", async () => (await turns('"ingress"')) > before, { signal });
    await untilStable(sandbox, program, signal);
    // Either program may look again after a while, and upstream does so after 15 s.
    await pause(fixture.quick ? 0 : 20_000, undefined, { signal });
    return calls.length - seen;
  };
  try {
    await waitFor("its work to begin", async () => (await turns()) > 0, { signal });
    const served = addServedIngress(fixture, newcomers, name, `${newcomers}-${name}`).then(() => ({
      readsUntilServed: readsIn(calls),
      secondsUntilServed: (Date.now() - startedAt) / 1000,
    }));
    const [untilServed, delays] = await Promise.all([served, endpointDelays(sandbox, early, signal)]);
    await reading;
    await untilStable(sandbox, program, signal);
    const restart = {
      ...untilServed,
      writes: calls.filter((call) => call.write && !registers(call, spares) && !isForNewcomer(sandbox, call)).length,
      readsInAll: readsIn(calls),
      endpointMs: percentile(delays, 100),
    };
    // Stating a default leaves the model as it was.
    const edit = { metadata: { annotations: { "alb.ingress.kubernetes.io/healthcheck-path": "/" } } };
    const edited = { namespace: "team-0", name: name === "ballast" ? "app-0" : "app-1" };
    const figures = {
      ...restart,
      idleEditCalls: await callsFor(() => sandbox.kube.patch(ingresses, edited, edit)),
      newMemberCalls: await callsFor(() => addServedIngress(fixture, largeGroup, `new-${name}`, largeGroup)),
      peakMiB: peakOf(program),
      secretReads: audit.reads() - secretReadsBefore,
    };
    progress(`replacing ${name} while endpoints change`);
    const replace = async (): Promise<void> => {
      await retire(program);
      program = await start();
    };
    const [across] = await Promise.all([endpointDelays(sandbox, late, signal), replace()]);
    return { ...figures, acrossMs: percentile(across, 99) };
  } finally {
    unsubscribe();
    await retire(program);
  }
}

/** Ballast makes the load balancers, with no rate limits. Gives its peak memory. */
async function converge(fixture: Fixture): Promise<number> {
  const { sandbox, signal } = fixture;
  const program = await startBallast(sandbox, [balancersOnly, noRateLimits, "--drift-interval=0"]);
  try {
    const isServed = async (): Promise<boolean> => {
      await untilStable(sandbox, program, signal);
      const balanced = await sandbox.kube.list(services, { namespace: "streams" });
      return [...(await sandbox.kube.list(ingresses)), ...balanced].every(
        ({ status }) => status?.loadBalancer?.ingress,
      );
    };
    await waitFor("every load balancer", isServed, { signal, timeoutMs: 600_000 });
    return peakOf(program);
  } finally {
    await retire(program);
  }
}

function tabulate(ours: Figures, theirs: Figures | undefined, size: Size): Measurement[] {
  const row = (figure: keyof Figures, measure: string, unit: string, atMost?: number): Measurement => ({
    measure,
    unit,
    value: ours[figure],
    peer: theirs?.[figure],
    target: atMost === undefined ? undefined : { atMost },
  });
  const share = (figure: keyof Figures, divisor: number): number | undefined => theirs && theirs[figure] / divisor;
  return [
    row("writes", "Restart: AWS writes", "calls", 0),
    row("readsUntilServed", "Restart: AWS reads until a new Ingress is served", "calls", share("readsUntilServed", 2)),
    row("secondsUntilServed", "Restart: time until a new Ingress is served", "s"),
    row("readsInAll", "Restart: AWS reads until it is stable", "calls"),
    row("endpointMs", "Restart: slowest endpoint change, once work has begun", "ms", 1000),
    row("acrossMs", "Restart: endpoint change from SIGTERM on, p99", "ms", share("acrossMs", 5)),
    row("peakMiB", "Restart: peak memory", "MiB", 200),
    row("secretReads", "Restart: requests to read Secrets", "calls", 0),
    row("idleEditCalls", "AWS calls for an edit that leaves the model unchanged", "calls", 0),
    row(
      "newMemberCalls",
      `AWS calls to add an Ingress to a group of ${size.largeGroup}`,
      "calls",
      share("newMemberCalls", 5),
    ),
  ];
}

export const run: Benchmark = async (context) => {
  const { peers, quick, signal, progress } = context;
  const size = quick ? small : full;
  const teardown = new Teardown();
  try {
    const audit = auditSecretReads(await createScratchFolder(teardown));
    const quotas = { applicationLoadBalancers: 100, networkLoadBalancers: 200, targetGroups: 5000 };
    const sandbox = await startSandbox({
      nodes: 0,
      scheduler: false,
      controllerManager: false,
      apiServerFlags: audit.apiServerFlags,
      aws: { quotas, timings: { loadBalancerProvisionMs: 0, targetInitialMs: 0 } },
      signal,
    });
    teardown.add(() => sandbox.stop());
    const fixture = { ...context, sandbox, audit };
    await sandbox.kube.list(secrets);
    if (audit.reads() === 0) throw new Error("The API server's audit log misses reads of Secrets.");

    progress("making the objects");
    const spares = await crowd(sandbox, size, signal);
    progress("making the load balancers");
    const buildingMiB = await converge(fixture);
    // The drift check's reads would be counted against the edits.
    const ours = await measure(
      fixture,
      "ballast",
      () => startBallast(sandbox, [balancersOnly, "--drift-interval=0"]),
      spares.splice(size.sparePods / 2),
    );
    const { lbc } = peers;
    if (lbc) await leaveCheckpoints(sandbox, lbc, signal);
    const theirs = lbc
      ? await measure(
          fixture,
          "upstream",
          () => startUpstreamLbc(sandbox, lbc, { flags: ["--enable-leader-election"], signal }),
          spares,
        )
      : undefined;
    return [
      ...tabulate(ours, theirs, size),
      { measure: "Making every load balancer at once: peak memory", value: buildingMiB, unit: "MiB" },
    ];
  } finally {
    await teardown.run();
  }
};
