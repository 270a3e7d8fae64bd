import { unique } from "../../../common/collections.ts";
import type { NodeGroup } from "../../groups/decide/group.ts";

/** What prices are needed for. */
export interface Wanted {
  /** Instance types. */
  readonly onDemand: readonly string[];
  readonly spot: readonly string[];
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
  return { onDemand: typesOutside("spot"), spot: typesOutside("on-demand"), instances: blended.map(({ id }) => id) };
}
