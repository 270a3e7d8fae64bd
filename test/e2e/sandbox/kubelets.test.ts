import { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2";
import { describe, expect, test } from "vitest";
import { deployments, nodes, pods } from "../../../src/api/resources.ts";
import type { Pod } from "../../../src/api/wire.ts";
import { behaviourAnnotations, eventually, type Space, useWorld } from "../../support/world.ts";

const world = useWorld({ controller: false });

const conditionOf = (pod: Pod, type: string) => pod.status?.conditions?.find((condition) => condition.type === type);
const addressOf = (pod: Pod) => pod.status?.podIP ?? "";

async function runPod(space: Space, { spec = {}, annotations = {} } = {}) {
  await space.apply({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "pod", annotations },
    spec: { containers: [{ name: "main", image: "main" }], ...spec },
  });
  return eventually(async () => {
    const pod = await space.get(pods, "pod");
    expect(pod.status?.podIP).toBeDefined();
    return pod;
  });
}

async function ownNode(name: string) {
  const [instance] = await world.addNodes(1, {
    node: { labels: { owner: name }, taints: [{ key: "owner", effect: "NoSchedule" }] },
  });
  const spec = { nodeSelector: { owner: name }, tolerations: [{ key: "owner", operator: "Exists" }] };
  return { instance, spec };
}

