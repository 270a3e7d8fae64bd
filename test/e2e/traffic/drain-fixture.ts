import { expect } from "vitest";
import { describeLoss, TrafficChecker } from "../../../sandbox/checker/index.ts";
import { nodes, pods } from "../../../src/api/resources.ts";
import { retryOnConflict } from "../../../src/kube/errors.ts";
import { only, stackIn } from "../../support/balancers.ts";
import { policies } from "../../support/chart.ts";
import { forThisFile } from "../../support/cluster.ts";
import { Scaling, scalingFlags } from "../../support/scaling.ts";
import { behaviourAnnotations, eventually, useWorld } from "../../support/world.ts";

const timer = "k8s.io/cluster-autoscaler/node-template/autoscaling-options/scaledownunneededtime";
export const terminate = "TerminateInstanceInAutoScalingGroup";

export const balancerFlags = [
  "--controllers=load-balancers",
  "--aws-api-throttle=Elastic Load Balancing v2:.*=1000:1000,EC2:.*=1000:1000",
];
export const autoscalerFlags = scalingFlags(
  "--interruption-queue=interruptions",
  "--max-drain-parallelism=10",
  "--assumed-target-drain-time=3s",

  "--max-pod-eviction-time=2s",
);

/** Under a deadline a pod is evicted before it has drained, and so needs time to stop. */
export const slowToStop = {
  podSpec: { terminationGracePeriodSeconds: 60 },
  podAnnotations: { [behaviourAnnotations.shutdownSeconds]: "40" },
};

export const isTainted = ({ spec }) => (spec.taints ?? []).some(({ key }) => key === "ToBeDeletedByClusterAutoscaler");

