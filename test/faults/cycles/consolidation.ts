import { expect } from "vitest";
import { deployments } from "../../../src/api/resources.ts";
import type { Cycle } from "../cycle.ts";
import type { InjectionPoint } from "../points.ts";
import type { Timing } from "../rig.ts";
import { GroupFixture } from "./group-fixture.ts";

const ownCalls = /Terminate|egisterTargets|DescribeTargetHealth|nodes|pods|configmaps|endpointslices/;

/** A large pod moves to the other group. Its old node still holds the targets of an Ingress, and is drained. */
export async function consolidationCycle(timing: Timing): Promise<Cycle> {
  const fixture = await GroupFixture.start(timing, "--controllers=load-balancers,autoscaler");
  const { space } = fixture;
  let [from, to] = ["green", "blue"];
  await fixture.group(from, { zones: "a" });
  await fixture.group(to, { zones: "a", desired: 1 });
  await fixture.pods(space, to, { group: to });
  await fixture.servedApp();

  const deregistered = new Set<string>();
  /** Every target still answers when its drain begins, and one is always in service. */
  function holds() {
    const unproven = fixture.targets().filter(({ id }) => !deregistered.has(id));
    for (const { id, state } of unproven) if (state.endsWith("draining")) deregistered.add(id);
    return fixture.isServed() && unproven.every(({ id }) => fixture.world.kubelets.answers(id));
  }
  function act() {
    deregistered.clear();
    [from, to] = [to, from];
    return Promise.all([space.delete(deployments, from), fixture.pods(space, to, { group: to })]);
  }
  function isDone() {
    expect(fixture.targets().map(({ state }) => state)).toEqual(["healthy", "healthy"]);
    return fixture.hasSizes({ [from]: 0, [to]: 1 }, 3);
  }
  const cycle = fixture.cycle([{ name: "drain", act, isDone, holds }], ({ operation }: InjectionPoint) =>
    ownCalls.test(operation),
  );
  // The groups change places each time.
  return { ...cycle, state: () => [from, to].map((name) => fixture.stateOf(name)) };
}
