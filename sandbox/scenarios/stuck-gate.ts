import { targetGroupBindings } from "../../src/api/binding.ts";
import { deployments, pods } from "../../src/api/resources.ts";
import { packagePath } from "../../src/common/package-path.ts";
import { hasCondition } from "../kubelets/pod-status.ts";
import { applyManifests, readManifests } from "../manifests.ts";
import type { Scenario } from "./scenario.ts";
import { addUpstream } from "./upstream.ts";

const namespace = "shop";
const name = "web-old";

/** Ballast would open the gate, so it is stopped before the group goes. What remains is what upstream leaves. */
export const stuckGate: Scenario = {
  title: "A pod has two readiness gates and never turns Ready",
  needsController: true,
  async stage(guide) {
    const { sandbox, screen, controller } = guide;
    const { aws, kube, network } = sandbox;
    const group = aws.elb.addTargetGroup({
      Name: name,
      VpcId: network.vpc.id,
      Port: 80,
      Protocol: "HTTP",
      TargetType: "ip",
    });
    const manifests = await readManifests(packagePath("examples", "storefront.yaml"));
    await applyManifests(
      kube,
      manifests.filter(({ kind }) => kind !== deployments.kind),
    );
    const spec = { serviceRef: { name: "web", port: 80 }, targetGroupARN: group.arn, targetType: "ip" } as const;
    await kube.create(targetGroupBindings, { metadata: { namespace, name }, spec });
    await guide.until("both bindings", async () => {
      const found = await kube.list(targetGroupBindings, { namespace });
      return found.filter(({ status }) => status?.observedGeneration).length === 2;
    });
    await applyManifests(kube, manifests);
    await guide.until("the load balancer's own gate to open", async () => {
      const found = await kube.list(pods, { namespace });
      const passed = found.filter((pod) =>
        pod.spec?.readinessGates?.some(({ conditionType }) => hasCondition(pod, conditionType)),
      );
      return passed.length === 2;
    });
    await controller.stop();
    await addUpstream(sandbox, "aws-load-balancer-controller");
    aws.elb.targetGroups.delete(group.arn);
    screen.done("Ballast has stopped. Someone has deleted an old target group in AWS, and forgotten its binding");
    screen.done("The pods of shop/web run, and are not Ready");
    return ["doctor"];
  },
};
