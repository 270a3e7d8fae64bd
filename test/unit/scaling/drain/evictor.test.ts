import { describe, expect, test } from "vitest";
import { minutes, seconds, sleep } from "../../../../src/common/clock.ts";
import { Evictor } from "../../../../src/scaling/drain/evictor.ts";
import { trimPod } from "../../../../src/scaling/fit/index.ts";
import { pod } from "../../../support/manifests.ts";
import { ManualClock } from "../../../support/manual-clock.ts";
import { policyOf } from "../down/scenario.ts";

/** Removes the nodes of a target group's only two pods, at the default flags. Gives what was evicted, and any failure. */
async function drainBoth(second, { drainMs, replacementMs }) {
  const clock = new ManualClock();
  const pods = [pod("first", { on: "a", owner: "ReplicaSet/web" }), pod("second", second)].map(trimPod);
  const [claimed, evicted] = [new Set(), []];
  let replacedAt = Number.POSITIVE_INFINITY;
  const isLast = (one) => clock.now() < replacedAt && pods.some((other) => other !== one && claimed.has(other));
  const targets = {
    look: async (one) => ({ isTarget: true, need: () => (isLast(one) ? "it is the last healthy target" : undefined) }),
    claim: (one) => claimed.add(one),
    async deregister() {},
    awaitPod: () => sleep(clock, drainMs),
  };
  const kube = {
    async evict({ name }) {
      evicted.push(name);
      replacedAt = Math.min(replacedAt, clock.now() + replacementMs);
      return { outcome: "gone" };
    },
    async get() {},
  };
  const spare = trimPod(pod("spare", { on: "c", owner: "ReplicaSet/web" }));
  const workloads = { budgetsIn: () => [], replicasOf: () => [spare] };
  const drain = { policy: policyOf(), clock, targets, kube, workloads, signal: new AbortController().signal };
  const evictor = new Evictor();
  const failures = [];
  for (const evictable of pods[1].nodeName === "a" ? [pods] : pods.map((one) => [one])) {
    evictor.drain(drain, evictable).catch(({ message }) => failures.push(message));
  }
  await clock.advance(2 * drainMs + minutes(6));
  return { evicted, failures };
}

describe.each([
  ["a replica on the same node", { on: "a", owner: "ReplicaSet/web" }],
  ["a pod of another workload on the same node", { on: "a", owner: "ReplicaSet/canary" }],
  ["a replica on another node", { on: "b", owner: "ReplicaSet/web" }],
])("%s, left as the last target while the first drains,", (_, second) => {
  test("continuesce the first is replaced, though that drain takes the whole replacement wait", async () => {
    const outcome = await drainBoth(second, { drainMs: seconds(300), replacementMs: seconds(30) });
    expect(outcome).toEqual({ evicted: ["first", "second"], failures: [] });
  });

  test("stays if no replacement serves within five minutes of that drain", async () => {
    const outcome = await drainBoth(second, { drainMs: seconds(300), replacementMs: seconds(310) });
    expect(outcome).toEqual({ evicted: ["first"], failures: [expect.stringContaining("no other was Ready in 5m")] });
  });
});
