import { expect, test } from "vitest";
import { checkHandBack } from "../../../src/migration/hand-back.ts";
import { gateway, gatewayViewOf, listener } from "../../support/gateways.ts";
import { settingsWith, viewOf } from "../../support/sources.ts";

async function handBack(manifest: object) {
  const view = { ...viewOf({}), gateways: gatewayViewOf([manifest]) };
  const all = () => [view.gateways.gateway("shop", "edge")];
  const objects = { view, all, caches: { gateway: { gateways: { values: all } } } };
  const balancing = async () => ({ reader: { deps: { objects, settings: settingsWith() } } });
  return (await checkHandBack({ balancing })).blockers.map(({ evidence, fix }) => `${evidence} ${fix}`);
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
