import { Counter } from "../../../common/counter.ts";
import type { InstanceType } from "../../groups/decide/group.ts";

export type Market = "on-demand" | "spot";

/** As much of an instance type as a price or an estimate needs. */
export type SizedType = Pick<InstanceType, "name" | "cpus" | "memoryMiB" | "devices">;

/** An instance that is paid for, or would be. */
export interface Purchase {
  readonly type: SizedType;
  /** Undefined for a member of a blended group whose market could not be read. It has no price. */
  readonly market: Market | undefined;
  /** Without a zone, Spot counts at its dearest zone. */
  readonly zone?: string | undefined;
  /** 1 unless given. A launch from a blended group is a fraction in each market. */
  readonly count?: number;
}

export interface PriceSource {
  /** `stored` is the last good reading of AWS's prices. */
  readonly kind: "file" | "aws" | "stored" | "estimate";
  /** When the file was changed, or AWS was read. */
  readonly at: number | undefined;
}

export interface Bill {
  /** For an hour, with the commitments, used or not, and without the unpriced instances. */
  readonly hourly: number;
  /** How many instances have no price. Two bills may be compared only if these are the same instances. */
  readonly unpriced: number;
}

export interface Prices {
  readonly currency: string;
  /** In the order in which they are asked. */
  readonly sources: readonly PriceSource[];
  /** The figures rank sizes, and are not money. */
  readonly isEstimate: boolean;
  /** Whether `bill` may differ from the sum of `hourly`. */
  readonly hasCommitments: boolean;
  /** Of one instance, after discounts and before commitments. Undefined when unknown, and never zero. */
  hourly(purchase: Purchase): number | undefined;
  /**
   * Give it every instance of the cluster, since commitments are shared among them.
   * @param isSumSpent the committed sum goes to others, and covers none of these
   */
  bill(purchases: Iterable<Purchase>, isSumSpent?: boolean): Bill;
  /** AWS lists Spot prices for the type, but none in this zone, so it will not launch it there. */
  isUnsold(purchase: Purchase): boolean;
  /** What EC2 has said of a member of a blended group. */
  marketOf(instanceId: string): Market | undefined;
}

/** One price for all zones, or one for each. */
export type SpotPrice = number | Readonly<Record<string, number>>;

export interface ListPrices {
  readonly onDemand?: Readonly<Record<string, number>>;
  readonly spot?: Readonly<Record<string, SpotPrice>>;
}

/** Shares between 0 and 1. A family's discount is for On-Demand instances, in place of the market's. */
export interface Discounts {
  readonly onDemand?: number;
  readonly spot?: number;
  readonly families?: Readonly<Record<string, number>>;
}

/** Reserved Instances, paid for whether they run or not: at `price` each, or else at the On-Demand price. */
export interface Reservation {
  readonly count: number;
  readonly price?: number;
}

/** A Savings Plan. The sum is paid in any case, and buys On-Demand hours at the discount. */
export interface Commitment {
  readonly hourly: number;
  readonly discount?: number;
}

export interface PriceTable extends ListPrices {
  readonly currency?: string;
  readonly discounts?: Discounts;
  readonly reserved?: Readonly<Record<string, Reservation>>;
  readonly committed?: Commitment;
}

export const defaultCurrency = "USD";

/** `m5` of `m5.large`. */
export const familyOf = (type: string): string => type.split(".")[0] ?? type;

const own = <T>(record: Readonly<Record<string, T>> | undefined, key: string): T | undefined =>
  record && Object.hasOwn(record, key) ? record[key] : undefined;

function spotIn(price: SpotPrice | undefined, zone: string | undefined): number | undefined {
  if (typeof price !== "object") return price;
  return zone === undefined ? Math.max(0, ...Object.values(price)) : own(price, zone);
}

