import { describe, expect, test } from "vitest";
import { trimBudget } from "../../../../src/scaling/drain/decide/workloads.ts";
import { budget } from "../down/scenario.ts";
import { Rig } from "./rig.ts";

const day = 86_400;
const local = { targetType: "instance", isLocal: true };

/** One pod on the doomed node, and one elsewhere. */
function pair(targets = { here: "healthy", there: "healthy" }, options = {}) {
  const rig = new Rig();
  rig.addPod("here", "a", options);
  rig.addPod("there", "b", options);
  rig.targets = targets;
  return rig;
}

describe("under a deadline", () => {
  test.each([
    [70, "2 evict here, grace 115"],
    [50, "20 evict here, grace 97"],
    [0, "29.25 evict here, grace 88"],
  ])("a target that sleeps for %i s is deregistered at once, then: %s", async (sleep, eviction) => {
    const rig = Object.assign(pair(undefined, { grace: 345, sleep }), { flags: [] });
    rig.warn("spot", 120);
    await rig.until(0);
    expect(rig.withdrawn).toEqual(["here"]);
    rig.targets.here = "draining";
    await rig.until(120);
    expect(rig.deeds).toEqual([eviction, "117 terminate"]);
  });

  test("the last healthy target serves until it has a quarter of the time left", async () => {
    const rig = pair({ here: "healthy", there: "initial" });
    rig.warn("spot", 120);
    await rig.until(87);
    expect(rig.withdrawn).toEqual([]);
    await rig.until(90);
    expect([rig.withdrawn, rig.deeds]).toEqual([["here"], ["90 evict here, grace 27"]]);
  });

  test("the last call deregisters a pod that its budget holds, and one that has come since", async () => {
    const rig = pair();
    rig.budgets = [trimBudget(budget("web", 0))];
    rig.warn("spot", 120);
    await rig.until(87);
    expect(rig.withdrawn).toEqual([]);
    rig.addPod("late", "a");
    await rig.until(88);
    expect(rig.withdrawn).toEqual(["here", "late"]);
    await rig.until(120);
    expect([rig.withdrawn, rig.deeds]).toEqual([["here", "late"], ["117 terminate"]]);
  });

  test("a last call that fails is made again", async () => {
    const rig = pair();
    rig.budgets = [trimBudget(budget("web", 0))];
    rig.warn("spot", 120);
    await rig.until(87);
    rig.refusesWrites = true;
    await rig.until(89);
    rig.refusesWrites = false;
    await rig.until(90);
    expect(rig.withdrawn).toEqual(["here"]);
  });
});

describe("with externalTrafficPolicy: Local", () => {
  test("under a deadline, a pod outlives the deregistration of its node", async () => {
    const rig = pair({ "i-a": "healthy", "i-b": "healthy" });
    rig.warn("spot", 120, local);
    await rig.until(5);
    expect(rig.deeds).toEqual(["2 evict here, grace 30"]);
  });

  test("the last healthy node keeps its pod until another is healthy, and then until it has drained", async () => {
    const rig = pair({ "i-a": "healthy", "i-b": "unhealthy" });
    rig.warn("maintenance", day, local);
    await rig.until(60);
    rig.targets = { "i-a": "draining", "i-b": "healthy" };
    await rig.until(70);
    expect(rig.deeds).toEqual([]);
    rig.targets = { "i-b": "healthy" };
    await rig.until(71);
    expect(rig.deeds).toEqual(["71 evict here, grace 30", "71 terminate"]);
  });
});

test.each([
  ["spot", 120],
  ["maintenance", day],
])("a DaemonSet's last healthy target serves until another does, and drains (%s)", async (kind, deadline) => {
  const rig = pair({ here: "healthy", there: "initial" }, { owner: "DaemonSet/web" });
  rig.warn(kind, deadline);
  await rig.until(80);
  rig.targets = { here: "draining", there: "healthy" };
  await rig.until(85);
  expect(rig.deeds).toEqual([]);
  rig.targets = { there: "healthy" };
  await rig.until(86);
  expect(rig.deeds).toEqual(["86 evict here, grace 30", "86 terminate"]);
});

