import { expect, test } from "vitest";
import { createLogger } from "../../../../src/common/log.ts";
import { NodeMarker, staleMarks } from "../../../../src/scaling/down/node-marker.ts";
import { trimNode } from "../../../../src/scaling/fit/index.ts";
import { node } from "../../../support/manifests.ts";
import { ManualClock } from "../../../support/manual-clock.ts";
import { policyOf } from "./scenario.ts";

const lease = "kube-system/cluster-autoscaler";
const writer = '{"version":1,"lease":"kube-system/cluster-autoscaler"}';
const status = "unneeded since 2026-06-01T12:00:00Z, but its timer runs";

test("a node that an earlier release marked gets its writer's name in one write, and keeps its timer", async () => {
  const taints = [{ key: "DeletionCandidateOfClusterAutoscaler", effect: "PreferNoSchedule", value: "1000" }];
  const marked = node("a", { annotations: { "ballast/scale-down": status }, spec: { taints } });
  let writes = 0;
  const patch = async (_kind, _id, { metadata, spec }) => {
    writes++;
    Object.assign(marked.metadata.annotations, metadata.annotations);
    Object.assign(marked.spec, spec);
  };
  const context = { clock: new ManualClock(), log: createLogger("silent") };
  const marker = new NodeMarker({ ...context, kube: { get: async () => marked, patch }, policy: policyOf(), lease });
  for (let pass = 0; pass < 2; pass++) {
    marker.post([{ node: trimNode(structuredClone(marked)), status, since: 1_000_000 }]);
    await marker.writing;
  }
  expect(marked.metadata.annotations).toEqual({ "ballast/scale-down": status, "ballast/scale-down-by": writer });
  expect([writes, marked.spec.taints]).toEqual([1, taints]);
});

test.each([
  ["its own", writer, 1],
  ["those of a shard whose Lease has the same name in another namespace", writer.replace("kube-system", "other"), 0],
  ["those of a later version", writer.replace(":1", ":2"), 0],
  ["those that name no judge", undefined, 0],
])(
  "of the annotations and taints on a node outside its groups, an autoscaler takes off only its own: %s",
  (_, by, count) => {
    const annotations = { "ballast/scale-down": status, ...(by && { "ballast/scale-down-by": by }) };
    expect(staleMarks([trimNode(node("a", { annotations }))], new Map(), lease)).toHaveLength(count);
  },
);
