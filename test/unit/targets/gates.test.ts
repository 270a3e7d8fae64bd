import { describe, expect, test } from "vitest";
import { desiredTargetsOf } from "../../../src/balancing/targets/decide/desired-targets.ts";
import { evaluateGates, evaluateUnboundGate } from "../../../src/balancing/targets/decide/gates.ts";
import { gatesOf, unboundGateOf } from "../../../src/balancing/targets/gate-states.ts";
import { gateNewPod } from "../../../src/balancing/targets/pod-webhook.ts";
import { settingsWith } from "../../support/sources.ts";
import { binding, cluster, gate, rawBinding } from "./cluster.ts";

describe("a new pod", () => {
  function gatesOf({ caches }, { labels = { app: "web" }, gates = undefined, wanted = [], inject = true } = {}) {
    const object = {
      metadata: { labels },
      spec: { readinessGates: gates?.map((conditionType) => ({ conditionType })) },
    };
    const deps = { caches, settings: { flag: () => inject }, expectedBindings: () => wanted };
    const { patch } = gateNewPod(deps, { uid: "1", operation: "CREATE", namespace: "shop", object });
    return patch?.[0].value.map(({ conditionType }) => conditionType);
  }
  const coming = { name: "web", serviceRef: { name: "web", port: 80 }, targetType: "ip" };

  test("gets a gate for each binding whose Service selects it", () => {
    const world = cluster();
    world.bind();
    world.bind({}, { name: "second" });
    world.bind({}, { namespace: "elsewhere", name: "third" });
    expect(gatesOf(world)).toEqual(["target-health.elbv2.k8s.aws/second", gate]);
    expect(gatesOf(world, { labels: { app: "other" } })).toBeUndefined();
    expect(gatesOf(world, { inject: false })).toBeUndefined();
    world.service({ selector: undefined });
    expect(gatesOf(world)).toBeUndefined();
  });

  test.each([
    [undefined, [gate]],
    ["enabled", [gate]],
    ["disabled", undefined],
    ["false", undefined],
  ])("in a namespace whose label is %s, gets %j", (value, gates) => {
    const world = cluster();
    world.bind();
    world.caches.gateInjection.put("shop", {
      metadata: { labels: { "elbv2.k8s.aws/pod-readiness-gate-inject": value } },
    });
    expect(gatesOf(world)).toEqual(gates);
  });

  test("gets one for a binding that is still to come", () => {
    expect(gatesOf(cluster(), { wanted: [coming] })).toEqual([gate]);
    expect(gatesOf(cluster(), { wanted: [{ ...coming, targetType: "instance" }] })).toBeUndefined();
  });

  test.each([
    ["has instance targets", rawBinding({ targetType: "instance" })],
    ["is exempt", rawBinding({}, { annotations: { "ballast/readiness-gate": "False" } })],
    ["has lost its group", rawBinding({}, {}, { conditions: [{ type: "Ready", reason: "TargetGroupNotFound" }] })],
    ["has a name that no gate can have", rawBinding({}, { name: "w".repeat(64) })],
  ])("gets none for a binding that %s", (_, raw) => {
    const world = cluster();
    world.caches.bindings.put(`shop/${raw.metadata.name}`, raw);
    expect(gatesOf(world, { wanted: [{ ...coming, name: raw.metadata.name }] })).toBeUndefined();
  });

  test("keeps its own gates, loses the obsolete ones, and is patched only once", () => {
    const world = cluster();
    world.bind();
    const gates = gatesOf(world, { gates: ["example.com/warm", "target-health.alb.ingress.k8s.aws/old"] });
    expect(gates).toEqual(["example.com/warm", gate]);
    expect(gatesOf(world, { gates })).toBeUndefined();
  });
});