describe("with time to spare", () => {
  /** The load balancer deregisters `id` at second 8, and has drained it at `drainedAt`. */
  async function drain(rig, id, drainedAt) {
    await rig.until(7.5);
    rig.targets[id] = "draining";
    await rig.until(drainedAt - 0.5);
    delete rig.targets[id];
    await rig.until(drainedAt + 200);
    return rig.deeds.map((deed) => Number.parseInt(deed, 10));
  }

  test.each([
    ["an ALB, and a short delay", "HTTP", 10, 78],
    ["an NLB, and a short delay", "TCP", 10, 188],
    ["a long delay", "HTTP", 900, 900],
  ])("nothing stops while it may get requests: %s", async (_, protocol, drainedAt, quietAt) => {
    for (const [id, options] of [
      ["here", {}],
      ["i-a", { targetType: "instance" }],
    ]) {
      const rig = Object.assign(pair({ [id]: "healthy", there: "healthy" }), { flags: [], protocol });
      rig.warn("maintenance", day, options);
      expect(await drain(rig, id, drainedAt)).toEqual([quietAt, quietAt]);
    }
  });

  test("--max-pod-target-drain-time evicts sooner and says so, and the instance waits to the end", async () => {
    const rig = Object.assign(pair(), { flags: ["--max-pod-target-drain-time=30s"] });
    rig.warn("maintenance", day);
    expect(await drain(rig, "here", 306)).toEqual([35, 306]);
    expect(rig.events[0]).toMatch(/not drained from target group web in 30s.*preStop sleep/);
  });

  test("a pod that an earlier leader has just had deregistered is still given the margin", async () => {
    const rig = Object.assign(pair({ there: "healthy" }), { flags: [] });
    const withdrawal = {
      namespace: "shop",
      name: "here",
      uid: "uid-pod-here",
      at: 0,
      addresses: ["here"],
      services: ["web"],
    };
    rig.node.metadata.annotations["ballast/withdrawn-pods"] = JSON.stringify({ version: 1, pods: [withdrawal] });
    rig.warn("maintenance", day);
    await rig.until(80);
    expect(rig.deeds).toEqual(["70 evict here, grace 30", "70 terminate"]);
  });

  test.each([
    ["HTTP", 120],
    ["TCP", 300],
  ])("where health may not be read, a new %s target is given %i s to become healthy", async (protocol, seconds) => {
    const rig = Object.assign(new Rig(), { protocol, readState: "denied" });
    const conditions = [{ type: "Ready", status: "True", lastTransitionTime: new Date(0).toISOString() }];
    rig.addPod("here", "a");
    rig.addPod("there", "b", { status: { conditions } });
    rig.warn("maintenance", day);
    await rig.until(seconds - 1);
    expect(rig.withdrawn).toEqual([]);
    await rig.until(seconds);
    expect(rig.withdrawn).toEqual(["here"]);
  });

  test("a pod that Ballast fails to deregister is not evicted, and its node is reopened", async () => {
    const rig = pair();
    rig.warn("maintenance", day);
    await rig.until(610);
    expect([rig.deeds, rig.node.spec.taints]).toEqual([[], []]);
    expect(rig.events).toEqual([
      expect.stringMatching(/pod shop\/here was not deregistered from target group web in 10m/),
    ]);
  });

  test("a pod of the AWS Load Balancer Controller's, which only an eviction deregisters, is evicted", async () => {
    const rig = Object.assign(pair(), { bindingStatus: {} });
    rig.warn("maintenance", day);
    await rig.until(36);
    expect(rig.deeds[0]).toBe("35 evict here, grace 30");
  });
});

