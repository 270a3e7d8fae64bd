// The autoscaler against an Auto Scaling that we did not write. The sandbox supplies the cluster and its kubelets only.
import { AutoScaling } from "@aws-sdk/client-auto-scaling";
import { expect, test } from "vitest";
import { deployments } from "../../src/api/resources.ts";
import { forThisFile } from "../support/cluster.ts";
import { discoveryTag, Scaling, scalingFlags, templateTag } from "../support/scaling.ts";
import { eventually, useWorld } from "../support/world.ts";
import { createAccount, region } from "./account.ts";
import { startMoto } from "./moto.ts";

const moto = forThisFile(startMoto);
const world = useWorld({ controller: false, webhook: false, nodes: 0, aws: { region } });

test("a group is found by its tags, grows from zero for two pods, and loses the node that falls idle", async () => {
  const { ec2, config, privateSubnetIds } = await createAccount(moto.endpoint, world.clusterName);
  const autoScaling = new AutoScaling(config);
  const LaunchTemplateData = { ImageId: "ami-12345678", InstanceType: "m5.large" };
  await ec2.createLaunchTemplate({ LaunchTemplateName: "workers", LaunchTemplateData });
  await autoScaling.createAutoScalingGroup({
    AutoScalingGroupName: "workers",
    MinSize: 0,
    MaxSize: 5,
    DesiredCapacity: 0,
    VPCZoneIdentifier: privateSubnetIds[0],
    LaunchTemplate: { LaunchTemplateName: "workers", Version: "$Latest" },
    Tags: [
      { Key: discoveryTag, Value: "true" },
      { Key: `${templateTag}label/group`, Value: "workers" },
    ],
  });
  const hasSize = (size: number) =>
    eventually(async () => {
      const [group] = (await autoScaling.describeAutoScalingGroups({})).AutoScalingGroups ?? [];
      expect([group.DesiredCapacity, group.Instances?.length]).toEqual([size, size]);
      return (group.Instances ?? []).map(({ InstanceId }) => InstanceId);
    });
  await world.controller.start({ flags: scalingFlags(), env: { AWS_ENDPOINT_URL: moto.endpoint } });
  const [scaling, space] = [new Scaling(world), await world.namespace()];
  await Promise.all(["kept", "brief"].map((name) => scaling.pods(space, name, { group: "workers" })));

  const ids = await hasSize(2);
  const launch = { subnetId: world.network.privateSubnets[0].id, type: "m5.large" };
  for (const id of ids) await world.addNodes(1, { ...launch, id, node: { labels: { group: "workers" } } });
  await space.readyPods("brief", 1);
  const [kept] = await space.readyPods("kept", 1);
  await space.delete(deployments, "brief");

  expect((await hasSize(1)).map((id) => scaling.nodeName(id))).toEqual([kept.spec.nodeName]);
  const operations = world.controller.changes.map(({ operation }) => operation);
  expect([...new Set(operations)]).toEqual(["SetDesiredCapacity", "TerminateInstanceInAutoScalingGroup"]);
  expect(world.aws.calls).toEqual([]);
});
