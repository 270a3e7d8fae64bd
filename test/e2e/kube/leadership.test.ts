import { CreateTagsCommand } from "@aws-sdk/client-ec2";
import { describe, expect, type TestContext, test } from "vitest";
import { z } from "zod";
import { findBinary } from "../../../sandbox/binaries/index.ts";
import { reservePort } from "../../../sandbox/host/ports.ts";
import { GuardedProcess } from "../../../sandbox/host/process.ts";
import { Teardown } from "../../../sandbox/host/teardown.ts";
import { configMaps, events, leases } from "../../../src/api/resources.ts";
import { formatMicroTime } from "../../../src/api/time.ts";
import { readJournals } from "../../../src/changes/journal.ts";
import { aborted, monotonicClock } from "../../../src/common/clock.ts";
import { type HeldLease, LeaderElector, type LeaderElectorOptions } from "../../../src/kube/lease.ts";
import { StateRecord } from "../../../src/kube/state.ts";
import type { Controller, ControllerDefinition, LeaderContext } from "../../../src/runtime/controller.ts";
import { metricsRoute } from "../../../src/runtime/http.ts";
import { runManager } from "../../../src/runtime/manager.ts";
import type { ListenAddress } from "../../../src/settings/parsers.ts";
import { someChange } from "../../support/change.ts";
import { eventually } from "../../support/eventually.ts";
import { capturedLog } from "../../support/log.ts";
import { useCluster } from "./support.ts";

const { plane, freshSpace } = useCluster();

// Nothing expires by itself while a test runs: where expiry matters, the test moves a clock.
const timing = { durationMs: 600_000, renewDeadlineMs: 400_000, retryMs: 50 };

/** Leases of one name exclude each other across namespaces, so each test has a name of its own. */
async function freshLease() {
  const { kube, namespace } = await freshSpace();
  const lease = { namespace, name: namespace };
  const read = async () => (await kube.get(leases, lease))?.spec;
  const seize = (holderIdentity: string) => kube.patch(leases, lease, { spec: { holderIdentity } });
  return { kube, lease, read, seize };
}

