import { json } from "node:stream/consumers";
import { Registry } from "prom-client";
import { expect, test } from "vitest";
import type { KubeEvent } from "../../../src/api/wire.ts";
import { systemClock } from "../../../src/common/clock.ts";
import { EventRecorder } from "../../../src/kube/events.ts";
import { capturedLog } from "../../support/log.ts";
import { refuse, stubCluster } from "./stub-server.ts";

const web = { apiVersion: "v1", kind: "Service", namespace: "shop", name: "web" };

async function setUp(refusals: number[] = []) {
  const stored: KubeEvent[] = [];
  const { kube } = await stubCluster(async (request, response) => {
    const refusal = refusals.shift();
    if (refusal) return refuse(response, refusal);
    stored.push((await json(request)) as KubeEvent);
    return response.end("{}");
  });
  const time = { now: 0 };
  const clock = { now: () => time.now, after: (_: number, action: () => void) => systemClock.after(0, action) };
  const { log, said } = capturedLog();
  const metrics = new Registry();
  const { signal } = new AbortController();
  const recorder = new EventRecorder({ kube, component: "test", clock, log, metrics, signal });
  return { recorder, stored, time, said, metrics };
}

test("chatter about one object is bounded, and crowds out neither its Warnings nor other objects", async () => {
  const { recorder, stored, time, metrics } = await setUp();
  for (let count = 0; count < 200; count++) recorder.record(web, "Normal", "Chatter", `number ${count}`);
  recorder.record({ ...web, name: "other" }, "Normal", "Other", "heard");
  recorder.record(web, "Warning", "Trouble", "heard first");
  time.now += 10_000;
  recorder.record(web, "Normal", "Later", "heard again");
  await recorder.flush();
  expect(stored.map(({ reason }) => reason)).toEqual(["Trouble", ...Array(50).fill("Chatter"), "Other", "Later"]);
  expect(await metrics.metrics()).toContain('ballast_events_total{type="Normal",result="dropped"} 150');
});

test("a repeat raises the count of a Warning for an hour, and of another Event for five minutes", async () => {
  const { recorder, stored, time } = await setUp();
  for (const minute of [0, 4, 34, 95]) {
    time.now = minute * 60_000;
    for (const type of ["Warning", "Normal"] as const) recorder.record(web, type, "Same", "text");
    await recorder.flush();
  }
  expect(stored.map(({ count }) => count)).toEqual([1, 1, 2, 2, 3, 1, 1, 1]);
});

test("an Event outlasts a passing failure", async () => {
  const { recorder, stored } = await setUp([500, 503]);
  recorder.record(web, "Warning", "Trouble", "text");
  await recorder.flush();
  expect(stored).toHaveLength(1);
});

test("refused Events are given up with one warning, and later ones are sent", async () => {
  const { recorder, stored, said } = await setUp([403, 403]);
  for (const reason of ["A", "B", "C"]) recorder.record(web, "Warning", reason, "text");
  await recorder.flush();
  expect(stored.map(({ reason }) => reason)).toEqual(["C"]);
  expect(said("warn")).toHaveLength(1);
});
