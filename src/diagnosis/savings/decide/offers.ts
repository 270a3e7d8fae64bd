// The instance types and markets that each step of the ladder adds to a kind of node.
import { capacityTypeLabel } from "../../../api/karpenter.ts";
import { groupBy, isDefined, unique } from "../../../common/collections.ts";
import type { InstanceType } from "../../../scaling/groups/index.ts";
import type { Market, Prices } from "../../../scaling/prices/decide/prices.ts";
import { namesIn, series, seriesOf, typeNamed } from "./instance-types.ts";
import { archLabel, withoutGroupName } from "./inventory.ts";
import { labelsOfOffer, type NodeKind, type Offer } from "./node-kind.ts";

export type OfferStep = "consolidate" | "types" | "spot" | "arm";
export const offerSteps: readonly OfferStep[] = ["consolidate", "types", "spot", "arm"];

const admits = (offer: Offer, besides: readonly string[]): boolean =>
  offer.kind.admits?.(labelsOfOffer(offer), besides) ?? true;

/** Accelerators and Windows need images and drivers of their own. */
const isPlain = ({ samples, labels }: NodeKind): boolean =>
  labels["kubernetes.io/os"] !== "windows" && samples.every(({ type }) => Object.keys(type.devices).length === 0);

/** The series in use, the first further one of the architecture that is allowed, and the types that are named. */
function typesOf(kind: NodeKind, architecture: string, named: readonly string[]): InstanceType[] {
  const inUse = kind.samples.map(({ type }) => type).filter((type) => type.architecture === architecture);
  if (!isPlain(kind)) return inUse;
  const usable = (names: readonly string[]): InstanceType[] =>
    names
      .map(typeNamed)
      .filter(isDefined)
      .filter((type) => type.architecture === architecture)
      .filter((type) => admits({ kind, type, market: "on-demand" }, [capacityTypeLabel, archLabel]));
  const further = series.map((each) => usable(namesIn(each))).find((types) => types.length > 0) ?? [];
  const ownSeries = unique(inUse.map(({ name }) => seriesOf(name))).filter(isDefined);
  const all = [
    ...inUse,
    ...usable(ownSeries.slice(0, 1).flatMap(namesIn)),
    ...further,
    ...usable([...named, ...(kind.namedTypes ?? [])]),
  ];
  return [...groupBy(all, ({ name }) => name).values()].flatMap((same) => same.slice(0, 1));
}

/**
 * What the step would let the kind's pods run on, whether or not it has a price.
 * @param named further instance types to try, such as those of the price file
 */
export function offersFor(step: OfferStep, own: NodeKind, named: readonly string[]): Offer[] {
  const isPool = own.origin.kind === "NodePool";
  const kind = isPool ? own : { ...own, labels: withoutGroupName(own.labels) };
  const { architectures } = own;
  const across = (markets: readonly Market[], among: readonly string[]): Offer[] =>
    among
      .flatMap((architecture) => typesOf(kind, architecture, named))
      .flatMap((type) => markets.map((market) => ({ kind, type, market })));
  switch (step) {
    case "consolidate":
      return own.admits ? across(own.markets, architectures) : [];
    case "types":
      return own.admits ? [] : across(own.markets, architectures);
    case "spot":
      return own.markets.includes("spot") ? [] : across(["spot"], architectures);
    case "arm":
      return architectures.includes("arm64") ? [] : across(unique<Market>([...own.markets, "spot"]), ["arm64"]);
  }
}

/** Those that have a price. Of several with the same size and market, only the cheapest. */
export function worthTrying(offers: readonly Offer[], prices: Prices): Offer[] {
  const hourly = (offer: Offer): number => prices.hourly(offer) ?? Number.POSITIVE_INFINITY;
  const sizeOf = ({ type, market }: Offer): string => [type.cpus, type.memoryMiB, type.architecture, market].join();
  const priced = offers.filter((offer) => Number.isFinite(hourly(offer))).sort((a, b) => hourly(a) - hourly(b));
  return [...groupBy(priced, sizeOf).values()].flatMap((same) => same.slice(0, 1));
}