describe.concurrent("an election", () => {
  function candidate(options: Omit<LeaderElectorOptions, "log">, { onTestFinished }: TestContext) {
    const { log, said } = capturedLog();
    const time = { skipped: 0, frozen: false, due: [] as (() => void)[] };
    const clock = {
      now: () => monotonicClock.now() + time.skipped,
      after: (ms: number, action: () => void) =>
        monotonicClock.after(ms, () => (time.frozen ? time.due.push(action) : action())),
    };
    const election = new LeaderElector({ ...timing, ...options, log, clock });
    const stop = new AbortController();
    const won = election.acquire(stop.signal) as Promise<HeldLease>;
    onTestFinished(async () => {
      stop.abort();
      (await won)?.abandon();
    });
    const says = (level: string, text: string) => eventually(() => expect(said(level).join("\n")).toContain(text));
    return { identity: election.identity, won, time, says, said };
  }

  test("tells whether another controller has held the Lease meanwhile", async (context) => {
    const { kube, lease } = await freshLease();
    const followsAnother = async () => {
      const tenure = await candidate({ kube, ...lease }, context).won;
      await tenure.release();
      return tenure.followsAnother;
    };
    expect([await followsAnother(), await followsAnother()]).toEqual([false, false]);
    await kube.patch(leases, lease, { spec: { acquireTime: formatMicroTime(0) } });
    expect([await followsAnother(), await followsAnother()]).toEqual([true, false]);
  });

  test("hands over as soon as the leader releases", async (context) => {
    const { kube, lease, read } = await freshLease();
    const tenure = await candidate({ kube, ...lease }, context).won;
    const standby = candidate({ kube, ...lease }, context);
    await standby.says("info", "Standing by");
    expect(tenure.mayWrite()).toBe(true);
    await tenure.release();
    expect(tenure.mayWrite()).toBe(false);
    await standby.won;
    expect(await read()).toMatchObject({ holderIdentity: standby.identity, leaseTransitions: 1 });
  });

  test("lets a frozen leader write nothing, even before its timers have fired again", async (context) => {
    const { kube, lease, read } = await freshLease();
    const leader = candidate({ kube, ...lease }, context);
    const tenure = await leader.won;
    leader.time.frozen = true;
    await eventually(() => expect(leader.time.due).toHaveLength(2));
    const standby = candidate({ kube, ...lease }, context);
    await standby.says("info", "Standing by");
    for (const { time } of [leader, standby]) time.skipped = timing.durationMs;
    await standby.won;

    expect([tenure.signal.aborted, tenure.mayWrite()]).toEqual([false, false]);
    for (const action of leader.time.due) action();
    await aborted(tenure.signal);
    await tenure.release();
    expect(await read()).toMatchObject({ holderIdentity: standby.identity });
  });

  test("keeps leading through an edit or deletion of the Lease, but not a takeover", async (context) => {
    const { kube, lease, read, seize } = await freshLease();
    const leader = candidate({ kube, ...lease }, context);
    const tenure = await leader.won;
    const edited = await kube.patch(leases, lease, { metadata: { labels: { edited: "yes" } } });
    await eventually(async () => expect((await read())?.renewTime).not.toBe(edited.spec?.renewTime));
    const standby = candidate({ kube, ...lease }, context);
    await standby.says("info", "Standing by");
    await kube.delete(leases, lease);
    await eventually(async () => expect(await read()).toMatchObject({ holderIdentity: leader.identity }));
    expect(tenure.mayWrite()).toBe(true);
    await seize("someone-else");
    await aborted(tenure.signal);
    await leader.says("warn", "was taken over");
  });

  test("waits, and says why, while the same name is live in another namespace", async (context) => {
    const { kube, lease, read } = await freshLease();
    const rival = await candidate({ kube, ...lease, namespace: "default" }, context).won;
    const ours = candidate({ kube, ...lease }, context);
    await ours.says("warn", `Not acting: Lease default/${lease.name} is held by`);
    expect(await read()).toBeUndefined();
    await rival.release();
    expect((await ours.won).mayWrite()).toBe(true);
  });

  test("ignores a Lease left behind in another namespace, and steps down when that comes alive", async (context) => {
    const { kube, lease } = await freshLease();
    const metadata = { ...lease, namespace: "default" };
    const spec = { holderIdentity: "upstream", leaseDurationSeconds: 600, renewTime: formatMicroTime(0) };
    await kube.create(leases, { metadata, spec });
    const ours = candidate({ kube, ...lease }, context);
    const tenure = await ours.won;
    // A renewal counts even when the other host's clock is far behind.
    await kube.patch(leases, metadata, { spec: { renewTime: formatMicroTime(1000) } });
    await aborted(tenure.signal);
    await ours.says("warn", "Stopped leading. Not acting");
  });

  test("hands over to client-go's, and then stands by for it", async (context) => {
    const { kube, lease, read } = await freshLease();
    const ours = candidate({ kube, ...lease }, context);
    const tenure = await ours.won;
    const args = [
      `--kubeconfig=${plane.kubeconfig}`,
      "--secure-port=0",
      "--v=4",
      "--leader-elect-retry-period=100ms",
      `--leader-elect-resource-namespace=${lease.namespace}`,
      `--leader-elect-resource-name=${lease.name}`,
    ];
    const output: string[] = [];
    const scheduler = new GuardedProcess(await findBinary("kube-scheduler"), args, {
      env: {},
      onLine: (line) => output.push(line),
    });
    context.onTestFinished(async () => void (await scheduler.kill()));
    await eventually(() => expect(output.join()).toContain(`lock is held by ${ours.identity} and has not yet expired`));
    await tenure.release();
    await eventually(async () => expect(await read()).toMatchObject({ leaseTransitions: 1 }));
    await candidate({ kube, ...lease }, context).says("info", "Standing by");
  });
});

