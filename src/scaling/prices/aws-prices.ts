// What AWS is asked about prices. Each read gives an answer for every name that AWS has answered for, priced or not.
import { DescribeInstancesCommand, DescribeSpotPriceHistoryCommand } from "@aws-sdk/client-ec2";
import type { AwsClients } from "../../aws/clients.ts";
import { allPages } from "../../aws/paging.ts";
import { chunked, groupBy } from "../../common/collections.ts";
import type { Market } from "./decide/prices.ts";

export type Answers<T> = AsyncIterable<readonly [name: string, value: T | undefined]>;

export interface PriceApis {
  readonly aws: AwsClients;
  readonly region: string;
  readonly signal: AbortSignal;
}

/** The Price List API cannot be asked from here. */
export class NoPriceList extends Error {
  override readonly name = "NoPriceList";
  readonly remedy: string;

  constructor(evidence: string, remedy: string) {
    super(evidence);
    this.remedy = remedy;
  }
}

/** The IAM actions that only prices need. */
export const priceActions = { onDemand: "pricing:GetProducts", spot: "ec2:DescribeSpotPriceHistory" };

export const currencyIn = (region: string): string => (region.startsWith("cn-") ? "CNY" : "USD");

/** Three regions serve the prices of all commercial ones, and one serves China's. Other partitions have none. */
export function priceListRegionOf(region: string): string | undefined {
  if (region.startsWith("cn-")) return "cn-northwest-1";
  if (/^(us-gov|\w+-iso|eusc)/.test(region)) return undefined;
  if (region.startsWith("ap-")) return "ap-south-1";
  return /^(eu|me|af|il)-/.test(region) ? "eu-central-1" : "us-east-1";
}

/** @throws NoPriceList */
function apiRegionOf({ aws, region }: PriceApis): string {
  const usual = priceListRegionOf(region);
  const endpoint = aws.endpointOf("Pricing");
  if (endpoint)
    return endpoint.signingRegion ?? /\bapi\.pricing\.([a-z0-9-]+)\./.exec(endpoint.url)?.[1] ?? usual ?? region;
  if (!usual) throw new NoPriceList(`AWS has no Price List API for ${region}.`, "Give the prices in --prices.");
  if (!aws.endpointOf("EC2")) return usual;
  // Whoever keeps calls to EC2 off its public endpoint may not expect any to another region's.
  const url = `https://api.pricing.${usual}.amazonaws.com${usual.startsWith("cn-") ? ".cn" : ""}`;
  throw new NoPriceList(
    "EC2 has an endpoint of yours and the Price List API has none, so it is not called.",
    `Add Pricing=${url} to --aws-api-endpoints, or give the prices in --prices.`,
  );
}

/** One call at a time, since the API allows an account only a few a second. */
export async function* onDemandPrices(apis: PriceApis, types: readonly string[]): Answers<number> {
  const { aws, region, signal } = apis;
  const apiRegion = apiRegionOf(apis);
  const { openPriceList } = await import("./price-list.ts");
  const priceOf = openPriceList(aws, { region, currency: currencyIn(region), apiRegion, signal });
  for (const type of types) yield [type, await priceOf(type)];
}

/** From the present on, the history is the price now in force in each zone. */
export async function* spotPrices(
  { aws, signal: abortSignal }: PriceApis,
  types: readonly string[],
  now: number,
): Answers<Record<string, number>> {
  for (const Values of chunked(types, 100)) {
    // By a filter, because one unknown name in a list of types would fail the whole call.
    const Filters = [{ Name: "instance-type", Values }];
    const input = { Filters, ProductDescriptions: ["Linux/UNIX", "Linux/UNIX (Amazon VPC)"], StartTime: new Date(now) };
    const history = await allPages(
      (NextToken) => aws.ec2.send(new DescribeSpotPriceHistoryCommand({ ...input, NextToken }), { abortSignal }),
      (page) => [page.SpotPriceHistory, page.NextToken],
    );
    const oldestFirst = history
      .filter(({ SpotPrice }) => Number(SpotPrice) > 0)
      .sort((a, b) => Number(a.Timestamp) - Number(b.Timestamp));
    const byType = groupBy(oldestFirst, ({ InstanceType }) => String(InstanceType));
    for (const type of Values) {
      const zones = byType
        .get(type)
        ?.map(({ AvailabilityZone = "", SpotPrice }) => [AvailabilityZone, Number(SpotPrice)]);
      yield [type, zones && Object.fromEntries(zones)];
    }
  }
}

/** Auto Scaling does not say which members of a blended group are Spot. A new instance may not be listed yet. */
export async function* marketsOf({ aws, signal: abortSignal }: PriceApis, ids: readonly string[]): Answers<Market> {
  for (const Values of chunked(ids, 200)) {
    const Filters = [{ Name: "instance-id", Values }];
    const reservations = await allPages(
      (NextToken) => aws.ec2.send(new DescribeInstancesCommand({ Filters, NextToken }), { abortSignal }),
      (page) => [page.Reservations, page.NextToken],
    );
    for (const { InstanceId = "", InstanceLifecycle } of reservations.flatMap(({ Instances = [] }) => Instances)) {
      yield [InstanceId, InstanceLifecycle === "spot" ? "spot" : "on-demand"];
    }
  }
}
