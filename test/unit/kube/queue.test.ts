import { Registry } from "prom-client";
import { expect, onTestFinished, test } from "vitest";
import { WorkQueue, type WorkQueueOptions } from "../../../src/kube/queue.ts";
import { capturedLog } from "../../support/log.ts";
import { ManualClock } from "../../support/manual-clock.ts";

function setUp(handle: WorkQueueOptions["handle"] = async () => {}, options: Partial<WorkQueueOptions> = {}) {
  const clock = new ManualClock(0);
  const { log, said } = capturedLog();
  const turns: string[] = [];
  const stop = new AbortController();
  const queue = new WorkQueue({
    name: "test",
    workers: 1,
    clock,
    log,
    ...options,
    handle: (key, context) => {
      turns.push(key);
      return handle(key, context) as Promise<undefined>;
    },
  });
  const running = queue.run(stop.signal);
  onTestFinished(() => stop.abort());
  const pass = async (ms: number) => {
    await clock.advance(ms);
    await queue.idle();
  };
  return { queue, clock, turns, said, stop, running, pass };
}

function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

test("keys run by priority, once each, at the highest priority that was asked", async () => {
  const { queue, turns } = setUp();
  queue.add("sweep", "background");
  queue.add("promoted", "background");
  queue.add("edit");
  queue.add("edit");
  queue.add("endpoints", "urgent");
  queue.add("endpoints", "background");
  queue.add("promoted", "urgent");
  await queue.idle();
  expect(turns).toEqual(["endpoints", "promoted", "edit", "sweep"]);
});

test("a key added while it runs is run once more, never alongside itself", async () => {
  const { open, opened } = gate();
  const { queue, clock, turns } = setUp(() => opened, { workers: 4 });
  queue.add("a");
  await clock.advance(0);
  queue.add("a");
  queue.add("a");
  await clock.advance(0);
  expect(turns).toEqual(["a"]);
  open();
  await queue.idle();
  expect(turns).toEqual(["a", "a"]);
});

test("background keys leave half of the workers free", async () => {
  const { open, opened } = gate();
  const { queue, clock, turns } = setUp(() => opened, { workers: 4 });
  for (const key of ["s1", "s2", "s3", "s4"]) queue.add(key, "background");
  await clock.advance(0);
  queue.add("edit");
  await clock.advance(0);
  expect(turns).toEqual(["s1", "s2", "edit"]);
  open();
});

test("endless urgent work does not starve a background key", async () => {
  const { queue, clock, turns } = setUp(async () => {
    await clock.advance(10_000);
    if (turns.length < 20) queue.add("busy", "urgent");
  });
  queue.add("sweep", "background");
  queue.add("busy", "urgent");
  await queue.idle();
  expect(turns.indexOf("sweep")).toBe(7);
});

test("a failing key backs off up to the cap, warns once, and holds up no other", async () => {
  const failedAt: number[] = [];
  const fail = async (key: string) => {
    if (key === "good") return;
    failedAt.push(clock.now());
    throw new Error("no");
  };
  const { queue, clock, turns, said, pass } = setUp(fail, { backoff: { baseMs: 1000, maxMs: 4000 } });
  queue.add("bad");
  queue.add("good");
  await pass(0);
  expect(turns.splice(0)).toEqual(["bad", "good"]);
  while (failedAt.length < 5) await pass(100);
  [1000, 2000, 4000, 4000].forEach((delay, at) => {
    expect(failedAt[at + 1] - failedAt[at]).toBeGreaterThanOrEqual(delay * 0.8);
    expect(failedAt[at + 1] - failedAt[at]).toBeLessThanOrEqual(delay);
  });
  expect(said("warn")).toHaveLength(1);
});

test("news cuts a backoff short and resets it", async () => {
  const { queue, turns, pass } = setUp(() => Promise.reject(new Error("no")), {
    backoff: { baseMs: 1000, maxMs: 1e6 },
  });
  queue.add("a");
  while (turns.length < 4) await pass(100);
  turns.length = 0;
  queue.add("a");
  await pass(0);
  await pass(1000);
  expect(turns).toEqual(["a", "a"]);
});

test("of two delays the earlier counts, and a handler can ask for a requeue", async () => {
  const { queue, turns, pass } = setUp(async () => (turns.length === 1 ? { againInMs: 50 } : undefined));
  queue.addAfter("a", 500);
  queue.addAfter("a", 100);
  await pass(100);
  expect(turns).toHaveLength(1);
  await pass(50);
  await pass(1000);
  expect(turns).toHaveLength(2);
});

test("stopping waits for the running key and starts no other", async () => {
  const { open, opened } = gate();
  const { queue, clock, turns, stop, running } = setUp(() => opened);
  queue.add("a");
  queue.add("b");
  await clock.advance(0);
  stop.abort();
  expect(await Promise.race([running, clock.advance(1000).then(() => "still running")])).toBe("still running");
  open();
  await running;
  expect(turns).toEqual(["a"]);
});

test("the queue reports under upstream's metric names", async () => {
  const metrics = new Registry();
  const { queue } = setUp(undefined, { metrics });
  queue.add("a");
  queue.add("a");
  await queue.idle();
  expect(await metrics.metrics()).toContain('workqueue_adds_total{name="test"} 1');
  expect(await metrics.metrics()).toContain('controller_runtime_reconcile_total{controller="test",result="success"} 1');
});
