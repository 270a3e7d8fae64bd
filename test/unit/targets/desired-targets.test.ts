import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  desiredTargetsOf,
  isStillServing,
  mayStillServe,
  noDesiredTargets,
  targetKey,
} from "../../../src/balancing/targets/decide/desired-targets.ts";
import { isHeld, planTargets } from "../../../src/balancing/targets/decide/plan.ts";
import { splitPortProblems } from "../../../src/balancing/targets/decide/problems.ts";
import { binding, cluster } from "./cluster.ts";

const wanted = ({ caches }, spec = {}, failOpen = true) =>
  desiredTargetsOf(binding(spec), caches, failOpen).targets.map(targetKey);

describe("pods as targets", () => {
  test.each([
    ["ready", {}, "True", true],
    ["of unstated readiness", { containersReady: false, endpoint: { ready: undefined } }, "True", true],
    ["waiting at its gate", { gated: true }, "True", true],
    ["with containers that are not ready", { containersReady: false }, "True", false],
    ["not ready, on a node that is not ready", { gated: true }, "False", false],
    ["not ready, on a node that is gone", { gated: true, node: "gone" }, "True", false],
    ["terminating according to its slice", { endpoint: { ready: true, terminating: true } }, "True", false],
    [
      "terminating before its slice says so",
      { metadata: { deletionTimestamp: "2026-01-01T00:00:00Z" } },
      "True",
      false,
    ],
    ["that replaced the one its slice lists", { metadata: { uid: "successor" } }, "True", false],
  ])("a pod %s", (_, pod, ready, isTarget) => {
    const world = cluster();
    world.node("a", { ready });
    world.pod("p", "10.0.0.1", pod);
    expect(wanted(world)).toEqual(isTarget ? ["10.0.0.1:8080"] : []);
  });

  test("pods on nodes of unknown health are used only when no others are left", () => {
    const world = cluster();
    world.node("lost", { ready: "Unknown" });
    world.pod("p", "10.0.0.1", { node: "lost", endpoint: { ready: false } });
    expect([wanted(world), wanted(world, {}, false)]).toEqual([["10.0.0.1:8080"], []]);
    world.pod("q", "10.0.0.2");
    expect(wanted(world)).toEqual(["10.0.0.2:8080"]);
  });

  test("only endpoints of the group's family count, spelt as AWS spells them", () => {
    const world = cluster();
    world.pod("p", "2001:DB8:0:0:0:0:0:1");
    expect([wanted(world), wanted(world, { ipAddressType: "ipv6" })]).toEqual([[], ["2001:db8::1:8080"]]);
  });

  test("a pod that the cache lacks is gone, unless the cache is behind", () => {
    const world = cluster();
    world.pod("p", "10.0.0.1");
    world.caches.podCache.remove("shop/p");
    expect(wanted(world)).toEqual([]);
    world.caches.podCache.setState("interrupted");
    expect(wanted(world)).toEqual(["10.0.0.1:8080"]);
  });

  test("what is unread spares every target, and what is absent spares none", () => {
    const { caches } = cluster();
    const spared = () => desiredTargetsOf(binding(), caches, true).spared;
    caches.slices.remove("shop/web-1");
    expect(spared()).toBe("all");
    caches.services.remove("shop/web");
    expect(spared()).toEqual(new Set());
    caches.services.setState("interrupted");
    expect(spared()).toBe("all");
  });

  test("a port that was renamed spares its targets until the slice has caught up", () => {
    const world = cluster();
    world.pod("p", "10.0.0.1");
    world.service({ ports: [{ name: "renamed", port: 80 }] });
    expect(desiredTargetsOf(binding(), world.caches, true)).toMatchObject({
      targets: [],
      spared: new Set(["10.0.0.1"]),
    });
  });

  test("a port number in quotes is called what it is", () => {
    const { problems } = desiredTargetsOf(binding({ serviceRef: { name: "web", port: "80" } }), cluster().caches, true);
    expect(problems[0].remedy).toContain("without quotes");
  });
});

