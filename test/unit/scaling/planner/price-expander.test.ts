import { describe, expect, test } from "vitest";
import { estimatedPrices, pricesFrom } from "../../../../src/scaling/prices/decide/prices.ts";
import { describeChoice } from "../../../../src/scaling/up/decide/price-choice.ts";
import { hostKey, required, spreadOver, termFor, zoneKey } from "../../../support/manifests.ts";
import { Scene, table } from "./scene.ts";

function sceneOf(groups, ...flags) {
  const scene = new Scene("--expander=price", ...flags);
  for (const group of groups) scene.group(...[group].flat());
  return scene;
}

const memory = (cpu, gib) => ({ cpu, requests: { memory: `${gib}Gi` } });
const said = (scene) => scene.scaleUp().priced.map(describeChoice);

describe("the price expander", () => {
  test("buys the cheapest group, and names the runner-up", () => {
    const scene = sceneOf(["m5.large", "m6a.large", "r5.large", "m5.2xlarge"]).pending("web", 2, memory("1500m", 5));
    expect(scene.buys()).toEqual({ "m6a.large": 2 });
    expect(said(scene)).toEqual([
      "Cheapest: 2 nodes of m6a.large, at $0.173 an hour. Runner-up: 2 nodes of m5.large, at $0.192 an hour.",
    ]);
  });

  test("buys one large node where small ones, each cheaper, cost more together", () => {
    const scene = sceneOf(["m6a.large", "m5.xlarge"]).pending("web", 3, { cpu: "1200m" });
    expect(scene.buys()).toEqual({ "m5.xlarge": 1 });
  });

  test("mixes sizes", () => {
    const scene = sceneOf(["m6a.4xlarge", "m5.large"]).pending("web", 11, { cpu: "1500m" });
    expect(scene.buys()).toEqual({ "m6a.4xlarge": 1, "m5.large": 1 });
    expect(scene.scaleUp().priced).toMatchObject([{ runnerUp: { nodes: [{ group: "m5.large", count: 11 }] } }]);
  });

  test("mixes families, and keeps pods that any node suits off dear ones", () => {
    const scene = sceneOf(["c5.xlarge", "r5.xlarge"]);
    scene.pending("cache", 1, memory("3500m", 30)).pending("worker", 6, memory("1900m", 1));
    expect(scene.buys()).toEqual({ "r5.xlarge": 1, "c5.xlarge": 3 });
  });

  test("takes fewer nodes at one price", () => {
    const scene = sceneOf(["m5.large", "m5.xlarge", "m5.2xlarge"]).pending("web", 4, { cpu: "1800m" });
    expect(scene.buys()).toEqual({ "m5.2xlarge": 1 });
  });

  test("passes over small sizes only in a large cluster that consolidates, and says so", () => {
    const build = (nodes, ...flags) => {
      const scene = sceneOf(["m5.large", "m5.xlarge", "m5.4xlarge"], ...flags).pending("web", 1, { cpu: "1" });
      for (let index = 0; index < nodes; index += 1) scene.node(`full${index}`, "m5.4xlarge", ["15900m"]);
      return scene;
    };
    expect(build(5).buys()).toEqual({ "m5.large": 1 });
    expect(build(4, "--consolidate=balanced").buys()).toEqual({ "m5.large": 1 });
    const large = build(5, "--consolidate=balanced");
    expect(said(large)[0]).toMatch(/^Cheapest of the sizes that pay in a cluster this large: 1 node of m5.xlarge/);
    large.prices = pricesFrom({ ...table, reserved: { "m5.large": { count: 1 } } });
    expect(large.buys()).toEqual({ "m5.large": 1 });
  });

  test("goes on to the next group at a maximum", () => {
    const scene = sceneOf([["m6a.large", { maxSize: 2 }], "m5.large", "r5.large"]).pending("web", 5, { cpu: "1500m" });
    expect(scene.buys()).toEqual({ "m6a.large": 2, "m5.large": 3 });
  });

  test("gives what a cluster limit leaves to the highest priority", () => {
    const scene = sceneOf(["m5.large", "m6a.xlarge"], "--cores-total=0:4");
    scene.pending("low", 1, { cpu: "3500m" }).pending("high", 1, { cpu: "1", spec: { priority: 9 } });
    const served = [...scene.scaleUp().outcomes].filter(([, { kind }]) => kind === "launches");
    expect(served.map(([{ name }]) => name)).toEqual(["high-0"]);
  });

  test("gives pods that repel each other small nodes, and the rest a large one", () => {
    const scene = sceneOf(["m5.large", "m6a.4xlarge"]).pending("big", 1, { cpu: "15" });
    scene.pending("apart", 3, { cpu: "200m", spec: required("podAntiAffinity", [termFor("apart", hostKey)]) });
    expect(scene.buys()).toEqual({ "m6a.4xlarge": 1, "m5.large": 2 });
  });

  test("spreads pods over zones on nodes of the right size", () => {
    const zones = ["a", "b", "c"];
    const scene = sceneOf(["m5.large", "m6a.4xlarge"].map((type) => [type, { zones }]));
    for (const zone of zones) scene.node(`full-${zone}`, "m5.large", ["1900m"], { zone });
    scene.pending("web", 3, { cpu: "1500m", spec: spreadOver("web", zoneKey) });
    expect(scene.buys()).toEqual({ "m5.large": 3 });
  });

  test.each([
    ["priority,price", "10: ['^m5', '^r5']\n1: ['.*']", { "m5.large": 1 }],
    ["price,priority", "10: ['^m5', twin]\n1: ['.*']", { twin: 1 }],
    ["price,priority", "10: ['^m6a']\n1: ['.*']", { "m6a.large": 1 }],
  ])("chains as %s", (chain, tiers, bought) => {
    const scene = new Scene(`--expander=${chain}`).group("twin", { type: "m6a.large" });
    for (const type of ["m5.large", "m6a.large", "r5.large"]) scene.group(type);
    scene.prioritise(tiers);
    expect(scene.pending("web", 1, { cpu: "1" }).buys()).toEqual(bought);
  });

  test("passes over a cheap group that has failed while the pods waited", () => {
    const scene = sceneOf(["m6a.large", "m5.large"]).pending("web", 1, { cpu: "1" });
    const [at, until] = [scene.now - 600_000, scene.now - 1];
    scene.record = { ...scene.record, backoffs: [scene.backoff("m6a.large", at, until)] };
    expect(scene.buys()).toEqual({ "m5.large": 1 });
  });

  test("balances the cheapest group with those like it", () => {
    const inZones = ["a", "b", "c"].map((zone) => [`cheap-${zone}`, { type: "m6a.large", zones: [zone] }]);
    const scene = sceneOf([...inZones, "m5.large"], "--balance-similar-node-groups").pending("web", 6, { cpu: "1" });
    expect(scene.buys()).toEqual({ "cheap-a": 2, "cheap-b": 2, "cheap-c": 2 });
    expect(said(scene)[0]).toContain("at $0.518 an hour. Runner-up: 6 nodes of m5.large");
  });

  test("uses up reservations that are paid for, and no more", () => {
    const scene = sceneOf(["m6a.large", "r5.large"]).pending("web", 5, { cpu: "1500m" });
    scene.prices = pricesFrom({ ...table, reserved: { "r5.large": { count: 3 } } });
    scene.node("full", "r5.large", ["1900m"]);
    expect(scene.buys()).toEqual({ "r5.large": 2, "m6a.large": 3 });
    expect(scene.scaleUp().priced[0].hourly).toBeCloseTo(3 * 0.0864);
  });

  test("buys from a group without a price only what no other takes, and calls its figure an estimate", () => {
    const scene = sceneOf(["m5.large", "m6a.large", "r5.xlarge", "r5.4xlarge"]).pending("web", 1, { cpu: "1" });
    scene.prices = pricesFrom({ onDemand: { "m5.large": 0.096 } });
    expect(scene.buys()).toEqual({ "m5.large": 1 });
    scene.pending("cache", 1, memory("3500m", 30));
    expect(scene.buys()).toEqual({ "m5.large": 1, "r5.xlarge": 1 });
    expect(said(scene)[1]).toMatch(/^Cheapest: 1 node of r5.xlarge, at an estimated \$/);
  });

  test("ranks sizes by the estimate when there are no prices", () => {
    const scene = sceneOf(["m5.large", "m5.4xlarge"]).pending("web", 1, { cpu: "1" });
    scene.prices = estimatedPrices;
    expect(said(scene)).toEqual([
      "Cheapest: 1 node of m5.large, at an estimated $0.096 an hour. Runner-up: 1 node of m5.4xlarge, at an estimated $0.768 an hour.",
    ]);
  });
});
