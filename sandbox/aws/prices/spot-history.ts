import type { EC2, SpotPrice } from "@aws-sdk/client-ec2";
import { applyFilters } from "../ec2/filters.ts";
import { refuse } from "../wire/errors.ts";
import type { Handlers } from "../wire/service.ts";
import type { PriceCatalog, SpotChange } from "./catalog.ts";

const products = [
  ["Windows", 2.6],
  ["Linux/UNIX", 1],
] as const;

/** The changes in the range, and the last one before it, which was in force when it began. */
function changesIn(history: readonly SpotChange[], from: number, to: number): SpotChange[] {
  const inForce = history.findLastIndex(({ at }) => at <= from);
  return history.slice(Math.max(0, inForce)).filter(({ at }) => at <= to);
}

export function spotHistoryOperations(catalog: PriceCatalog): Handlers<EC2> {
  return {
    DescribeSpotPriceHistory(input, request) {
      const { InstanceTypes: names = [], ProductDescriptions: described = [], AvailabilityZone: only } = input;
      const unknown = names.find((name) => !catalog.types.some((type) => type.name === name));
      if (unknown) refuse("InvalidParameterValue", `Invalid value '${unknown}' for InstanceType`);
      const pools = catalog.types
        .filter(({ name }) => names.length === 0 || names.some((one) => one === name))
        .flatMap((type) => catalog.zones.filter((zone) => (only ?? zone) === zone).map((zone) => ({ type, zone })))
        .flatMap((pool) => products.map(([product, factor]) => ({ ...pool, product, factor })))
        .filter(({ product }) => described.length === 0 || described.includes(product));
      const [from, to] = [input.StartTime?.getTime() ?? 0, input.EndTime?.getTime() ?? Number.POSITIVE_INFINITY];
      const found = applyFilters(pools, input.Filters, {
        "instance-type": ({ type }) => type.name,
        "availability-zone": ({ zone }) => zone,
        "product-description": ({ product }) => product,
      }).flatMap(({ type, zone, product, factor }) =>
        changesIn(catalog.spotHistory(type, zone), from, to).map(({ at, price }): SpotPrice => {
          const SpotPrice = (price * factor).toFixed(6);
          const entry = { AvailabilityZone: zone, ProductDescription: product, SpotPrice, Timestamp: new Date(at) };
          // The SDK's type lists the names known when it was built, and tests release new ones.
          return Object.assign<SpotPrice, object>(entry, { InstanceType: type.name });
        }),
      );
      const newestFirst = found.sort((a, b) => Number(b.Timestamp) - Number(a.Timestamp));
      const { items, next } = request.page(newestFirst, { token: input.NextToken, size: input.MaxResults ?? 1000 });
      // This operation ends with an empty token, where the others leave it out.
      return { SpotPriceHistory: items, NextToken: next ?? "" };
    },
  };
}
