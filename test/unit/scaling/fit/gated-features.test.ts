// What recent Kubernetes releases have behind feature gates.
import { expect, test } from "vitest";
import { tolerates, trimPod } from "../../../../src/scaling/fit/index.ts";
import { pod } from "../../../support/manifests.ts";

test.each([
  ["950", "Gt", "900", true],
  ["900", "Gt", "900", false],
  ["1000", "Lt", "900", false],
  ["-1", "Lt", "0", true],
  ["0950", "Gt", "900", false],
  ["high", "Gt", "900", false],
])("a taint of %s under a toleration of %s %s is tolerated: %s", (value, operator, bound, expected) => {
  expect(tolerates([{ key: "sla", operator, value: bound }], { key: "sla", value, effect: "NoSchedule" })).toBe(
    expected,
  );
});

test.each([
  ["shrinking", "1", [], 2000],
  ["growing", "3", [], 3000],
  ["unable to grow", "3", [{ type: "PodResizePending", status: "True", reason: "Infeasible" }], 2000],
])("a pod that is %s at pod level is charged as by the scheduler", (_, cpu, conditions, charged) => {
  const status = { conditions, resources: { requests: { cpu: "2" } }, allocatedResources: { cpu: "2" } };
  const { shape } = trimPod(pod("web", { on: "a", spec: { resources: { requests: { cpu } } }, status }));
  expect(shape.requests.cpu).toBe(charged);
});
