import { unique } from "../../../common/collections.ts";
import type { NodeGroup } from "../../groups/decide/group.ts";
import type { PriceTable, SpotPrice } from "./prices.ts";

/** What prices are needed for. */
export interface Wanted {
  /** Instance types. */
  readonly onDemand: readonly string[];
  readonly spot: readonly string[];
  /** Where Spot is bought. Without them, a price in any zone will do. */
  readonly zones?: readonly string[];
  /** The IDs of instances whose market only EC2 knows. */
  readonly instances: readonly string[];
}

/** The types that the groups launch, and those that they still run, each in its group's markets. */
export function wantedBy(groups: readonly NodeGroup[]): Wanted {
  const typesOutside = (market: NodeGroup["market"]): string[] =>
    unique(
      groups
        .filter((group) => group.market !== market)
        .flatMap(({ offerings, instances }) => [
          ...offerings.map(({ type }) => type.name),
          ...instances.flatMap(({ type }) => type ?? []),
        ]),
    );
  const blended = groups.filter(({ market }) => market === "mixed").flatMap(({ instances }) => instances);
  return {
    onDemand: typesOutside("spot"),
    spot: typesOutside("on-demand"),
    zones: unique(groups.filter(({ market }) => market !== "on-demand").flatMap(({ zones }) => zones)),
    instances: blended.map(({ id }) => id),
  };
}

/** What the price file does not answer, with the types that it reserves at their On-Demand price. */
export function leftBy({ onDemand = {}, spot = {}, reserved = {} }: PriceTable, wanted: Wanted): Wanted {
  const reservedAtList = Object.keys(reserved).filter((type) => reserved[type]?.price === undefined);
  const isWhole = (price: SpotPrice | undefined): boolean =>
    typeof price === "object" ? (wanted.zones ?? []).every((zone) => Object.hasOwn(price, zone)) : price !== undefined;
  return {
    ...wanted,
    onDemand: unique([...wanted.onDemand, ...reservedAtList]).filter((type) => !Object.hasOwn(onDemand, type)),
    spot: wanted.spot.filter((type) => !isWhole(spot[type])),
  };
}

/** The file's Spot prices over AWS's, zone by zone. */
export function mergeSpot(
  ofAws: Readonly<Record<string, Readonly<Record<string, number>>>> = {},
  ofFile: Readonly<Record<string, SpotPrice>> = {},
): Record<string, SpotPrice> {
  const merged = Object.entries(ofFile).map(([type, price]): [string, SpotPrice] => [
    type,
    typeof price === "object" ? { ...ofAws[type], ...price } : price,
  ]);
  return { ...ofAws, ...Object.fromEntries(merged) };
}
