import { expect } from "vitest";
import type { Cycle } from "../cycle.ts";
import type { Point } from "../points.ts";
import type { Timing } from "../rig.ts";
import { GroupScene } from "./group-scene.ts";

const queue = "interruptions";
const ownCalls = /Message|Queue|Lifecycle|Terminate|DescribeTarget(Health|Groups)$|DescribeLoadBalancers|nodes|pods/;

const tries = ({ operation, nth, fault }: Point) =>
  ownCalls.test(operation) && nth === 1 && !/frozen|restart/.test(fault);

/** The one node behind a load balancer is taken away, first by a Spot warning and then through a termination hook. */
export async function interruptionsCycle(timing: Timing): Promise<Cycle> {
  const scene = await GroupScene.start(
    timing,
    "--controllers=load-balancers,autoscaler",
    `--interruption-queue=${queue}`,
  );
  const { world, rig } = scene;
  const { sqs, autoScaling } = world.aws;
  sqs.addQueue(queue);
  const notifier = world.aws.notifier(queue);
  const group = await scene.group("web", { zones: "a", desired: 1, terminationHookMs: 600_000 });
  notifier.hooksOf("web");
  await scene.servedApp({ group: "web" });

  const holds = scene.isServed;
  let doomed = "";
  function isDone() {
    expect([scene.members().includes(doomed), sqs.queue(queue).messages.length]).toEqual([false, 0]);
    expect(scene.targets().map(({ state }) => state)).toEqual(["healthy", "healthy"]);
    return scene.hasSizes({ web: 1 }, 2);
  }
  const warn = () => {
    [doomed = ""] = scene.members();
    notifier.spotWarning(doomed, { reclaims: false });
  };
  async function terminate() {
    [doomed = ""] = scene.members();
    autoScaling.engine.terminate(group, group.members[0], "an operator asked for it");
    group.desired--;
  }
  return scene.cycle(
    [
      { name: "spot", restarts: true, act: () => rig.restart(warn), isDone, holds },
      { name: "hook", act: terminate, isDone, holds },
    ],
    tries,
  );
}
