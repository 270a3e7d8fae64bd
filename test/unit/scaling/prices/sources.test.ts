// The whole autoscaler, and where its prices come from.
import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { checkPermissions } from "../../../../src/diagnosis/doctor/checks/permissions.ts";
import { createScalingDeps } from "../../../../src/scaling/deps.ts";
import { planScaling } from "../../../../src/scaling/plan.ts";
import { priceListRegionOf } from "../../../../src/scaling/prices/aws-prices.ts";
import { describeSources } from "../../../../src/scaling/prices/decide/money.ts";
import { eventually } from "../../../support/eventually.ts";
import { stockPolicy } from "../../../support/groups.ts";
import { rig } from "../up/rig.ts";
import { hourlyOf, priceFile, pricesOf, sized } from "./support.ts";

const priceCalls = (world) =>
  world.aws.calls.map(({ operation }) => operation).filter((name) => /^(GetProducts|DescribeSpotPrice)/.test(name));
const warnings = (world) => [
  ...new Set(world.events.filter(({ type }) => type === "Warning").map(({ reason }) => reason)),
];
const storedPrices = (world) =>
  world.cluster.all("ConfigMap").find(({ metadata }) => /^ballast-prices/.test(metadata.name));

async function gauge(world, name: string) {
  const { values } = await world.process.context.metrics.getSingleMetric(`ballast_${name}`).get();
  return Object.fromEntries(
    values.map(({ labels, value }) => [Object.values(labels).join(" "), Number(value.toFixed(4))]),
  );
}

async function twoMarkets(...flags: string[]) {
  const world = await rig(...flags);
  world.group("main", { zones: "a", min: 2 });
  world.group("spot", { zones: "b", min: 1, types: ["m5.large", "m5a.large"], onDemandPercent: 0 });
  return world;
}

test("AWS is not asked until something uses prices", async () => {
  const world = await twoMarkets();
  await world.run("2m");
  expect([priceCalls(world), storedPrices(world), await gauge(world, "cost_bill_per_hour")]).toEqual([
    [],
    undefined,
    {},
  ]);
  world.aws.autoScaling.group("main").tags["ballast/consolidate"] = "gentle";
  await world.run("3m");
  expect(hourlyOf(world, "m5.large")).toBe(0.1);
});

test("Spot is read hourly and On-Demand twice a day, for the types on offer", async () => {
  const world = await twoMarkets("--cost-metrics");
  await world.run("20s");
  expect(priceCalls(world).sort()).toEqual(["DescribeSpotPriceHistory", "GetProducts"]);
  expect(["a", "b"].map((zone) => hourlyOf(world, "m5.large", "spot", `us-west-2${zone}`))).toEqual([0.035, 0.036]);
  const logged = world.logs.lines.length;
  world.aws.prices.setOnDemand("m5.large", 0.09);
  world.aws.prices.setSpot("m5.large", 0.05);
  await world.run("2h", 1_800_000);
  expect([hourlyOf(world, "m5.large"), hourlyOf(world, "m5.large", "spot")]).toEqual([0.1, 0.05]);
  expect(priceCalls(world)).toHaveLength(4);
  await world.run("10h", 18_000_000);
  expect(hourlyOf(world, "m5.large")).toBe(0.09);
  expect(world.logs.lines.slice(logged).filter(({ level }) => level !== "debug")).toEqual([]);
});

test("pages that are empty are followed, and bare metal has its price", async () => {
  const world = await rig("--cost-metrics");
  world.aws.autoScaling.launchCatalog.addType({ name: "m5.metal" });
  world.group("main", { types: ["m5.large", "m5.metal"], onDemandPercent: 50 });
  world.aws.faults.inject({ operation: /GetProducts|DescribeSpotPriceHistory/, effect: "empty-page" });
  await world.run("20s");
  expect([hourlyOf(world, "m5.metal"), hourlyOf(world, "m5.metal", "spot")]).toEqual([0.1, 0.035]);
  expect(priceCalls(world)).toHaveLength(6);
});

