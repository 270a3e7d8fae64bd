import fc from "fast-check";
import { expect, test } from "vitest";
import { desiredTargetsOf } from "../../../src/balancing/targets/decide/desired-targets.ts";
import { requiredRulesOf, unresolvedRules } from "../../../src/balancing/targets/decide/required-rules.ts";
import {
  covers,
  isOwnedDescription,
  planRules,
  ruleKey,
  spareRules,
} from "../../../src/balancing/targets/decide/rules.ts";
import { binding, cluster } from "./cluster.ts";

const rule = (fromPort: number, toPort = fromPort, source = "sg-lb") => ({
  group: "sg-node",
  protocol: "tcp",
  fromPort,
  toPort,
  source,
});
const owned = (...args) => ({ ...rule(...args), isOwned: true });
const from = (source: string) =>
  source.startsWith("sg-") ? { securityGroup: { groupID: source } } : { ipBlock: { cidr: source } };
const naming = (source: string, ports = [{ port: 80 }]) =>
  binding({ networking: { ingress: [{ from: [from(source)], ports }] } });
const needing = (...rules) => ({ binding: naming(rules[0]?.source ?? "sg-lb"), rules, guards: [], problems: [] });
const nothing = { grant: [], revoke: [], revokeLater: [] };

function needFor(one) {
  const world = cluster();
  world.pod("p", "10.0.0.1");
  const network = { interfaceOf: () => ({ id: "eni-1", groups: ["sg-node"] }), tagsOf: () => ({}) };
  return requiredRulesOf(desiredTargetsOf(one, world.caches, true), network, { cluster: "shop", tags: {} });
}

test.each([
  [{ port: "http" }, rule(8080)],
  [{ port: "443" }, rule(443)],
  [{}, rule(0, 65535)],
  [
    { port: 53, protocol: "UDP" },
    { ...rule(53), protocol: "udp" },
  ],
])("the port %j", (port, expected) => {
  expect(needFor(naming("sg-lb", [port]))).toMatchObject({ rules: [expected], guards: [], problems: [] });
});

test.each([
  [" 10.1.2.3/16 ", "10.1.0.0/16"],
  ["2001:DB8:0:0::1/64", "2001:db8::/64"],
])("the range %j is compared as EC2 stores it", (written, source) => {
  expect(needFor(naming(written)).rules).toMatchObject([{ source }]);
});

test.each([
  [naming("sg-lb", [{ port: "grpc" }]), ["sg-lb"]],
  [naming("sg-lb", [{ port: 70000 }]), ["sg-lb"]],
  [naming("sg-lb", []), ["sg-lb"]],
  [naming("10.0.0/8"), "all"],
])("networking that cannot be resolved opens nothing and guards what is there (%#)", (one, guards) => {
  expect(needFor(one)).toMatchObject({ rules: [], guards, problems: [{ code: "FailedNetworkReconcile" }] });
});

test("ports collapse into one range for a source group, but not for an address range or when told not to", () => {
  const needs = [needing(rule(3000), rule(80, 80, "10.0.0.0/8")), needing(rule(8025), rule(443, 443, "10.0.0.0/8"))];
  expect(planRules(needs, [], true).grant).toEqual([
    rule(3000, 8025),
    rule(80, 80, "10.0.0.0/8"),
    rule(443, 443, "10.0.0.0/8"),
  ]);
  expect(planRules(needs, [], false).grant).toHaveLength(4);
});

test("a user's rule satisfies an equal need and is never revoked", () => {
  expect(planRules([needing(rule(80))], [rule(80), rule(22)], true)).toEqual(nothing);
  const mark = "elbv2.k8s.aws/targetGroupBinding=shared";
  expect([mark, `a=b,${mark}`, `${mark}x`, undefined].map(isOwnedDescription)).toEqual([true, true, false, false]);
});

test("while a binding is unresolved its source loses no rule and gains only what is missing", () => {
  const live = [owned(3000, 8025), owned(80, 80, "sg-old")];
  const unresolved = unresolvedRules(naming("sg-lb"));
  expect(planRules([needing(rule(3000)), unresolved], live, true)).toEqual({ ...nothing, revoke: [live[1]] });
  expect(planRules([needing(rule(9000)), unresolved], live, true).grant).toEqual([rule(9000)]);
});

test("an illegible binding guards everything but the rules of one that is leaving", () => {
  const live = [owned(80), owned(80, 80, "sg-leaving")];
  const leaving = { ...needing(), binding: naming("sg-leaving"), isLeaving: true };
  expect(planRules([unresolvedRules(naming("nonsense")), leaving], live, true).revoke).toEqual([live[1]]);
});

test("a full group gives up only rules that keep no port open", () => {
  const live = [owned(80, 443), owned(22, 22, "10.0.0.0/8")];
  const needs = [needing(rule(80), rule(9000))];
  expect(spareRules(needs, live, planRules(needs, live, true))).toEqual([live[1]]);
});

test("no revocation closes a needed port, and two rounds reach a state that needs no third", () => {
  const port = fc.integer({ min: 1, max: 6 });
  const source = fc.constantFrom("sg-a", "sg-b", "10.0.0.0/8");
  const part = fc.tuple(port, source).map(([number, peer]) => rule(number, number, peer));
  const range = fc.tuple(port, port, source).map(([a, b, peer]) => owned(Math.min(a, b), Math.max(a, b), peer));
  const law = fc.property(
    fc.array(part),
    fc.uniqueArray(range, { selector: ruleKey }),
    fc.boolean(),
    (parts, before, asRanges) => {
      const needs = parts.map((one) => needing(one));
      let live = before;
      for (let round = 0; round < 2; round++) {
        const { grant, revoke } = planRules(needs, live, asRanges);
        const kept = live.filter((one) => !revoke.includes(one));
        const openBy = (rules) => parts.filter((one) => rules.some((other) => covers(other, one)));
        expect(openBy(kept)).toEqual(openBy(live));
        live = [...kept, ...grant.map((one) => ({ ...one, isOwned: true }))];
        expect(openBy(live)).toEqual(parts);
      }
      expect(planRules(needs, live, asRanges)).toEqual(nothing);
    },
  );
  fc.assert(law, { seed: 2 });
});
