import { expect } from "vitest";
import type { Cycle } from "../cycle.ts";
import type { InjectionPoint } from "../points.ts";
import type { Timing } from "../rig.ts";
import { GroupFixture } from "./group-fixture.ts";

const queue = "interruptions";
const ownCalls = /Message|Queue|Lifecycle|Terminate|DescribeTarget(Health|Groups)$|DescribeLoadBalancers|nodes|pods/;

const tries = ({ operation, nth, fault }: InjectionPoint) =>
  ownCalls.test(operation) && nth === 1 && !/frozen|restart/.test(fault);

/** The one node behind a load balancer is taken away, first by a Spot warning and then through a termination hook. */
export async function interruptionsCycle(timing: Timing): Promise<Cycle> {
  const fixture = await GroupFixture.start(
    timing,
    "--controllers=load-balancers,autoscaler",
    `--interruption-queue=${queue}`,
  );
  const { world, rig } = fixture;
  const { sqs, autoScaling } = world.aws;
  sqs.addQueue(queue);
  const notifier = world.aws.notifier(queue);
  const group = await fixture.group("web", { zones: "a", desired: 1, terminationHookMs: 600_000 });
  notifier.hooksOf("web");
  await fixture.servedApp({ group: "web" });

  const holds = fixture.isServed;
  let doomed = "";
  function isDone() {
    expect([fixture.members().includes(doomed), sqs.queue(queue).messages.length]).toEqual([false, 0]);
    expect(fixture.targets().map(({ state }) => state)).toEqual(["healthy", "healthy"]);
    return fixture.hasSizes({ web: 1 }, 2);
  }
  const warn = () => {
    [doomed = ""] = fixture.members();
    notifier.spotWarning(doomed, { reclaims: false });
  };
  async function terminate() {
    [doomed = ""] = fixture.members();
    autoScaling.engine.terminate(group, group.members[0], "an operator asked for it");
    group.desired--;
  }
  return fixture.cycle(
    [
      { name: "spot", restarts: true, act: () => rig.restart(warn), isDone, holds },
      { name: "hook", act: terminate, isDone, holds },
    ],
    tries,
  );
}
