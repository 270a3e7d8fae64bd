import type { NodeInfo } from "../../fit/index.ts";
import type { Census, GroupCensus } from "../../launches/decide/readiness.ts";
import type { Supply } from "./available-nodes.ts";
import { Offer } from "./group-candidate.ts";
import type { Situation } from "./input.ts";

/** The nodes of a group's launches that have not all arrived, and the workloads that they were bought for. */
export interface Earmark {
  readonly offer: Offer;
  readonly nodes: readonly NodeInfo[];
  readonly workloads: ReadonlySet<string>;
}

function earmarkOf(situation: Situation, census: GroupCensus, supply: Supply): Earmark[] {
  const { group, members, launches } = census;
  const open = new Set(launches.filter(({ stage }) => stage !== "filled"));
  for (const { launch, standing } of members) {
    if (launch && (standing === "unregistered" || standing === "notStarted")) open.add(launch);
  }
  if (open.size === 0) return [];
  const arrived = members
    .filter(({ launch, standing }) => launch && open.has(launch) && standing === "ready")
    .flatMap(({ instance }) => supply.byInstance.get(instance.id) ?? []);
  const coming = [...supply.upcoming].flatMap(([info, name]) => (name === group.name ? [info] : []));
  const workloads = new Set([...open].flatMap(({ demands }) => demands));
  return [{ offer: new Offer(situation, census, supply), nodes: [...arrived, ...coming], workloads }];
}

export function earmarksOf(situation: Situation, { groups }: Census, supply: Supply): Earmark[] {
  return groups.flatMap((group) => earmarkOf(situation, group, supply));
}
