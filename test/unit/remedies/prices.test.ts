import { rmSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, vi } from "vitest";
import { hourlyOf, priceFile } from "../scaling/prices/support.ts";
import { grant, permission, restart, scalingRemedy } from "./autoscaler.ts";

const costs = (world, price: number, market?: string) => () =>
  expect(hourlyOf(world, "m5.large", market)).toBeCloseTo(price);

/** Every other service has an endpoint. Should the call be made all the same, the proxy keeps it on this machine. */
function withoutPricingEndpoint(world) {
  world.services = world.services.filter((service) => service !== "Pricing");
  vi.stubEnv("AWS_ENDPOINT_URL", "");
  vi.stubEnv("HTTPS_PROXY", world.aws.endpoint);
  vi.stubEnv("NO_PROXY", "localhost");
  onTestFinished(() => void vi.unstubAllEnvs());
}

for (const [market, options, price] of [
  ["on-demand", {}, 0.1],
  ["spot", { onDemandPercent: 0 }, 0.035],
] as const) {
  scalingRemedy("PricesUnreadable", `allow the reading of ${market} prices`, (world) => {
    world.flags = ["--cost-metrics"];
    world.group("main", { zones: "a", ...options });
    world.stockRole();
    const follow = ({ named }) => grant(world, named);
    return { says: permission, follow, clears: "11m", works: costs(world, price, market) };
  });
}

scalingRemedy("PricesUnreadable", "name an endpoint for the Price List API", (world) => {
  world.flags = ["--cost-metrics"];
  world.group("main");
  withoutPricingEndpoint(world);
  return {
    says: /Add (\w+)=https:\/\/api\.pricing\.us-east-1\.amazonaws\.com to --aws-api-endpoints/,
    async follow({ named: [service] }) {
      world.services.push(service);
      await restart(world);
    },
    works: costs(world, 0.1),
  };
});

scalingRemedy("PricesUnreadable", "give the prices in a file", (world) => {
  world.flags = ["--cost-metrics"];
  world.group("main");
  withoutPricingEndpoint(world);
  return {
    says: /no price for (\S+): .* give the prices in (--prices)/,
    follow: ({ named: [type, flag] }) => restart(world, `${flag}=${priceFile(`onDemand: { ${type}: 0.2 }`)}`),
    works: costs(world, 0.2),
  };
});

for (const [why, start] of [
  ["that AWS does not list", "onDemand:\n  m55.large: 0.2\n"],
  ["in a file of another currency", "currency: EUR\nonDemand:\n  m55.large: 0.2\n"],
]) {
  scalingRemedy("PriceMissing", `add a type ${why}`, (world) => {
    const path = priceFile(start);
    world.flags = [`--prices=${path}`];
    world.group("main");
    if (!start.includes("EUR")) world.aws.prices.setOnDemand("m5.large", undefined);
    return {
      says: /Add (\S+) under onDemand in the file of --prices\. The nearest name there is m55\.large\./,
      follow: ({ named: [type] }) => writeFileSync(path, `${start}  ${type}: 0.3\n`),
      works: costs(world, 0.3),
    };
  });
}

scalingRemedy("PriceMissing", "add a zone", (world) => {
  const withZones = (zones: string) => `currency: EUR\nspot: { m5.large: { ${zones} } }`;
  const path = priceFile(withZones("us-east-1a: 0.02"));
  world.flags = [`--prices=${path}`];
  world.group("main", { zones: "a", onDemandPercent: 0 });
  return {
    says: /Add m5\.large under spot .* every zone of its groups/,
    follow: () => writeFileSync(path, withZones("us-west-2a: 0.02")),
    works: costs(world, 0.02, "spot"),
  };
});

scalingRemedy("PriceFileInvalid", "correct the line", async (world) => {
  const path = priceFile("onDemand: { m5.large: 0.2 }");
  world.flags = [`--prices=${path}`];
  world.group("main");
  await world.pass();
  writeFileSync(path, "onDemand:\n  m5.large: $0.31\n");
  return {
    says: /stays in use\. \S+:2: .* as in ([\d.]+)\.$/,
    follow: ({ named: [sum] }) => writeFileSync(path, `onDemand:\n  m5.large: ${sum}\n`),
    works: costs(world, 0.31),
  };
});

scalingRemedy("PriceFileInvalid", "put the file back", async (world) => {
  const path = priceFile("onDemand: { m5.large: 0.2 }");
  world.flags = [`--prices=${path}`];
  world.group("main");
  await world.pass();
  rmSync(path);
  return {
    says: /Cannot read (\S+): there is no such file.* put the file there/,
    follow: ({ named: [named] }) => writeFileSync(named, "onDemand: { m5.large: 0.4 }"),
    works: costs(world, 0.4),
  };
});