describe.concurrent("the controller", () => {
  async function start(
    context: TestContext,
    parts: Partial<Controller> = {},
    flags: string[] = [],
    address?: ListenAddress,
  ) {
    const world = await freshLease();
    const terms: LeaderContext[] = [];
    const definition: ControllerDefinition = {
      name: "load-balancers",
      flags: {},
      gates: {},
      create: async ({ watches, metrics }) => {
        const cache = watches.cache(configMaps, { trim: () => true });
        return {
          lease: { enabled: true, ...world.lease, ...timing },
          eventSource: "test",
          endpoints: [{ flag: "--metrics-bind-addr", address, routes: metricsRoute(metrics) }],
          waiting: () => [],
          ...parts,
          async lead(term) {
            expect(cache.synced).toBe(true);
            terms.push(term);
            await parts.lead?.(term);
          },
        };
      },
    };
    const { log, said } = capturedLog();
    const shutdown = new AbortController();
    const args = [`--kubeconfig=${plane.kubeconfig}`, "--aws-region=eu-west-1", ...flags];
    const running = runManager({ args, controllers: [definition], signal: shutdown.signal, log });
    running.catch(() => {});
    context.onTestFinished(() => shutdown.abort());
    const stop = () => {
      shutdown.abort();
      return running;
    };
    const term = (at: number) => eventually(() => terms[at] ?? expect.fail("not leading"));
    const subject = { ...someChange().subject, namespace: world.lease.namespace };
    return { ...world, terms, term, said, running, stop, subject };
  }

  test("finishes and records the work in hand at shutdown, and then releases its Lease", async (context) => {
    const lead = async ({ signal, executor, reporter, kube }: LeaderContext) => {
      await aborted(signal);
      await executor.apply(someChange({ subject }), async () => {});
      await kube.create(configMaps, { metadata: { ...lease, name: "last-words" } });
      reporter.note(subject, "Done", "The last write.");
    };
    const { kube, lease, subject, term, stop, read, said } = await start(context, { lead });
    await term(0);
    await stop();
    expect((await readJournals(kube)).entries).toContainEqual(expect.objectContaining({ subject }));
    expect(await kube.list(events, lease)).toMatchObject([{ reason: "Done", source: { component: "test" } }]);
    expect(await read()).toMatchObject({ holderIdentity: "" });
    expect(said("warn")).toEqual([]);
  });

  test("leads again after losing its Lease, while the earlier leader's clients stay fenced", async (context) => {
    const { lease, term, seize } = await start(context);
    const first = await term(0);
    await seize("someone-else");
    await aborted(first.signal);
    await seize("");
    const second = await term(1);
    await expect(first.kube.create(configMaps, { metadata: lease })).rejects.toThrow("not the leader");
    const tagging = first.executor.apply(someChange(), ({ ec2 }) => ec2.send(new CreateTagsCommand({} as never)));
    await expect(tagging).rejects.toThrow("was not sent");
    expect((await second.kube.create(configMaps, { metadata: lease })).metadata).toMatchObject(lease);
  });

  test("takes no Lease while its controller is blocked, and says why once", async (context) => {
    const doubts = { asked: 0, reason: "Uninstall the other one." as string | undefined };
    const blocker = async () => {
      doubts.asked++;
      return doubts.reason;
    };
    const { read, term, said } = await start(context, { blocker });
    await eventually(() => expect(doubts.asked).toBeGreaterThan(2));
    expect([await read(), said("warn")]).toEqual([undefined, [doubts.reason]]);
    doubts.reason = undefined;
    await term(0);
  });

  test("in a dry run takes no Lease and writes nothing anywhere", async (context) => {
    const { kube, lease, subject, term, stop, read, said } = await start(context, {}, ["--dry-run"]);
    const dry = await term(0);
    dry.reporter.note(subject, "Done", "Nothing.");
    const format = { name: "dry", version: 1, schema: z.number() };
    await new StateRecord({ ...lease, kube: dry.kube, owner: "dry" }, format).write(1);
    await expect(dry.kube.create(configMaps, { metadata: lease })).rejects.toThrow("read-only");
    const tagging = dry.executor.apply(someChange(), ({ ec2 }) => ec2.send(new CreateTagsCommand({} as never)));
    await expect(tagging).rejects.toThrow("was not sent");
    await stop();
    expect([await read(), await kube.list(events, lease), await kube.list(configMaps, lease)]).toEqual([
      undefined,
      [],
      [],
    ]);
    expect(said("info")).toContain("would raise an Event: Nothing.");
  });

  test("ends, and frees the Lease, when a controller fails", async (context) => {
    const { running, read } = await start(context, { lead: () => Promise.reject(new Error("a bug")) });
    await expect(running).rejects.toThrow("a bug");
    expect(await read()).toMatchObject({ holderIdentity: "" });
  });

  test("survives a controller that fails because its Lease is lost", async (context) => {
    const lead = ({ signal }: LeaderContext) =>
      new Promise<void>((_, reject) => signal.addEventListener("abort", reject));
    const { term, seize } = await start(context, { lead });
    const first = await term(0);
    await seize("someone-else");
    await aborted(first.signal);
    await seize("");
    expect((await term(1)).signal.aborted).toBe(false);
  });

  test.for([
    [{ name: "My Lease" }, '"My Lease" cannot be the name of a Lease'],
    [{ namespace: "a.b" }, '"a.b" cannot be the namespace of a Lease'],
    [{ durationMs: 10_000 }, "must each be shorter than the next"],
  ] as const)("refuses a Lease with %j", async ([settings, message], context) => {
    const { running } = await start(context, {
      lease: { enabled: true, namespace: "default", name: "x", ...settings },
    });
    await expect(running).rejects.toThrow(message);
  });

  test("serves metrics of its process, its caches and its leadership", async (context) => {
    const teardown = new Teardown();
    context.onTestFinished(() => teardown.run());
    const address = { host: "127.0.0.1", port: await reservePort(teardown) };
    const { term, lease } = await start(context, {}, [], address);
    await term(0);
    const scraped = await (await fetch(`http://127.0.0.1:${address.port}/metrics`)).text();
    expect(scraped).toContain(`leader_election_master_status{name="${lease.name}"} 1`);
    for (const series of [
      /^process_resident_memory_bytes [1-9]/m,
      /^nodejs_eventloop_lag_max_seconds \d/m,
      /^rest_client_requests_total{code="201",method="POST",host="127.0.0.1:\d+"} 1$/m,
      /^awslbc_controller_cache_object_total{resource="configmaps"} [1-9]/m,
    ]) {
      expect(scraped).toMatch(series);
    }
  });

  test("names the flag to change when a port is taken", async (context) => {
    const address = { host: "127.0.0.1", port: Number(new URL(plane.url).port) };
    const { running } = await start(context, {}, [], address);
    await expect(running).rejects.toThrow(/^Cannot listen on 127.0.0.1.*--metrics-bind-addr/);
  });
});
