import { expect, test } from "vitest";
import { checkHandBack } from "../../../src/migration/hand-back.ts";
import { login, onPort } from "../../support/gateway-configurations.ts";
import {
  configuredBy,
  gateway,
  gatewayViewOf,
  listener,
  manifest,
  route,
  rule,
  translateGateway,
} from "../../support/gateways.ts";
import { settingsWith, viewOf } from "../../support/sources.ts";

async function handBack(...manifests: object[]) {
  const view = { ...viewOf({}), gateways: gatewayViewOf(manifests) };
  const all = () => [view.gateways.gateway("shop", "edge")];
  const objects = { view, all, caches: { gateway: { gateways: { values: all } } } };
  const balancing = async () => ({ reader: { deps: { objects, settings: settingsWith() } } });
  const translations = () => (manifests.length > 1 ? [translateGateway(manifests)] : []);
  const stacks = async () => ({
    stacks: translations().map((translation) => ({ snapshot: { translation } })),
    skippedChecks: [],
  });
  return (await checkHandBack({ balancing, stacks })).blockers.map(({ evidence, fix }) => `${evidence} ${fix}`);
}

const secure = [listener("HTTPS:443", { tls: { certificateRefs: [{ name: "tls" }] } })];
const importing = (manifest) => ({
  ...manifest,
  metadata: { ...manifest.metadata, annotations: { "ballast/import-certificates": "true" } },
});

test.each([
  ["of upstream's class, whose Secret is not read", gateway("alb", secure), []],
  ["of another controller", gateway("istio", secure), []],
  ["of Ballast's class", gateway("ballast", ["TCP:80"]), ["controllerName: gateway.k8s.aws/nlb"]],
  ["that imports a certificate", importing(gateway("alb", secure)), ["imported from Secret shop/tls"]],
  ["that does both", gateway("ballast", secure), ["gateway.k8s.aws/alb", "imported from Secret shop/tls"]],
])("what blocks a rollback with a Gateway %s", async (_, manifest, blockers) => {
  expect(await handBack(manifest)).toEqual(blockers.map((text) => expect.stringContaining(text)));
});

const edge = (spec = {}) => [
  gateway("alb", ["HTTP:80", "HTTPS:443"], {
    infrastructure: { parametersRef: { group: "gateway.k8s.aws", kind: "LoadBalancerConfiguration", name: "edge" } },
  }),
  manifest("LoadBalancerConfiguration", "edge", { ...onPort("HTTPS:443"), ...spec }),
  manifest("ListenerRuleConfiguration", "login", { actions: [login] }),
];
const lists = { securityGroupPrefixes: ["pl-1"] };
const guarded = (sectionName?: string) =>
  route("a", [rule("/", { filters: [configuredBy("login")] })], { parentRefs: [{ name: "edge", sectionName }] });
const unsupported = route("a", [rule("/", { filters: [{ type: "RequestMirror" }] })]);

test.each([
  ["Set sourceRanges to []", [...edge(lists), route("a")], [...edge({ ...lists, sourceRanges: [] }), route("a")]],
  ["Attach the route to HTTPS listeners only", [...edge(), guarded()], [...edge(), guarded("https")]],
  ["Correct what its Warning names", [...edge(), unsupported], [...edge(), route("a")]],
])("a rollback that would open or fail a Gateway is blocked until: %s", async (fix, before, after) => {
  expect([await handBack(...before), await handBack(...after)]).toEqual([[expect.stringContaining(fix)], []]);
});

test("a certificate of one's own lifts the block only once the named annotation and options are gone too", async () => {
  const [plain, ...configurations] = edge();
  const withTls = (tls: object) => ({ ...plain, spec: { ...plain.spec, listeners: [listener("HTTPS:443", { tls })] } });
  const fromSecret = withTls({ certificateRefs: [{ name: "tls" }] });
  expect(await handBack(importing(fromSecret), ...configurations)).toEqual([
    expect.stringContaining("Then remove the annotation ballast/import-certificates, and the tls.options"),
  ]);
  expect(await handBack(fromSecret, ...configurations)).toEqual([]);
});
