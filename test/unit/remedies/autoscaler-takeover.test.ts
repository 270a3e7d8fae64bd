// Doctor's findings on what would change if Ballast replaced the Cluster Autoscaler.
import { expect } from "vitest";
import { ofAutoscaler } from "../../../src/diagnosis/doctor/checks/takeover-groups.ts";
import { runCheck } from "../../../src/diagnosis/doctor/run-checks.ts";
import { candidateTaint } from "../../../src/scaling/fit/taints.ts";
import { planScaling } from "../../../src/scaling/plan.ts";
import { claimTemplate, deviceClass, podWithDevices, slice } from "../../support/devices.ts";
import { remedy } from "../../support/remedies/index.ts";
import { rig } from "../scaling/up/rig.ts";

/** The group `main` has one node. Unless the case has its own `works`, no finding may remain. */
function takeoverRemedy(code: string, title: string, cause) {
  remedy(code, title, async () => {
    const world = await rig("--dry-run");
    world.group("main", { zones: "a", counts: [1] });
    world.cluster.step(world.aws);
    async function findings() {
      await world.run("10s");
      const { autoscaler } = world.process;
      const scaling = async () => ({ ...(await planScaling(autoscaler)), autoscaler: { ...autoscaler, unread: [] } });
      const context = { scaling, options: { now: world.clock.now(), patienceMs: 0 } };
      const result = await runCheck("takeover", ofAutoscaler(context as never));
      expect(result.reasons).toEqual([]);
      return result.findings;
    }
    async function printed() {
      const found = (await findings()).find((one) => one.code === code);
      return found && `${found.evidence} ${found.fix}`;
    }
    const patchNode = (patch) => world.cluster.patch("Node", world.cluster.all("Node")[0].metadata, patch);
    return { printed, works: async () => expect(await findings()).toEqual([]), ...cause(world, patchNode) };
  });
}

takeoverRemedy("MOVE003", "annotate a node that is to stay", (_world, patchNode) => ({
  says: /To keep a node, annotate it with (\S+)=(\w+)/,
  follow: ({ named: [key, value] }) => patchNode({ metadata: { annotations: { [key]: value } } }),
}));

takeoverRemedy("MOVE003", "remove what keeps a node", (world, patchNode) => {
  patchNode({ spec: { taints: [{ ...candidateTaint, value: "1893456000" }] } });
  world.occupy();
  return {
    says: /would keep node .*its pods request more.* Remove that obstacle/,
    follow: () => world.deploy("resident", 0),
  };
});

takeoverRemedy("MOVE002", "claim a whole device", (world) => {
  const { name } = world.cluster.all("Node")[0].metadata;
  const shared = slice(name, [{ allowMultipleAllocations: true }]);
  world.cluster.put(deviceClass(), claimTemplate(), shared, ...podWithDevices("job", name, ["d0"]));
  return {
    says: /neither add a node for shop\/job nor evict it: .*consumable capacity.* claim whole devices/,
    follow: () => world.cluster.put(slice(name, 1)),
  };
});