describe("a waiting gate", () => {
  function verdictOf(world, { health = undefined, obstacle = undefined, now = 60_000, spec = {}, metadata = {} } = {}) {
    const { caches } = world;
    const facts = { service: caches.service("shop/web"), obstacle, now, healthOf: () => health };
    const [{ condition }] = evaluateGates(
      desiredTargetsOf(binding(spec, metadata), caches, true),
      caches.podsByWaitingGate.get("shop/web"),
      facts,
    );
    expect(condition.message).not.toBe("");
    return [condition.open, condition.reason];
  }
  function withPod(options = {}) {
    const world = cluster();
    world.pod("p", "10.0.0.1", { gated: true, ...options });
    return world;
  }

  test.each(["initial", "unhealthy", "unused", "unavailable"])("stays shut, with a reason, while %s", (state) => {
    expect(verdictOf(withPod(), { health: { state } })).toEqual([false, "TargetNotHealthy"]);
  });

  test("opens for a generated group that no rule names, once it is no longer new", () => {
    const metadata = { labels: { "ingress.k8s.aws/stack": "edge" }, creationTimestamp: "1970-01-01T00:00:01Z" };
    const unused = { health: { state: "unused", reason: "Target.NotInUse" }, metadata };
    expect(verdictOf(withPod(), { ...unused, now: 30_000 })).toEqual([false, "Target.NotInUse"]);
    expect(verdictOf(withPod(), { ...unused, now: 90_000 })).toEqual([true, "GateNotNeeded"]);
  });

  test("opens for a healthy target, but not on the health of a pod that is no target", () => {
    const health = { state: "healthy" };
    expect(verdictOf(withPod(), { health })).toEqual([true, "TargetHealthy"]);
    expect(verdictOf(withPod({ containersReady: false }), { health })).toEqual([false, "NotRegistered"]);
  });

  test.each([
    ["TargetGroupNotFound", true],
    ["TargetGroupAlreadyBound", true],
    ["FailedReconcile", false],
    ["InvalidBinding", false],
  ])("under %s, open is %s", (code, open) => {
    expect(verdictOf(withPod(), { obstacle: { code, evidence: "Seen.", remedy: "Do." } })).toEqual([open, code]);
  });

  test("stays shut for a mistyped port, so that old pods go on serving", () => {
    expect(verdictOf(withPod(), { spec: { serviceRef: { name: "web", port: 81 } } })).toEqual([
      false,
      "BackendNotFound",
    ]);
  });

  test("opens once the pod can never be a target, but not while the caches may be behind", () => {
    const world = withPod({ containersReady: false });
    world.service({ selector: { app: "next" } });
    expect([verdictOf(world, { now: 1000 }), verdictOf(world)]).toEqual([
      [false, "NotRegistered"],
      [true, "PodNotSelected"],
    ]);
    world.caches.services.remove("shop/web");
    expect(verdictOf(world)).toEqual([true, "BackendNotFound"]);
    world.caches.services.setState("interrupted");
    expect(verdictOf(world)).toEqual([false, "NotRegistered"]);
  });

  test("without a binding, it waits while the pod is brand new, or for five minutes if one is expected", () => {
    const pod = withPod().caches.podCache.get("shop/p");
    const isOpen = (isAwaited: boolean, now: number) => evaluateUnboundGate(pod, "web", isAwaited, now).open;
    expect([isOpen(true, 60_000), isOpen(false, 1000), isOpen(false, 60_000)]).toEqual([false, false, true]);
    expect(isOpen(true, 300_000)).toBe(true);
  });
});

