import { describe, expect, test } from "vitest";
import { allDesiredTargets, assignRoles } from "../../../src/balancing/targets/decide/roles.ts";
import { bindingWarnings, needsFacts } from "../../../src/balancing/targets/decide/validity.ts";
import { arn, binding, cluster } from "./cluster.ts";

const facts = { arn, targetType: "ip", protocol: "HTTP", ipAddressType: "ipv4", vpcId: "vpc-0123abcd" };
const younger = { name: "a-younger", creationTimestamp: "2026-02-01T00:00:00Z" };
const deleted = { deletionTimestamp: "2026-03-01T00:00:00Z", finalizers: ["elbv2.k8s.aws/resources"] };
const shared = { multiClusterTargetGroup: true };
const servedOf = (...bindings) => assignRoles(bindings, facts, false).served.map(({ name }) => name);

test.each([
  [{ targetGroupARN: undefined }, "names no target group"],
  [{ targetGroupARN: "web" }, '"web" is not the ARN'],
  [{ nodeSelector: {} }, "the targets are pods"],
  [{ targetType: "instance", iamRoleArnToAssume: "role" }, "another account"],
  [{ targetGroupProtocol: "TCP_QUIC" }, "QUIC"],
  [{ targetType: "instance", nodeSelector: { matchExpressions: [{ key: "a", operator: "in" }] } }, "cannot match"],
])("without the CRD's checks, %j is still refused", (spec, evidence) => {
  const roles = assignRoles([binding(spec)], undefined, false);
  expect(roles.refused[0].problem.evidence).toContain(evidence);
  expect(allDesiredTargets(roles, cluster().caches, true)).toEqual([]);
});

test.each([
  [{ ipAddressType: "ipv6" }, {}, "spec.ipAddressType is ipv6"],
  [{ vpcID: "vpc-ffffffff" }, {}, "spec.vpcID is vpc-ffffffff"],
  [{ targetGroupProtocol: "TCP" }, {}, "spec.targetGroupProtocol is TCP"],
  [{ targetType: undefined }, { targetType: "lambda" }, "takes lambda targets"],
  [{ targetType: undefined, nodeSelector: {} }, {}, "the targets are pods"],
])("%j does not fit the group %j", (spec, group, evidence) => {
  expect(assignRoles([binding(spec)], { ...facts, ...group }, false).refused[0].problem.evidence).toContain(evidence);
});

test("AWS is asked about a group only until its binding has been accepted", () => {
  const generated = binding({ ipAddressType: "ipv4", vpcID: "vpc-1" }, { labels: { "ingress.k8s.aws/stack": "edge" } });
  const accepted = binding({}, {}, { observedGeneration: 1 });
  expect([binding(), accepted, generated].map(needsFacts)).toEqual([true, false, false]);
});

test("the oldest binding has the group, unless all share it", () => {
  expect(servedOf(binding({}, younger), binding())).toEqual(["web"]);
  expect(servedOf(binding(shared, younger), binding())).toEqual(["web"]);
  expect(servedOf(binding({}, younger), binding(shared))).toEqual(["web"]);
  expect(servedOf(binding(shared, younger), binding(shared))).toEqual(["web", "a-younger"]);
});

test("a bad edit does not hand the group to a rival, and a binding that never worked does not hold it", () => {
  const edited = binding({ nodeSelector: {} }, { generation: 2 }, { observedGeneration: 1 });
  expect(servedOf(edited, binding({}, younger))).toEqual([]);
  expect(servedOf(binding({ nodeSelector: {} }), binding({}, younger))).toEqual(["a-younger"]);
});

test("deleting a binding that was refused asks nothing of the group", () => {
  const conditions = [{ type: "Ready", status: "False", reason: "TargetGroupAlreadyBound" }];
  const allDesired = (one) => allDesiredTargets(assignRoles([one], facts, false), cluster().caches, true);
  expect(allDesired(binding({}, deleted, { conditions }))).toEqual([]);
  expect(allDesired(binding({}, deleted, { observedGeneration: 1 }))).toMatchObject([{ targets: [] }]);
});

test("deleting a binding that was never applied empties the group only if it may have filled it", () => {
  const world = cluster();
  world.pod("p", "10.0.0.1");
  const allDesired = (serviceRef) =>
    allDesiredTargets(assignRoles([binding({ serviceRef }, deleted)], facts, false), world.caches, true);
  expect(allDesired({ name: "web", port: 80 })).toMatchObject([{ targets: [] }]);
  expect([allDesired({ name: "wbe", port: 80 }), allDesired({ name: "web", port: 81 })]).toEqual([[], []]);
});

describe("a refused binding", () => {
  const applied = { observedGeneration: 1 };
  const inStatus = { conditions: [{ type: "Ready", reason: "TargetGroupAlreadyBound", observedGeneration: 1 }] };
  const marked = { annotations: { "ballast/refused": "web/1" } };

  describe.each([
    ["its status", {}, inStatus],
    ["its annotation", marked, undefined],
  ])("known by %s", (_, metadata, status) => {
    const copy = (spec = {}, generation = 1) => binding(spec, { ...metadata, generation }, status);

    test("gets a free group only after an edit", () => {
      expect([servedOf(copy()), servedOf(copy({}, 2))]).toEqual([[], ["web"]]);
    });

    test("yields to a younger binding, even after an edit", () => {
      expect(servedOf(copy(), binding({}, younger))).toEqual(["a-younger"]);
      expect(servedOf(copy({}, 2), binding({}, younger, applied))).toEqual(["a-younger"]);
    });

    test("shares the group once both are multi-cluster", () => {
      expect(servedOf(copy(shared), binding(shared, younger, applied))).toEqual(["a-younger", "web"]);
    });
  });

  test("passes no refusal on to one that is created from its YAML", () => {
    expect(servedOf(binding({}, { ...marked, uid: "new" }))).toEqual(["web"]);
  });

  test("is also one that came before the holder's deletion while Ballast was not running", () => {
    const holder = binding({}, deleted, applied);
    expect(servedOf(holder, binding({}, younger))).toEqual([]);
    expect(servedOf(holder, binding({}, { ...younger, creationTimestamp: deleted.deletionTimestamp }))).toEqual([
      "a-younger",
    ]);
  });

  test("is also an older one that an edit corrects or points at a group in use", () => {
    const holder = binding({}, younger, applied);
    expect(servedOf(binding({}, { generation: 2 }), holder)).toEqual(["a-younger"]);
    expect(servedOf(binding({}, { generation: 2 }, applied), holder)).toEqual(["a-younger"]);
  });
});

test("a pause annotation that cannot be read still pauses, and is reported", () => {
  const paused = binding({}, { ...deleted, annotations: { "ballast/paused": "plese" } });
  expect(assignRoles([paused], facts, false).leaving).toEqual([]);
  expect(bindingWarnings(paused)).toMatchObject([{ code: "InvalidAnnotation" }]);
});

test("a name that the ARN overrules is reported", () => {
  expect(bindingWarnings(binding({ targetGroupName: "web" }))).toEqual([]);
  expect(bindingWarnings(binding({ targetGroupName: "other" }))).toMatchObject([{ code: "TargetGroupNameIgnored" }]);
});
