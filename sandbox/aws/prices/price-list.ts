import * as sdk from "@aws-sdk/client-pricing";
import type { InstanceType } from "../ec2/instance-types.ts";
import { refuse } from "../wire/errors.ts";
import type { Handlers, Service } from "../wire/service.ts";
import type { PriceCatalog } from "./catalog.ts";

export const pricingService: Service = {
  name: "pricing",
  protocol: "json-1.1",
  version: "AWSPriceListService",
  sdk,
  invalidCode: "InvalidNextTokenException",
};

interface Product {
  readonly attributes: Readonly<Record<string, string>>;
  readonly price: number;
}

const usual = {
  servicecode: "AmazonEC2",
  operatingSystem: "Linux",
  tenancy: "Shared",
  preInstalledSw: "NA",
  capacitystatus: "Used",
  marketoption: "OnDemand",
};

/** AWS lists a type many times over. A caller that filters too little gets one of these first. */
const variants: readonly (readonly [attributes: Record<string, string>, factor: number])[] = [
  [{ regionCode: "sa-east-1" }, 1.6],
  [{ operatingSystem: "Windows" }, 1.9],
  [{ preInstalledSw: "SQL Web" }, 1.7],
  [{ capacitystatus: "AllocatedCapacityReservation" }, 0],
  [{ marketoption: "CapacityBlock" }, 0],
  [{ tenancy: "Host" }, 0],
  [{ tenancy: "Dedicated" }, 1.1],
];

function productsOf(type: InstanceType, price: number, regionCode: string): Product[] {
  const attributes = { ...usual, regionCode, instanceType: type.name, vcpu: String(type.cpus) };
  const isMetal = type.name.includes(".metal");
  return [
    ...variants
      .filter(([{ regionCode: other, tenancy }]) => other !== regionCode && !(isMetal && tenancy === "Dedicated"))
      .map(([differing, factor]) => ({ attributes: { ...attributes, ...differing }, price: price * factor })),
    { attributes: isMetal ? { ...attributes, tenancy: "Dedicated" } : attributes, price },
  ];
}

function passes({ attributes }: Product, { Type, Field = "", Value = "" }: sdk.Filter): boolean {
  const found = Object.entries(attributes).find(([name]) => name.toLowerCase() === Field.toLowerCase())?.[1];
  if (Type === "TERM_MATCH") return found?.toLowerCase() === Value.toLowerCase();
  if (Type === "EQUALS") return found === Value;
  return refuse("InvalidParameterException", `The filter type ${Type} is not simulated`);
}

function documentOf({ attributes, price }: Product, currency: string): string {
  const sku = Buffer.from(Object.values(attributes).join()).toString("hex").slice(-16).toUpperCase();
  const term = (code: string, amount: number): object => {
    const dimension = {
      unit: "Hrs",
      beginRange: "0",
      endRange: "Inf",
      pricePerUnit: { [currency]: amount.toFixed(10) },
    };
    return {
      [`${sku}.${code}`]: { sku, offerTermCode: code, priceDimensions: { [`${sku}.${code}.RATE`]: dimension } },
    };
  };
  return JSON.stringify({
    product: { productFamily: "Compute Instance", attributes, sku },
    serviceCode: "AmazonEC2",
    terms: { Reserved: term("ONEYEAR", price * 0.6), OnDemand: term("HOURLY", price) },
  });
}

export function pricingOperations(catalog: PriceCatalog, region: string): Handlers<sdk.Pricing> {
  return {
    GetProducts({ ServiceCode, Filters = [], MaxResults = 100, NextToken }, request) {
      if (ServiceCode !== "AmazonEC2") refuse("NotFoundException", "Only AmazonEC2 is simulated");
      if (MaxResults < 1 || MaxResults > 100) refuse("InvalidParameterException", "MaxResults is from 1 to 100");
      const found = catalog.types
        .flatMap((type) => {
          const price = catalog.onDemand(type);
          return price === undefined ? [] : productsOf(type, price, region);
        })
        .filter((product) => Filters.every((filter) => passes(product, filter)));
      const { items, next } = request.page(found, { token: NextToken, size: MaxResults });
      const PriceList = items.map((product) => documentOf(product, region.startsWith("cn-") ? "CNY" : "USD"));
      return { FormatVersion: "aws_v1", PriceList, NextToken: next };
    },
  };
}
