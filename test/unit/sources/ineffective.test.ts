import { expect, test } from "vitest";
import {
  balancedService,
  desiredOf,
  ingress,
  liveOf,
  told,
  translate,
  translateService,
} from "../../support/sources.ts";

test("a new name for a live load balancer is called out, and a generated one that differs is not", () => {
  const named = (name: string) => ingress("web", { annotations: { "load-balancer-name": name } });
  const live = liveOf(desiredOf(translate([named("first")])));
  expect(told(translate([named("second")], { live }))).toEqual([
    expect.stringMatching(/^web IneffectiveAnnotation: .*name stays first and does not become second/),
  ]);
  expect([named("first"), ingress("web")].flatMap((object) => told(translate([object], { live })))).toEqual([]);
});

test("other Elastic IPs for a live load balancer are called out", () => {
  const withAddresses = (ids: string) =>
    balancedService("edge", { annotations: { scheme: "internet-facing", "eip-allocations": ids } });
  const live = liveOf(desiredOf(translateService(withAddresses("eipalloc-1, eipalloc-2"))));
  expect(told(translateService(withAddresses("eipalloc-1, eipalloc-3"), { live }))).toEqual([
    expect.stringMatching(/Elastic IP in subnet-public-b stays eipalloc-2 and does not become eipalloc-3/),
  ]);
});

test("source ranges in the spec are called out beside security groups of the user's own", () => {
  const spec = { loadBalancerSourceRanges: ["10.0.0.0/8"] };
  expect(told(translateService(balancedService("edge", { annotations: { "security-groups": "own" }, spec })))).toEqual([
    expect.stringMatching(/IneffectiveAnnotation: spec.loadBalancerSourceRanges has no effect/),
  ]);
});

test("swapped letters are answered with the key that has them", () => {
  expect(told(translate([ingress("web", { annotations: { "healthcheck-paht": "/up" } })]))).toEqual([
    expect.stringContaining("Did you mean alb.ingress.kubernetes.io/healthcheck-path?"),
  ]);
});
