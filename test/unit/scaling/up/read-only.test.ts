import { isDeepStrictEqual } from "node:util";
import { expect, test } from "vitest";
import { openLaunchStore } from "../../../../src/scaling/deps.ts";
import { decideScaleUp } from "../../../../src/scaling/plan.ts";
import { ScalingReader } from "../../../../src/scaling/reader.ts";
import { mounting } from "../../../support/manifests.ts";
import { rig } from "./rig.ts";

function deepFreeze(value) {
  if (typeof value === "object" && value !== null)
    for (const each of Object.values(Object.freeze(value))) deepFreeze(each);
  return value;
}

/** Plans as the loop is about to, twice. Gives the parts of the record that the plan would change. */
async function planTwice(world) {
  world.aws.tick();
  world.cluster.step(world.aws);
  const { autoscaler } = world.process;
  const store = openLaunchStore(autoscaler);
  const { input } = await new ScalingReader(autoscaler, store).observe({ maxAgeMs: 0 });
  const stored = deepFreeze(store.record);
  deepFreeze([input.timers, input.groups, input.policy]);
  const first = await decideScaleUp(input, stored);
  expect(await decideScaleUp(input, stored)).toEqual(first);
  const changed = Object.keys(stored).filter((key) => !isDeepStrictEqual(stored[key], first.record[key]));
  return first.requests.length > 0 ? [...changed, "requests"] : changed;
}

test("planning twice on a frozen launch record gives the same plan, whatever becomes of the launches", async () => {
  const world = await rig("--scale-down-enabled=false", "--expander=random");
  const selecting = (labels) => ({ spec: { nodeSelector: labels } });
  for (const name of ["one", "two", "three"]) world.group(name, { zones: "a" });
  world.group("zonal", { counts: [1, 0, 0] });
  world.group("short", { zones: "b" });
  world.group("small", { zones: "c", node: { allocatable: { cpu: "1" } } });
  world.occupy();
  await world.pass();
  const seen = new Set();
  const run = async (iterations) => {
    for (let count = 0; count < iterations; count++) {
      for (const key of await planTwice(world)) seen.add(key);
      await world.pass();
      await world.clock.advance(20_000);
    }
  };

  const endShortage = world.aws.autoScaling.failLaunches();
  world.deploy("batch", 1, selecting({ group: "short" }));
  await run(2);
  endShortage();
  world.deploy("web", 2);
  world.pinned("db", "a", { spec: { ...mounting("db"), nodeSelector: { group: "zonal" } } });
  world.deploy("large", 1, selecting({ group: "small" }));
  await run(4);
  expect([...seen].sort()).toEqual(["backoffs", "launches", "requests", "rosters", "strikes", "withdrawals"]);
});
