import { trimPod } from "../../../../src/scaling/fit/index.ts";
import { stateOf } from "../../../support/cluster-state.ts";

/** For each node in turn, `fits` or the filter that refuses the pod. */
export function verdicts(pod, ...manifests) {
  const state = stateOf(manifests.flat(2));
  return [...state.nodes.values()].map((info) => state.checkFit(trimPod(pod), info)?.reason ?? "fits");
}
