import { expect, test } from "vitest";
import { unclaimedOf } from "../../../src/balancing/stacks/decide/unclaimed.ts";
import { describeProblem, severityOf } from "../../../src/changes/problem.ts";
import { balancedService, ingress, served, settingsWith, viewOf } from "../../support/sources.ts";

const classKey = "kubernetes.io/ingress.class";
const ours = { scheme: "internal" };
const nginx = { name: "nginx", controller: "k8s.io/ingress-nginx", isDefault: false };
const status = { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } };
const named = (ingressClassName, more = {}) => ingress("web", { spec: { ingressClassName }, ...more });
const annotated = (value, more = {}) => named(undefined, { annotations: { [classKey]: value, ...more } });

function said(object, { peers = [], classes = [nginx], view = viewOf({ classes }) } = {}) {
  const found = unclaimedOf(object, () => [object, ...peers], view, settingsWith());
  return found && `${severityOf(found.problem)} after ${found.dueAt / 1000}s: ${describeProblem(found.problem)}`;
}

test.each([
  ["a typo", named("abl"), /^Failed after 0s: .*IngressClass "abl" does not exist.*"ingressClassName":"alb"/],
  ["Ballast's annotations", named("public", { annotations: ours }), /^Failed after 0s: .*"public" does not exist/],
  ["no class", named(undefined, { annotations: ours }), /^Failed after 0s: .*no IngressClass is the default/],
  ["a typo in the annotation", annotated("albb"), /^Failed after 0s: .*"albb", and Ballast serves "alb".*class":null/],
  ["a move from another controller", named("abl", { annotations: ours, status }), /^Failed after 0s: /],
  ["an unknown class alone", named("traefik"), /^Warning after 90s: /],
  ["no class and no annotation", named(undefined), /^Warning after 90s: /],
  [
    "a Service's typo",
    balancedService("edge", { spec: { loadBalancerClass: "service.k8s.aws/nbl" } }),
    /^Failed after 0s: .*create the Service again/,
  ],
])("%s is reported", (_, object, text) => expect(said(object)).toMatch(text));

test("with no IngressClass at all, the remedy creates one", () => {
  const view = { ...viewOf(), ingressClasses: () => [] };
  expect(said(named("alb"), { view })).toMatch(/^Failed .*createIngressClassResource.*kubectl apply -f -$/);
});

test("two default classes are named", () => {
  const classes = [nginx, { name: "main", controller: "ingress.k8s.aws/alb" }].map((one) => ({
    ...one,
    isDefault: true,
  }));
  expect(said(named(undefined), { classes })).toContain("main and nginx all say that they are the default");
});

test.each([
  ["is Ballast's", named("alb"), {}],
  ["names another controller's class", named("nginx", { annotations: ours }), {}],
  ["names it in the annotation", annotated("nginx"), {}],
  ["falls to another controller's default", named(undefined), { classes: [{ ...nginx, isDefault: true }] }],
  ["has an address", named("abl", { status }), {}],
  ["has an address under a class unlike ours", named("kong", { annotations: ours, status }), {}],
  ["has a shard's finalizer", served(annotated("internal")), {}],
  ["is of a class that a shard serves", annotated("internal", ours), { peers: [served(annotated("internal"))] }],
  ["is of a class that some controller serves", named("traefik"), { peers: [named("traefik", { status })] }],
  ["is Auto Mode's", balancedService("edge", { spec: { loadBalancerClass: "eks.amazonaws.com/nlb" } }), {}],
])("an object that %s is not", (_, object, around) => expect(said(object, around)).toBeUndefined());

test("a served Ingress of another class excuses nothing", () => {
  expect(said(named("traefik"), { peers: [named("kong", { status }), served(named("alb"))] })).toBeDefined();
});
