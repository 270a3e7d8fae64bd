// More remedies of retirement, beside those of test/unit/remedies/retirement.test.ts.
import { expect } from "vitest";
import { scalingRemedy } from "../../unit/remedies/autoscaler.ts";
import { editTemplate, names, survivors } from "../../unit/scaling/moves/world.ts";

function busy(world, options) {
  world.deploy("web", world.group("main", { zones: "a", ...options }).desired);
  world.cluster.step(world.aws);
  return names(world);
}

scalingRemedy(
  "RetirementBlocked",
  "fix what made its move fail",
  (world) => {
    const old = busy(world, { desired: 2, min: 2 });
    world.stockRole({ minus: ["autoscaling:TerminateInstanceInAutoScalingGroup"] });
    editTemplate(world);
    return {
      takes: "400s",
      clears: "30m",
      says: /a move was given up lately, as .*TerminateInstanceInAutoScalingGroup.* Fix that cause/,
      follow: () => world.stockRole(),
      works: () => expect(survivors(world, old)).toEqual([]),
    };
  },
  ["--replace-outdated"],
);

scalingRemedy(
  "RetirementBlocked",
  "suspend rebalancing",
  (world) => {
    // AWS has yet to even the zones out.
    world.aws.autoScaling.timings.correctionMs = 3_600_000;
    const name = busy(world, { zones: "ab", counts: [3, 1] }).at(-1);
    world.cluster.patch("Node", { name }, { metadata: { creationTimestamp: "2029-01-01T00:00:00Z" } });
    return {
      takes: "2m",
      clears: "8m",
      says: /would be short in us-west-2b.* Suspend rebalancing/,
      works: () => expect([names(world).includes(name), world.counts("main")]).toEqual([false, [3, 1]]),
    };
  },
  ["--max-node-age=30d"],
);

scalingRemedy(
  "RetirementStopped",
  "let the pod become Ready",
  (world) => {
    const old = busy(world, { desired: 2 });
    editTemplate(world);
    world.cluster.fails = (node) => !old.includes(node);
    return {
      takes: "22m",
      clears: "10m",
      says: /pod shop\/(\S+) is not Ready on new node .* Retirement resumes once it is Ready/,
      follow({ named: [name] }) {
        world.cluster.fails = () => false;
        world.cluster.patch(
          "Pod",
          { namespace: "shop", name },
          { status: { conditions: [{ type: "Ready", status: "True" }] } },
        );
      },
      works: () => expect(survivors(world, old)).toEqual([]),
    };
  },
  ["--replace-outdated"],
);
