// On-Demand prices, from the Price List API. Only those who use prices load this file, and the SDK with it.
import { GetProductsCommand, PricingClient } from "@aws-sdk/client-pricing";
import { z } from "zod";
import type { AwsClients } from "../../aws/clients.ts";
import { allPages } from "../../aws/paging.ts";
import { parseJson } from "../../common/json.ts";

const dimension = z.object({ unit: z.string(), pricePerUnit: z.record(z.string(), z.string()) });
const product = z.object({
  product: z.object({ attributes: z.object({ instanceType: z.string(), tenancy: z.string() }) }),
  terms: z.object({ OnDemand: z.record(z.string(), z.object({ priceDimensions: z.record(z.string(), dimension) })) }),
});

/** Some bare-metal types are listed only as Dedicated. Hosts and reservations are listed at zero. */
function priceIn(priceList: readonly string[], type: string, currency: string): number | undefined {
  const products = priceList.flatMap((text) => product.safeParse(parseJson(text)).data ?? []);
  const priceAs = (wanted: string): number | undefined =>
    products
      .filter(({ product: { attributes } }) => attributes.instanceType === type && attributes.tenancy === wanted)
      .flatMap(({ terms }) => Object.values(terms.OnDemand))
      .flatMap(({ priceDimensions }) => Object.values(priceDimensions))
      .filter(({ unit }) => /^(hrs?|hours?)$/i.test(unit))
      .map(({ pricePerUnit }) => Number(pricePerUnit[currency]))
      .find((price) => price > 0);
  return priceAs("Shared") ?? (type.includes(".metal") ? priceAs("Dedicated") : undefined);
}

interface PriceListOptions {
  /** The cluster's. */
  readonly region: string;
  readonly currency: string;
  /** Where the API is served. */
  readonly apiRegion: string;
  readonly signal: AbortSignal;
}

/** Gives a function from a type to its price for Linux, or to undefined when the region does not sell it. */
export function openPriceList(
  aws: AwsClients,
  { region, currency, apiRegion, signal }: PriceListOptions,
): (type: string) => Promise<number | undefined> {
  const names = { id: "Pricing", iamPrefix: "pricing" };
  const client = aws.make(names, (config) => new PricingClient({ ...config, region: apiRegion }));
  const usual = { operatingSystem: "Linux", preInstalledSw: "NA", capacitystatus: "Used", marketoption: "OnDemand" };
  return async (type) => {
    const Filters = Object.entries({ ...usual, regionCode: region, instanceType: type }).map(([Field, Value]) => ({
      Type: "TERM_MATCH" as const,
      Field,
      Value,
    }));
    const input = { ServiceCode: "AmazonEC2", FormatVersion: "aws_v1", Filters };
    const priceList = await allPages(
      (NextToken) => client.send(new GetProductsCommand({ ...input, NextToken }), { abortSignal: signal }),
      ({ PriceList, NextToken }) => [Array.isArray(PriceList) ? PriceList.map(String) : [], NextToken],
    );
    return priceIn(priceList, type, currency);
  };
}