describe("a gate that no label asked for", () => {
  const obstacle = { code: "FailedReconcile", evidence: "Throttled.", remedy: "Wait." };
  const stranded = { state: "unused", description: "Target is in an Availability Zone that is not enabled" };
  const full = { state: "absent", reason: "TargetLimitReached" };

  function fixture({ label = undefined, now = 60_000, pod = {} } = {}) {
    const world = cluster();
    world.caches.gateInjection.put("shop", {
      metadata: { labels: { "elbv2.k8s.aws/pod-readiness-gate-inject": label } },
    });
    world.pod("new", "10.0.0.1", { gated: true, ...pod });
    return {
      world,
      deps: { aws: { region: "eu-west-1" }, caches: world.caches, clock: { now: () => now }, settings: settingsWith() },
    };
  }

  /** `others` are the states of the targets of the previous revision, or of `revision`. */
  function outcome(
    own,
    others,
    { spec = {}, status = { observedGeneration: 1 }, reading = {}, targetPort = 8080, revision = "old", ...rest } = {},
  ) {
    const { world, deps } = fixture(rest);
    world.service({ ports: [{ name: "http", protocol: "TCP", port: 80, targetPort }] });
    const health = typeof own === "string" ? { state: own } : own;
    const targets = others.map((state, index) => {
      world.pod(`other-${index}`, `10.0.1.${index}`, { metadata: { labels: { "pod-template-hash": revision } } });
      return { id: `10.0.1.${index}`, state };
    });
    const desired = desiredTargetsOf(binding(spec, {}, status), world.caches, true);
    const [{ condition }] = gatesOf(deps, desired, {
      targets,
      isFresh: true,
      healthOf: () => health,
      ...reading,
    });
    return condition.open ? `opens, warns ${condition.warning ?? "never"}` : "waits";
  }
  const failing = { obstacle, isFresh: false };
  const mistyped = { serviceRef: { name: "web", port: 81 } };

  test.each([
    ["is healthy", "healthy", ["healthy"], {}, "opens, warns never"],
    ["fails its checks beside a healthy target", "unhealthy", ["healthy"], {}, "waits"],
    ["fails them while the ALB fails open", "unhealthy", ["unhealthy"], {}, "opens, warns now"],
    ["is in a group that no listener uses", "unused", ["unused"], {}, "opens, warns now"],
    ["is the first of its group", "initial", [], {}, "opens, warns if unhealthy"],
    ["is the second of a first deployment", "initial", ["initial"], { revision: "" }, "opens, warns if unhealthy"],
    ["is unchecked, and replaces a target that may serve", "initial", ["unhealthy"], {}, "waits"],
    ["stays unchecked for five minutes", "initial", ["initial"], { now: 300_000 }, "opens, warns now"],
    ["has only an old reading", "unhealthy", ["initial"], { reading: { isFresh: false } }, "waits"],
    ["has containers that are not ready", undefined, [], { pod: { containersReady: false } }, "waits"],
    ["is in a zone that is not served", stranded, ["healthy", "healthy"], {}, "opens, warns now"],
    ["would replace the last healthy target from such a zone", stranded, ["healthy"], {}, "waits"],
    ["finds the group full", full, ["healthy", "healthy"], {}, "opens, warns now"],
    ["lacks the Service's named port", undefined, ["healthy"], { targetPort: "metrics" }, "opens, warns now"],
    ["meets a mistyped port, beside a healthy target", undefined, ["healthy"], { spec: mistyped }, "waits"],
    ["meets a mistyped port, with none", undefined, [], { spec: mistyped }, "opens, warns now"],
    ["cannot reach AWS, which had a healthy target", undefined, ["healthy"], { reading: failing }, "waits"],
    ["cannot reach AWS, which is unread", undefined, [], { reading: { ...failing, targets: undefined } }, "waits"],
    ["cannot reach AWS, which had none", undefined, ["unhealthy"], { reading: failing }, "opens, warns now"],
    ["has a binding that never worked", undefined, ["healthy"], { reading: failing, status: {} }, "opens, warns now"],
  ])("of a pod that %s", (_, own, others, options, expected) => {
    expect(outcome(own, others, options)).toBe(expected);
    if (own !== "healthy") expect(outcome(own, others, { ...options, label: "enabled" })).toBe("waits");
  });

  test("waits 15 s for a binding that is still to come", () => {
    const isOpen = (options) => {
      const { deps } = fixture(options);
      return unboundGateOf(deps, deps.caches.podCache.get("shop/new"), "web", true).open;
    };
    expect([{ now: 14_000 }, { now: 15_000 }, { now: 15_000, label: "enabled" }].map(isOpen)).toEqual([
      false,
      true,
      false,
    ]);
  });
});
