import { expect } from "vitest";
import type { Cycle } from "../cycle.ts";
import type { InjectionPoint } from "../points.ts";
import type { Timing } from "../rig.ts";
import { GroupFixture } from "./group-fixture.ts";

const ownCalls = /SetDesired|Terminate|DescribeAutoScalingGroups|DescribeLaunchTemplateVersions|nodes|pods|configmaps/;

/** An outdated node is retired. Then its pods shrink and it is replaced by a smaller one, and they grow again. */
export async function movesCycle(timing: Timing): Promise<Cycle> {
  const fixture = await GroupFixture.start(timing, "--replace-outdated", "--consolidate=eager");
  const { space, world, rig } = fixture;
  await fixture.group("large", { zones: "a", type: "m5.2xlarge", desired: 1 });
  await fixture.pods(space, "heavy", { replicas: 2, requests: { cpu: "2500m" } });
  await fixture.pods(space, "light", { replicas: 2, requests: { cpu: "100m" } });
  await space.readyPods("light", 2);
  await fixture.group("small", { zones: "a" });
  await rig.crash();

  let old = "";
  const replacing = (act: () => unknown) => async () => {
    [old = ""] = fixture.members();
    await act();
  };
  const endsWith = (sizes: Record<string, number>, pods: number) => async () => {
    expect(fixture.members()).not.toContain(old);
    await fixture.hasSizes(sizes, pods);
  };
  /** The pods' new node is there before their old one goes. */
  const holds = () => world.kubelets.runningPods().some(({ pod }) => pod.metadata.labels?.app === "light");
  const heavy = (replicas: number) => fixture.pods(space, "heavy", { replicas, requests: { cpu: "2500m" } });
  return fixture.cycle(
    [
      {
        name: "retire",
        act: replacing(() => world.aws.autoScaling.editTemplate("large", {})),
        isDone: endsWith({ large: 1, small: 0 }, 4),
        holds,
      },
      { name: "shrink", act: replacing(() => heavy(0)), isDone: endsWith({ large: 0, small: 1 }, 2), holds },
      { name: "grow", act: replacing(() => heavy(2)), isDone: endsWith({ large: 1, small: 0 }, 4), holds },
    ],
    // A move whose record is lost is undone, and made again with another node.
    ({ stage, operation, fault }: InjectionPoint) =>
      stage !== "grow" && ownCalls.test(operation) && !fault.endsWith("-state"),
  );
}