/** A world under the checker. The halves are two processes, each with the chart's policy. */
export function useDrains() {
  const world = useWorld({
    nodes: 1,
    aws: { timings: { targetDrainMs: 1500, targetInitialMs: 500 } },
    controller: { flags: balancerFlags },
    prepare: ({ aws }) => aws.sqs.addQueue("interruptions"),
  });
  const scaling = new Scaling(world);
  /** By target group: whether a target may pass its health checks. */
  const warm = new Map();
  const cast = forThisFile(async () => {
    const { aws } = world;
    const { answers } = aws.elb;
    aws.elb.answers = (probe) => answers(probe) && (warm.get(probe.group.arn)?.(probe.targetId) ?? true);
    aws.iam.setPolicy("autoscaler", policies.autoscaler);
    const autoscaler = await world.newController({ flags: autoscalerFlags, env: { AWS_ACCESS_KEY_ID: "autoscaler" } });
    await autoscaler.start();
    const checker = new TrafficChecker(world);
    return { autoscaler, checker, stop: async () => checker.stop() };
  });
  /** Keeps new pods off a node, even those that tolerate a cordon. */
  const close = (name, isClosed, effect = "NoSchedule") =>
    retryOnConflict(async () => {
      const { metadata, spec } = await world.root.get(nodes, name);
      const others = (spec.taints ?? []).filter(({ key }) => key !== "closed");
      const taints = isClosed ? [...others, { key: "closed", effect }] : others;
      await world.root.patch(nodes, name, {
        metadata: { resourceVersion: metadata.resourceVersion },
        spec: { taints },
      });
    });
  const nothingLost = async ({ name }) => expect((await cast.checker.losses(name)).map(describeLoss)).toEqual([]);
  const writesTo = (id) =>
    world.aws.writes().flatMap(({ operation, input }) => (input.InstanceId === id ? [operation] : []));

  /**
   * A group whose nodes run as many pods of an app as `on` says, with an Ingress before them. Unless `hasHome` is
   * false it has one more node, which is empty and exempt. Nothing is scaled down until `release`.
   */
  async function stage(
    name,
    { targetType = "ip", on = [2], hasHome = true, group: options = {}, app = {}, isManaged = false } = {},
  ) {
    const { aws } = world;
    const desired = on.length + Number(hasHome);
    const group = await scaling[isManaged ? "managedGroup" : "group"](name, {
      zones: "a",
      desired,
      max: desired,
      ...options,
      tags: { [timer]: "1h" },
    });
    const instances = scaling.launched(name);
    const names = instances.map((id) => scaling.nodeName(id));
    const home = names[on.length];
    if (home)
      await world.root.annotate(nodes, home, { "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true" });
    const space = await world.namespace({ name });
    await space.service("web", { serviceType: "NodePort" });
    let replicas = 0;
    for (const [index, count] of on.entries()) {
      await Promise.all(names.map((node) => close(node, node !== names[index])));
      replicas += count;
      await scaling.pods(space, "web", { group: name, requests: { cpu: "100m" }, replicas, ...app });
      await space.readyPods("web", replicas);
    }
    await Promise.all(names.map((node) => close(node, false)));
    await space.ingress("web", { annotations: { "target-type": targetType, "target-node-labels": `group=${name}` } });
    await cast.checker.converged(name, { timeoutMs: 90_000 });

    const { arn } = only(stackIn(world, `${name}/web`).groups);
    const targets = () => aws.elb.targetsOf(arn);
    const healthy = () => targets().flatMap(({ id, state }) => (state === "healthy" ? [id] : []));
    await eventually(() => expect(healthy()).toHaveLength(targetType === "ip" ? replicas : desired));
    await cast.checker.converged(name);
    const isOwn = ({ TargetGroupArn }) => TargetGroupArn === arn;
    const looks = () => aws.calls.filter(({ accessKeyId, input }) => accessKeyId === "autoscaler" && isOwn(input));
    const [first] = instances;
    return {
      ...{ group, space, instances, first, names, from: names[0], home, healthy, isOwn },
      stateOf: (id) => targets().find((target) => target.id === id)?.state,
      release: () => delete group.tags[timer],
      node: () => world.root.get(nodes, names[0]),
      terminated: (id = first) => eventually(() => expect(aws.ec2.instance(id).state).toBe("terminated")),
      writes: () => writesTo(first),
      nothingLost: () => nothingLost(space),
      evicted: async () =>
        (await world.events()).flatMap(({ reason, involvedObject: pod }) =>
          reason === "ScaleDown" && pod.namespace === name ? [pod.name] : [],
        ),
      /** New targets fail their health checks, but for those that are `spared`, until the result is called. */
      chill(spared = (_id) => false) {
        const known = healthy();
        warm.set(arn, (id) => known.includes(id) || spared(id));
        return () => warm.delete(arn);
      },
      /** Waits until the autoscaler has had several more looks at the targets, and so chances to go too far. */
      async pondered() {
        const before = looks().length;
        await eventually(() => expect(looks().length).toBeGreaterThan(before + 2));
      },
      /** Runs as the first of the group's targets is about to be deregistered. */
      beforeDeregistration: (before) =>
        aws.faults.inject({ operation: "DeregisterTargets", match: isOwn, times: 1, effect: { before } }),
      budget: (limit) =>
        space.apply({
          apiVersion: "policy/v1",
          kind: "PodDisruptionBudget",
          metadata: { name: "web" },
          spec: { selector: { matchLabels: { app: "web" } }, ...limit },
        }),
      /** A DaemonSet pod on the first node. */
      async addProxy() {
        const labels = { app: "proxy" };
        const containers = [{ name: "proxy", image: "proxy" }];
        const spec = { containers, nodeSelector: { "kubernetes.io/hostname": names[0] } };
        const daemonSet = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } };
        await space.apply({ apiVersion: "apps/v1", kind: "DaemonSet", metadata: { name: "proxy" }, spec: daemonSet });
        return only(await space.readyPods("proxy", 1)).metadata.name;
      },
      /** Keeps the app's pods from ending, until the result is called. */
      async pin() {
        const pinned = await space.list(pods, "app=web");
        const set = (finalizers) =>
          Promise.all(pinned.map(({ metadata }) => space.patch(pods, metadata.name, { metadata: { finalizers } })));
        await set(["example.com/hold"]);
        return () => set(null);
      },
    };
  }

  const notify = () => world.aws.notifier("interruptions");
  const queued = () => world.aws.sqs.queue("interruptions").messages;
  return { world, scaling, cast, stage, close, notify, queued, nothingLost, writesTo };
}
