import { AutoScaling } from "@aws-sdk/client-auto-scaling";
import { pods } from "../../src/api/resources.ts";
import { applyExample } from "../tour/guide.ts";
import type { Scenario } from "./scenario.ts";
import { addUpstream } from "./upstream.ts";

const AutoScalingGroupName = "memory";
const rounds = 3;

/** Makes the calls that the Cluster Autoscaler makes, without its waits. The group chooses the zone. */
export const scaleLoop: Scenario = {
  title: "The cluster adds and removes nodes for ever",
  needsController: false,
  async stage(guide, flags) {
    const { sandbox, screen } = guide;
    const { aws, kube, kubelets } = sandbox;
    await addUpstream(sandbox, "cluster-autoscaler", flags);
    await addUpstream(sandbox, "aws-load-balancer-controller");
    await applyExample(sandbox, "zone-pinned-pod.yaml");
    await guide.until("the pod to be found unschedulable", async () => {
      const pod = await kube.get(pods, { namespace: "monitoring", name: "prometheus-0" });
      return pod?.status?.conditions?.some(({ message }) => message?.includes("Insufficient memory"));
    });
    screen.done("prometheus-0 is pending, and its volume is in us-west-2c");
    Object.assign(aws.timings, { instanceBootMs: 100, instanceShutdownMs: 100 });
    const client = new AutoScaling(aws.clientConfig("cluster-autoscaler"));
    try {
      for (let round = 0; round < rounds; round++) {
        await client.setDesiredCapacity({ AutoScalingGroupName, DesiredCapacity: 1 });
        const { id, zone } = await guide.until("a node", () =>
          aws.autoScaling.membersOf(AutoScalingGroupName).find((one) => kubelets.hasJoined(one.id)),
        );
        await client.terminateInstanceInAutoScalingGroup({ InstanceId: id, ShouldDecrementDesiredCapacity: true });
        await guide.until("the node to go", () => aws.autoScaling.group(AutoScalingGroupName).members.length === 0);
        screen.done(
          `Group ${AutoScalingGroupName} was grown for it. The node landed in ${zone}, and was removed as unneeded`,
        );
      }
    } finally {
      client.destroy();
    }
    return ["doctor"];
  },
};
