import { expect, test } from "vitest";
import { useControlPlane } from "../../support/cluster.ts";
import { compareWithScheduler } from "../../support/scheduler/compare.ts";

const cluster = useControlPlane();

test("the filters agree with kube-scheduler on every node of generated clusters", async () => {
  const result = await compareWithScheduler(cluster, ["1.0", "1.1", "1.2", "1.3"], 50);
  expect(result.disagreements).toEqual([]);
  expect(result.cases).toBe(200);
  expect(result.fits).toBeGreaterThan(result.pairCount / 10);
  expect(result.refusals.size).toBeGreaterThanOrEqual(15);
});