test("the file wins, AWS fills its gaps, and its discount applies to both", async () => {
  const world = await rig(`--prices=${priceFile("onDemand: { m5.large: 0.5 }\ndiscounts: { onDemand: 50% }")}`);
  world.group("main", { types: ["m5.large", "m5.xlarge"] });
  await world.run("20s");
  expect([hourlyOf(world, "m5.large"), hourlyOf(world, "m5.xlarge")]).toEqual([0.25, 0.1]);
  expect(priceCalls(world)).toEqual(["GetProducts"]);
  expect(describeSources(pricesOf(world))).toMatch(/^the price file of [\d-]+, then AWS's prices of 2030-01-01$/);
});

test("a zone that the file leaves out keeps AWS's Spot price", async () => {
  const world = await twoMarkets(`--prices=${priceFile("spot: { m5.large: { us-west-2a: 0.01 } }")}`);
  await world.run("20s");
  expect(["a", "b"].map((zone) => hourlyOf(world, "m5.large", "spot", `us-west-2${zone}`))).toEqual([0.01, 0.036]);
});

test("a zone that the file leaves out is not taken as unsold while AWS cannot be asked", async () => {
  const world = await twoMarkets(`--prices=${priceFile("spot: { m5.large: { us-west-2a: 0.01 } }")}`);
  const isUnsold = (zone) => pricesOf(world).isUnsold({ type: sized("m5.large"), market: "spot", zone });
  world.stockRole();
  await world.run("20s");
  expect(["us-west-2b", "us-west-2z"].map(isUnsold)).toEqual([false, false]);
  world.stockRole({ plus: ["ec2:DescribeSpotPriceHistory"] });
  await world.run("12m");
  expect(["us-west-2b", "us-west-2z"].map(isUnsold)).toEqual([false, true]);
});

test("AWS's prices are never mixed with those in another currency", async () => {
  const path = priceFile("onDemand: { m5.large: 0.5 }");
  const world = await twoMarkets(`--prices=${path}`);
  await world.run("20s");
  expect(hourlyOf(world, "m5.large", "spot")).toBe(0.035);
  writeFileSync(path, "onDemand: { m5.large: 0.5 }\ncurrency: EUR");
  await world.run("20s");
  expect(hourlyOf(world, "m5.large", "spot")).toBeUndefined();
  expect(await gauge(world, "cost_bill_per_hour")).toEqual({ EUR: 1 });
  expect(await gauge(world, "cost_unpriced_nodes")).toEqual({ main: 0, spot: 1 });
});

test("a broken edit keeps the last good file, even through a restart, and a bad first file is refused", async () => {
  const path = priceFile("onDemand: { m5.large: 0.5 }");
  const world = await rig(`--prices=${path}`);
  world.group("main");
  await world.pass();
  writeFileSync(path, "onDemand: { m5.large: free }");
  await world.pass();
  expect([hourlyOf(world, "m5.large"), warnings(world)]).toEqual([0.5, ["PriceFileInvalid"]]);
  await world.stop();
  await world.pass();
  expect(hourlyOf(world, "m5.large")).toBe(0.5);
  await world.stop();
  world.flags = [`--prices=${priceFile("onDemand: { m5.large: free }")}`];
  await expect(world.pass()).rejects.toThrow(/prices\.yaml:1: m5.large in onDemand is "free"/);
});

test("the last good reading outlives a restart and an outage, but serves no other region", async () => {
  const world = await twoMarkets("--cost-metrics");
  await world.run("20s");
  await world.stop();
  world.aws.faults.inject({
    operation: /GetProducts|DescribeSpotPriceHistory/,
    effect: { error: "ServiceUnavailable", status: 503 },
  });
  await world.run("20s");
  expect([hourlyOf(world, "m5.large"), warnings(world)]).toEqual([0.1, []]);
  expect(describeSources(pricesOf(world))).toBe("the last good reading of AWS's prices of 2030-01-01");
  await world.run("3h", 3_600_000);
  expect(world.said("PricesUnreadable")[0]).toMatch(/^AWS's Spot prices .* the reading of 2030-01-01 stays in use/);

  await world.stop();
  const stored = storedPrices(world);
  world.cluster.put({
    ...stored,
    data: { ...stored.data, value: stored.data.value.replace('"us-west-2"', '"eu-west-1"') },
  });
  await world.run("20s");
  expect(pricesOf(world).isEstimate).toBe(true);
});

test("scaling does not wait for an API that never answers", async () => {
  const world = await rig("--expander=price");
  world.group("main", { zones: "a" });
  let release: () => void;
  const before = () => new Promise<void>((resolve) => (release = resolve));
  world.aws.faults.inject({ operation: "GetProducts", effect: { before } });
  world.awaitsPrices = false;
  await world.pass();
  await eventually(() => expect(release).toBeDefined());
  world.deploy("web");
  await world.run("60s");
  expect([world.running("web"), pricesOf(world).isEstimate]).toEqual([1, true]);
  release();
  await world.process.autoscaler.prices.settled();
  expect(hourlyOf(world, "m5.large")).toBe(0.1);
});

test("the metrics have the bill by group and market, and the bound below it", async () => {
  const world = await twoMarkets(`--prices=${priceFile("committed: 1")}`, "--scale-down-enabled=false");
  world.group("blend", { zones: "a", min: 2, type: "m5.xlarge", onDemandPercent: 50 });
  world.deploy("web", 2, { cpu: "965m" });
  await world.run("60s");
  expect(await gauge(world, "cost_group_per_hour")).toEqual({
    "main on-demand USD": 0.2,
    "spot spot USD": 0.036,
    "blend on-demand USD": 0.2,
    "blend spot USD": 0.07,
  });
  expect(await gauge(world, "cost_bill_per_hour")).toEqual({ USD: 1.106 });
  // The pods fill one large node, and the cheapest is a Spot m5a.large.
  expect((await gauge(world, "cost_bound_per_hour")).USD).toBeCloseTo(0.0324, 3);
  expect((await gauge(world, "prices_timestamp_seconds")).aws).toBe(Date.UTC(2030, 0, 1) / 1000);
  const { metrics } = world.process.context;
  await world.stop();
  expect((await metrics.getSingleMetric("ballast_cost_bill_per_hour").get()).values).toEqual([]);
});

test("a dry run shows the cost and stores nothing, and does not warn when it may not read prices", async () => {
  const world = await twoMarkets("--dry-run");
  await world.run("20s");
  expect([await gauge(world, "cost_bill_per_hour"), storedPrices(world)]).toEqual([{ USD: 0.236 }, undefined]);
  await world.stop();
  world.stockRole();
  await world.run("20s");
  expect([await gauge(world, "cost_bill_per_hour"), warnings(world)]).toEqual([{}, []]);
  expect(await gauge(world, "cost_unpriced_nodes")).toEqual({ main: 2, spot: 1 });
});

test("a one-shot plan waits for prices", async () => {
  const world = await twoMarkets("--expander=price");
  const { context } = await world.connect();
  const deps = createScalingDeps(context, { name: "theirs", text: "onDemand: { m5.large: 0.5 }" });
  context.watches.start();
  const { input } = await planScaling(deps);
  expect(input.prices.sources.map(({ kind }) => kind)).toEqual(["file", "aws"]);
});

test("doctor asks for the actions of the prices that are needed, and for no others", async () => {
  async function asked(...flags: string[]) {
    const world = await rig(...flags);
    world.group("main");
    await world.pass();
    const { autoscaler, context } = world.process;
    const found = { ...(await planScaling(autoscaler)), autoscaler };
    const controllerRole = world.aws.iam.addRole({ name: "scaler", policy: stockPolicy() }).arn;
    const absent = async () => ({ state: "absent" });
    const session = { aws: async () => context.aws, installationOf() {}, balancing: absent, scaling: async () => ({}) };
    const checks = checkPermissions({ session, options: { controllerRole }, scaling: async () => found });
    const commands = [];
    for await (const finding of checks) commands.push(...finding.commands);
    return JSON.stringify(commands).match(/pricing:\w+|ec2:\w+PriceHistory/g);
  }
  expect([await asked(), await asked("--expander=price")]).toEqual([null, ["pricing:GetProducts"]]);
});

test("each partition has its own endpoint for the price list, or none", () => {
  const regions = ["ca-west-1", "eu-west-3", "ap-east-1", "cn-north-1", "us-gov-west-1", "eu-isoe-west-1"];
  const served = ["us-east-1", "eu-central-1", "ap-south-1", "cn-northwest-1", undefined, undefined];
  expect(regions.map(priceListRegionOf)).toEqual(served);
});