test("a hook gets a heartbeat every 20 s until the drain ends, and none after it", async () => {
  const rig = pair({ "i-a": "draining", "i-b": "healthy" });
  Object.assign(rig.instance, { phase: "leaving", lifecycleState: "Terminating:Wait" });
  rig.warn("termination", 1800, { hooks: ["ballast"], targetType: "instance" });
  await rig.until(50);
  rig.targets = { "i-b": "healthy" };
  await rig.until(120);
  expect(rig.deeds).toEqual([
    ...[1, 21, 41].map((second) => `${second} RecordLifecycleActionHeartbeat`),
    "51 evict here, grace 30",
    "51 CompleteLifecycleAction",
  ]);
});

test("a notice expires ten minutes after its deadline, and nothing is evicted or terminated", async () => {
  const rig = pair();
  rig.node.metadata.annotations["ballast/paused"] = "true";
  rig.warn("spot", 120);
  await rig.until(720);
  expect(rig.node.metadata.annotations).toHaveProperty(["ballast/interruption"]);
  await rig.until(722);
  expect([rig.node.metadata.annotations, rig.deeds]).toEqual([{ "ballast/paused": "true" }, []]);
  expect(rig.events.at(-1)).toMatch(/^InterruptionLapsed/);
});

describe("under a termination hook", () => {
  function held(rig = pair({ there: "healthy" })) {
    Object.assign(rig.instance, { phase: "leaving", lifecycleState: "Terminating:Wait" });
    rig.hasRoom = false;
    rig.warn("termination", 1800, { hooks: ["ballast"] });
    return rig;
  }
  const beyondHeartbeats = (rig) => rig.deeds.filter((deed) => !deed.includes("Heartbeat"));

  test("nothing is evicted until the pods have room, and the hook is kept alive meanwhile", async () => {
    const rig = held();
    await rig.until(200);
    expect([beyondHeartbeats(rig), rig.deeds.length, rig.node.spec.taints]).toEqual([[], 10, undefined]);
    rig.hasRoom = true;
    await rig.until(210);
    expect(beyondHeartbeats(rig)).toEqual(["206 evict here, grace 30", "206 CompleteLifecycleAction"]);
  });

  test("room that never comes is waited for only while the deadline allows", async () => {
    const rig = held();
    await rig.until(1800);
    expect(beyondHeartbeats(rig)).toEqual(["1505 evict here, grace 30", "1505 CompleteLifecycleAction"]);
  });

  test("an instance that comes back from a warm pool loses its notice", async () => {
    const rig = held();
    rig.hasRoom = true;
    await rig.until(200);
    Object.assign(rig.instance, { phase: "running", lifecycleState: "InService" });
    await rig.until(202);
    expect(rig.node.metadata.annotations).not.toHaveProperty(["ballast/interruption"]);
  });
});

test.each([
  ["spot", 120],
  ["maintenance", day],
])("volumes are detached before DaemonSets and the instance go (%s)", async (kind, deadline) => {
  const rig = pair({ there: "healthy" });
  rig.addPod("csi", "a", { owner: "DaemonSet/csi", labels: {} });
  const attachment = { name: "one", nodeName: "a", driver: "ebs.csi.aws.com", volumeName: "data" };
  rig.storage.attachments.update(attachment);
  rig.warn(kind, deadline);
  await rig.until(40);
  rig.storage.attachments.update(undefined, attachment);
  await rig.until(41);
  expect(rig.deeds.slice(1)).toEqual(["41 evict csi, grace 30", "41 terminate"]);
});

test.each([
  [{}, { here: "healthy" }],
  [local, { "i-a": "healthy", "i-b": "unhealthy" }],
])("a lone pod that is safe to evict does not wait for a successor or a drain: %j", async (options, targets) => {
  const rig = new Rig();
  rig.addPod("here", "a", { annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "true" } });
  rig.targets = targets;
  rig.warn("maintenance", day, options);
  await rig.until(6);
  expect(rig.deeds[0]).toBe("5 evict here, grace 30");
});