describe.concurrent("simulated kubelets", () => {
  test("there is a node in each zone, named after its instance", async () => {
    const first = await world.root.list(nodes, "!owner");
    expect(first.map((node) => node.metadata.labels?.["topology.kubernetes.io/zone"]).sort()).toEqual([
      "us-west-2a",
      "us-west-2b",
      "us-west-2c",
    ]);
    for (const node of first) {
      const instance = world.aws.ec2.instance(node.spec?.providerID?.split("/").at(-1) ?? "");
      expect(node.metadata.name).toBe(instance.privateDnsName);
    }
  });

  test("a Deployment's pods get addresses on their nodes' interfaces, and give them back", async () => {
    const space = await world.namespace();
    await space.app("web", { replicas: 3 });
    const running = await space.readyPods("web", 3);
    for (const pod of running) {
      const instanceId = world.aws.ec2.interfaceOfPod(addressOf(pod))?.instanceId ?? "";
      expect(world.aws.ec2.instance(instanceId).privateDnsName).toBe(pod.spec?.nodeName);
      expect(world.kubelets.answers(addressOf(pod))).toBe(true);
    }

    await space.delete(deployments, "web");
    await space.readyPods("web", 0);
    for (const pod of running) {
      expect(world.aws.ec2.interfaceOfPod(addressOf(pod))).toBeUndefined();
      expect(world.kubelets.answers(addressOf(pod))).toBe(false);
    }
  });

  test("a gated pod answers at once, and is Ready only when its gate opens", async () => {
    const space = await world.namespace();
    const pod = await runPod(space, { spec: { readinessGates: [{ conditionType: "example.com/gate" }] } });
    expect(conditionOf(pod, "ContainersReady")?.status).toBe("True");
    expect(conditionOf(pod, "Ready")).toMatchObject({ status: "False", reason: "ReadinessGatesNotReady" });
    expect(world.kubelets.answers(addressOf(pod))).toBe(true);

    const status = { conditions: [{ type: "example.com/gate", status: "True" }] };
    await world.kube.patch(pods, pod.metadata, { status }, { type: "strategic", subresource: "status" });
    await eventually(async () => expect(conditionOf(await space.get(pods, "pod"), "Ready")?.status).toBe("True"));
  });

  test("annotations keep a pod from being ready or from answering, and end it", async () => {
    const space = await world.namespace();
    const { ready, healthy, exitCode } = behaviourAnnotations;
    const pod = await runPod(space, { annotations: { [ready]: "false" } });
    expect(conditionOf(pod, "Ready")?.status).toBe("False");

    await space.annotate(pods, "pod", { [ready]: null, [healthy]: "false" });
    await eventually(async () => expect(conditionOf(await space.get(pods, "pod"), "Ready")?.status).toBe("True"));
    expect(world.kubelets.answers(addressOf(pod))).toBe(false);

    await space.annotate(pods, "pod", { [exitCode]: "3" });
    await eventually(async () => expect((await space.get(pods, "pod")).status?.phase).toBe("Failed"));
  });

  test("a load balancer finds a target healthy only while its pod answers", async () => {
    const space = await world.namespace();
    const pod = await runPod(space);
    const { elb } = world.aws;
    const { vpc, privateSubnets } = world.network;
    const http = { Protocol: "HTTP", Port: 80 } as const;
    const { arn: TargetGroupArn } = elb.addTargetGroup({ ...http, Name: "pod", VpcId: vpc.id, TargetType: "ip" });
    const balancer = elb.addLoadBalancer({
      Name: "pod",
      Scheme: "internal",
      Subnets: privateSubnets.map(({ id }) => id),
    });
    elb.addListener({ ...http, LoadBalancerArn: balancer.arn, DefaultActions: [{ Type: "forward", TargetGroupArn }] });
    await new ElasticLoadBalancingV2(world.aws.clientConfig()).registerTargets({
      TargetGroupArn,
      Targets: [{ Id: addressOf(pod) }],
    });
    await eventually(() => expect(elb.targetsOf(TargetGroupArn)).toMatchObject([{ state: "healthy" }]));

    await space.annotate(pods, "pod", { [behaviourAnnotations.healthy]: "false" });
    await eventually(() => expect(elb.targetsOf(TargetGroupArn)).toMatchObject([{ state: "unhealthy" }]));
  });

  test("a deleted pod answers through its preStop sleep, but no longer than its grace period", async () => {
    const space = await world.namespace();
    const containers = [{ name: "main", image: "main", lifecycle: { preStop: { sleep: { seconds: 9000 } } } }];
    const pod = await runPod(space, { spec: { containers, terminationGracePeriodSeconds: 9000 } });
    await space.delete(pods, "pod");
    // A later pod's whole life shows that the kubelets have seen the deletion.
    const later = await world.namespace();
    await runPod(later);
    await later.delete(pods, "pod");
    await later.gone(pods, "pod");
    expect(await space.find(pods, "pod")).toBeDefined();
    expect(world.kubelets.answers(addressOf(pod))).toBe(true);

    await world.kube.delete(pods, pod.metadata, { gracePeriodSeconds: 1 });
    await space.gone(pods, "pod");
  });

  test("a terminated instance takes its Node and its pods with it", async () => {
    const space = await world.namespace();
    const { instance, spec } = await ownNode("doomed");
    await runPod(space, { spec });
    world.aws.ec2.terminateInstance(instance.id);
    await space.gone(nodes, instance.privateDnsName);
    await space.gone(pods, "pod");
    expect(world.kubelets.answers(instance.id)).toBe(false);
  });

  test("a silent node is not Ready and its pods do not answer, until it comes back", async () => {
    const space = await world.namespace();
    const { instance, spec } = await ownNode("silent");
    const pod = await runPod(space, { spec });
    for (const silent of [true, false]) {
      world.kubelets.setSilent(instance.id, silent);
      await eventually(() => expect(world.kubelets.answers(addressOf(pod))).toBe(!silent));
      const node = await space.get(nodes, instance.privateDnsName);
      expect(node.status?.conditions).toMatchObject([{ type: "Ready", status: silent ? "Unknown" : "True" }]);
      expect(node.spec?.taints?.map(({ key }) => key).includes("node.kubernetes.io/unreachable")).toBe(silent);
    }
  });

  test("an instance that never joins gets no Node", async () => {
    const [lost] = await world.addNodes(1, { node: { neverJoins: true } });
    await ownNode("later");
    expect(lost.state).toBe("running");
    expect(await world.root.find(nodes, lost.privateDnsName)).toBeUndefined();
  });

  test("the API server cannot dial a simulated node", async () => {
    const space = await world.namespace();
    const pod = await runPod(space);
    await expect(world.cluster.kubectl(["logs", "pod", "-n", space.name])).rejects.toThrow(/403/);
    expect([...world.cluster.egress.refused].join()).toContain(pod.spec?.nodeName);
  });
});
