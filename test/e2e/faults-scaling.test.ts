import { test } from "vitest";
import { scalingCycle } from "../faults/cycles/scaling.ts";
import { fastTiming } from "../faults/rig.ts";
import { trySample } from "../faults/sample.ts";

test("a seeded fault in a scale-up and in a scale-down leaves the groups as an undisturbed run does", async ({
  onTestFinished,
}) => {
  const cycle = await scalingCycle(fastTiming);
  onTestFinished(() => cycle.rig.stop());
  await trySample(cycle, {
    "scale-up": ({ fault, operation }) => fault === "crash" && /^(Launch|Set|put:)/.test(operation),
    "scale-down": ({ fault }) => fault === "handover",
  });
});
