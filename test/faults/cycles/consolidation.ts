import { expect } from "vitest";
import { deployments } from "../../../src/api/resources.ts";
import type { Cycle } from "../cycle.ts";
import type { Point } from "../points.ts";
import type { Timing } from "../rig.ts";
import { GroupScene } from "./group-scene.ts";

const ownCalls = /Terminate|egisterTargets|DescribeTargetHealth|nodes|pods|configmaps|endpointslices/;

/** A large pod moves to the other group. Its old node still holds the targets of an Ingress, and is drained. */
export async function consolidationCycle(timing: Timing): Promise<Cycle> {
  const scene = await GroupScene.start(timing, "--controllers=load-balancers,autoscaler");
  const { space } = scene;
  let [from, to] = ["green", "blue"];
  await scene.group(from, { zones: "a" });
  await scene.group(to, { zones: "a", desired: 1 });
  await scene.pods(space, to, { group: to });
  await scene.servedApp();

  const withdrawn = new Set<string>();
  /** Every target still answers when its drain begins, and one is always in service. */
  function holds() {
    const unproven = scene.targets().filter(({ id }) => !withdrawn.has(id));
    for (const { id, state } of unproven) if (state.endsWith("draining")) withdrawn.add(id);
    return scene.isServed() && unproven.every(({ id }) => scene.world.kubelets.answers(id));
  }
  function act() {
    withdrawn.clear();
    [from, to] = [to, from];
    return Promise.all([space.delete(deployments, from), scene.pods(space, to, { group: to })]);
  }
  function isDone() {
    expect(scene.targets().map(({ state }) => state)).toEqual(["healthy", "healthy"]);
    return scene.hasSizes({ [from]: 0, [to]: 1 }, 3);
  }
  const cycle = scene.cycle([{ name: "drain", act, isDone, holds }], ({ operation }: Point) =>
    ownCalls.test(operation),
  );
  // The groups change places each time.
  return { ...cycle, state: () => [from, to].map((name) => scene.stateOf(name)) };
}