function hourlyIn(table: PriceTable, type: string, { market, zone }: Omit<Purchase, "type">): number | undefined {
  if (market === undefined) return undefined;
  const { onDemand = 0, spot = 0, families } = table.discounts ?? {};
  const listed = market === "spot" ? spotIn(own(table.spot, type), zone) : own(table.onDemand, type);
  const discount = market === "spot" ? spot : (own(families, familyOf(type)) ?? onDemand);
  return (listed ?? 0) * (1 - discount) || undefined;
}

/** AWS applies reservations first, and a Savings Plan to the On-Demand use that is left. */
function billIn(table: PriceTable, purchases: Iterable<Purchase>, isSumSpent = false): Bill {
  const reservedUse = new Counter<string>();
  const sums = { "on-demand": 0, spot: 0, reserved: 0, unpriced: 0 };
  const charge = (type: string, purchase: Omit<Purchase, "type">, count: number): void => {
    const hourly = hourlyIn(table, type, purchase);
    if (hourly === undefined || purchase.market === undefined) sums.unpriced += count;
    else sums[purchase.market] += hourly * count;
  };
  for (const purchase of purchases) {
    const { type, market, count = 1 } = purchase;
    if (market === "on-demand" && own(table.reserved, type.name)) reservedUse.add(type.name, count);
    else charge(type.name, purchase, count);
  }
  for (const [type, { count, price }] of Object.entries(table.reserved ?? {})) {
    const used = reservedUse.get(type);
    const each = price ?? hourlyIn(table, type, { market: "on-demand" });
    if (each === undefined) sums.unpriced += Math.min(used, count);
    else sums.reserved += each * count;
    charge(type, { market: "on-demand" }, Math.max(0, used - count));
  }
  const { hourly: committed = 0, discount = 0 } = table.committed ?? {};
  const uncovered = Math.max(0, sums["on-demand"] - (isSumSpent ? 0 : committed / (1 - discount)));
  return { hourly: sums.reserved + committed + uncovered + sums.spot, unpriced: sums.unpriced };
}

interface Readings {
  readonly sources?: readonly PriceSource[];
  /** By instance ID. */
  readonly markets?: ReadonlyMap<string, Market>;
  /** Only AWS's own list tells where a type is not sold. */
  readonly spotOfAws?: ListPrices["spot"];
}

export function pricesFrom(
  table: PriceTable,
  { sources = [{ kind: "file", at: undefined }], markets, spotOfAws }: Readings = {},
): Prices {
  return {
    currency: table.currency ?? defaultCurrency,
    sources,
    isEstimate: false,
    hasCommitments: table.committed !== undefined || Object.keys(table.reserved ?? {}).length > 0,
    hourly: (purchase) => hourlyIn(table, purchase.type.name, purchase),
    bill: (purchases, isSumSpent) => billIn(table, purchases, isSumSpent),
    isUnsold: ({ type, market, zone }) =>
      market === "spot" &&
      own(spotOfAws, type.name) !== undefined &&
      spotIn(own(table.spot, type.name), zone) === undefined,
    marketOf: (id) => markets?.get(id),
  };
}

/** In the proportions of the general-purpose families, where a vCPU costs about as much as 8 GiB. */
function estimateOf({ type }: Purchase): number | undefined {
  const accelerators = Object.values(type.devices).reduce((sum, count) => sum + count, 0);
  return 0.032 * type.cpus + (0.004 * type.memoryMiB) / 1024 + 0.8 * accelerators || undefined;
}

/** For when no price is known. It is the same in every family, market and zone. */
export const estimatedPrices: Prices = {
  currency: defaultCurrency,
  sources: [{ kind: "estimate", at: undefined }],
  isEstimate: true,
  hasCommitments: false,
  hourly: estimateOf,
  bill: (purchases) => {
    const sums = { hourly: 0, unpriced: 0 };
    for (const purchase of purchases) {
      const [each, count] = [estimateOf(purchase), purchase.count ?? 1];
      if (each === undefined) sums.unpriced += count;
      else sums.hourly += each * count;
    }
    return sums;
  },
  isUnsold: () => false,
  marketOf: () => undefined,
};
