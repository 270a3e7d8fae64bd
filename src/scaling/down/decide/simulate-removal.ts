import { keyOf } from "../../../api/ref.ts";
import { Counter } from "../../../common/counter.ts";
import type { Sliced } from "../../../common/slices.ts";
import {
  type ClusterState,
  describeMisfit,
  type FirstFit,
  type Misfit,
  type NodeInfo,
  type Pod,
} from "../../fit/index.ts";
import { vacate } from "../../fit/simulate-drain.ts";
import type { Reason } from "./unremovable-reason.ts";

/** Imagines a node away and its pods on `homes`. When one has nowhere to go, changes nothing and says why. */
export function* rehouse(
  state: ClusterState,
  info: NodeInfo,
  homes: FirstFit,
  now: number,
): Sliced<Reason | undefined> {
  state.fork();
  for (const pod of vacate(state, info, now)) {
    yield;
    if (homes.place(pod)) continue;
    const text = `pod ${keyOf(pod)} has nowhere else to go: ${describeCommonest(sampleMisfits(state, pod, homes, info))}`;
    state.revert();
    return { code: "NoPlaceToMovePods", text };
  }
  state.removeNode(info);
  state.commit();
  return undefined;
}

const misfitsSampled = 25;
const unsuitable: readonly Misfit["reason"][] = ["taint", "nodeAffinity", "cordoned"];

/** Nodes that the pod could never use say least, so they speak only when there are no others. */
function sampleMisfits(state: ClusterState, pod: Pod, homes: FirstFit, source: NodeInfo): Misfit[] {
  const telling: Misfit[] = [];
  const others: Misfit[] = [];
  for (const home of homes.nodes) {
    const misfit = home !== source && state.nodes.has(home.name) ? state.misfit(pod, home) : undefined;
    if (misfit) (unsuitable.includes(misfit.reason) ? others : telling).push(misfit);
    if (telling.length === misfitsSampled) break;
  }
  return telling.length > 0 ? telling : others;
}

function describeCommonest(misfits: readonly Misfit[]): string {
  const counts = new Counter<string>();
  let commonest = misfits[0];
  for (const misfit of misfits) {
    if (counts.add(misfit.reason) > counts.get(commonest?.reason ?? "")) commonest = misfit;
  }
  if (commonest === undefined) return "no other ready node is staying";
  if (commonest.reason !== "resource") return describeMisfit(commonest);
  return `the nodes that suit it lack ${commonest.resource === "pods" ? "room for more pods" : commonest.resource}`;
}