describe("nodes as targets", () => {
  const instance = { targetType: "instance" };

  test.each([
    { labels: { "node-role.kubernetes.io/master": "" } },
    { labels: { "node.kubernetes.io/exclude-from-external-load-balancers": "" } },
    { labels: { "alpha.service-controller.kubernetes.io/exclude-balancer": "true" } },
    { labels: { "eks.amazonaws.com/compute-type": "fargate" } },
    { taints: [{ key: "ToBeDeletedByClusterAutoscaler", effect: "NoSchedule" }] },
    { taints: [{ key: "karpenter.sh/disrupted", effect: "NoSchedule" }] },
    { providerID: "eks-hybrid:///eu-west-1/shop/mi-0123" },
    { providerID: "" },
    { ready: "False" },
    { ready: "Unknown" },
  ])("%j is left out, and the others stay", (node) => {
    const world = cluster();
    world.node("b", node);
    expect(wanted(world, instance)).toEqual(["i-a:30080"]);
  });

  test("a cordoned node stays, and nodes of unknown health are the last resort", () => {
    const world = cluster();
    world.node("a", { ready: "Unknown", taints: [{ key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" }] });
    expect([wanted(world, instance), wanted(world, instance, false)]).toEqual([["i-a:30080"], []]);
  });

  test("a Service without a node port spares the nodes, and says why", () => {
    const world = cluster();
    world.service({ type: "ClusterIP", ports: [{ port: 80 }] });
    const desired = desiredTargetsOf(binding(instance), world.caches, true);
    expect(desired).toMatchObject({ targets: [], spared: new Set(["i-a"]), problems: [{ code: "NoNodePort" }] });
  });

  test("an old target answers only while its node port exists", () => {
    const { caches } = cluster();
    expect([30080, 30081].map((port) => isStillServing({ id: "i-a", port }, caches))).toEqual([true, false]);
  });
});

describe("planning", () => {
  const target = (id: string, state = "healthy") => ({ id, port: 80, state });
  const plan = (ids: string[], live, options = {}) => {
    const allDesired = [{ ...noDesiredTargets(binding()), targets: ids.map((id) => ({ id, port: 80 })) }];
    const input = {
      allDesired,
      live: new Map(live.map((one) => [targetKey(one), one])),
      maxTargets: 0,
      canCover: () => false,
    };
    const result = planTargets({ ...input, ...options });
    return Object.fromEntries(Object.entries(result).map(([part, targets]) => [part, targets.map(({ id }) => id)]));
  };

  test("old targets that still answer cover for new ones until one is healthy", () => {
    const covering = { canCover: () => true };
    const old = [target("old"), target("sick", "unhealthy")];
    expect(plan(["new"], old, covering)).toMatchObject({ register: ["new"], covering: ["old"], deregister: ["sick"] });
    expect(plan(["new"], [target("old"), target("new", "initial")], covering).covering).toEqual(["old"]);
    expect(plan(["new"], [target("old"), target("new")], covering).deregister).toEqual(["old"]);
    expect(plan([], [target("old")], covering).deregister).toEqual(["old"]);
  });

  test("an edit that names a Service with no EndpointSlice yet is not applied, so its old targets outlast an empty one", () => {
    const { caches, service } = cluster();
    service({}, "next");
    const edited = binding({ serviceRef: { name: "next", port: 80 } }, { generation: 2 }, { observedGeneration: 1 });
    const desired = desiredTargetsOf(edited, caches, true);
    const live = new Map([["old:80", target("old")]]);
    const result = planTargets({ allDesired: [desired], live, maxTargets: 0, mayServe: () => true });
    expect([result.deregister, isHeld(desired, result)]).toEqual([[], true]);
  });

  test("the limit keeps those already registered, and reuses freed places", () => {
    const result = plan(["a", "b", "z"], [target("z"), target("old")], { maxTargets: 2 });
    expect(result).toMatchObject({ register: ["a"], overLimit: ["b"], deregister: ["old"] });
  });

  test("a plan touches only what is owned, and leaves nothing for a second one", () => {
    const ids = fc.subarray([..."abcdefgh"]);
    const law = fc.property(ids, ids, ids, fc.nat(6), (want, have, own, maxTargets) => {
      const options = { maxTargets, owned: new Set([...own, ...want].map((id) => `${id}:80`)) };
      const first = plan(
        want,
        have.map((id) => target(id)),
        options,
      );
      expect(first.deregister).toEqual(have.filter((id) => own.includes(id) && !want.includes(id)));
      const after = [...have.filter((id) => !first.deregister.includes(id)), ...first.register];
      if (maxTargets > 0 && first.register.length > 0) expect(after.length).toBeLessThanOrEqual(maxTargets);
      expect(
        plan(
          want,
          after.map((id) => target(id)),
          options,
        ),
      ).toMatchObject({ register: [], deregister: [] });
    });
    fc.assert(law, { seed: 1 });
  });
});

test.each([
  ["HTTP", ["UDP", "TCP"], 8080],
  ["TLS", ["SCTP", "UDP", "TCP"], 8080],
  ["UDP", ["TCP", "UDP"], 8053],
  ["TCP_UDP", ["SCTP", "UDP", "TCP"], 8053],
])("a %s group takes its own entry of a port number that is listed for %j", (targetGroupProtocol, protocols, port) => {
  const world = cluster();
  const onPods = { TCP: 8080, UDP: 8053, SCTP: 8099 };
  world.service({
    ports: protocols.map((name) => ({ name, protocol: name, port: 80, nodePort: 22000 + onPods[name] })),
  });
  world.pod("p", "10.0.0.1");
  world.slice({ ports: protocols.map((name) => ({ name, port: onPods[name] })) });
  expect(wanted(world, { targetGroupProtocol })).toEqual([`10.0.0.1:${port}`]);
  expect(wanted(world, { targetGroupProtocol, targetType: "instance" })).toEqual([`i-a:${22000 + port}`]);
});

test.each([
  ["TCP_UDP", "ip", 8053, ["port 8080 for TCP and 8053 for UDP"]],
  ["TCP_UDP", "instance", 8053, ["port 30080 for TCP and 30053 for UDP"]],
  ["TCP_UDP", "ip", 8080, []],
  ["TCP_UDP", "instance", 8080, []],
  ["TCP", "ip", 8053, []],
])("a %s group of %s targets, with TCP on 8080 and UDP on %i, warns of %j", (protocol, targetType, udp, texts) => {
  const world = cluster();
  const onPods = Object.entries({ TCP: 8080, UDP: udp });
  world.service({
    ports: onPods.map(([name, port]) => ({ name, protocol: name, port: 80, targetPort: name, nodePort: 22000 + port })),
  });
  world.pod("p", "10.0.0.1");
  world.slice({ ports: onPods.map(([name, port]) => ({ name, port })) });
  const desired = desiredTargetsOf(binding({ targetGroupProtocol: protocol, targetType }), world.caches, true);
  expect([desired.targets.length, desired.problems]).toEqual([1, []]);
  expect(splitPortProblems(desired.binding, world.caches).map(({ evidence }) => evidence)).toEqual(
    texts.map((text) => expect.stringContaining(text)),
  );
});

describe("a binding that yields no target", () => {
  const deregistered = (spec, metadata, status) => {
    const world = cluster();
    world.pod("p", "10.0.0.1");
    world.node("a", { address: "10.0.9.9" });
    world.service({ selector: undefined }, "empty");
    const ids = spec.targetType === "instance" ? ["i-a", "i-gone"] : ["10.0.0.1", "10.0.9.9", "10.0.0.2"];
    const live = new Map(ids.map((id) => [`${id}:30080`, { id, port: 30080, state: "healthy" }]));
    const allDesired = [desiredTargetsOf(binding(spec, metadata, status), world.caches, true)];
    const mayServe = (target) => mayStillServe(target, world.caches);
    return planTargets({ allDesired, live, maxTargets: 0, canCover: () => false, mayServe }).deregister.map(
      ({ id }) => id,
    );
  };

  describe.each([
    ["a mistyped Service", { serviceRef: { name: "wbe", port: 80 } }],
    ["a mistyped port", { serviceRef: { name: "web", port: 81 } }],
    ["a Service with no pod", { serviceRef: { name: "empty", port: 80 } }],
    ["another address family", { ipAddressType: "ipv6" }],
    ["a mistyped Service of instance targets", { targetType: "instance", serviceRef: { name: "wbe", port: 80 } }],
    ["a mistyped node selector", { targetType: "instance", nodeSelector: { matchLabels: { egde: "yes" } } }],
  ])("for %s", (_, spec) => {
    test("deregisters nothing when it is new", () => {
      expect(deregistered(spec, {}, undefined)).toEqual([]);
    });

    test("deregisters only dead targets when it was edited", () => {
      const dead = spec.targetType ? "i-gone" : "10.0.0.2";
      expect(deregistered(spec, { generation: 2 }, { observedGeneration: 1 })).toEqual([dead]);
    });
  });

  test("empties the group when its Service is deleted", () => {
    expect(deregistered({ serviceRef: { name: "gone", port: 80 } }, {}, { observedGeneration: 1 })).toHaveLength(3);
  });
});
