// Default settings, on an AWS that is as slow as the real one.
import { expect, test } from "vitest";
import { followTargets } from "../../../sandbox/dataplane/targets.ts";
import { deployments, ingresses, services } from "../../../src/api/resources.ts";
import { minutes, sleep } from "../../../src/common/clock.ts";
import { behaviourAnnotations, eventually, type Space, useWorld } from "../../support/world.ts";
import { healthOf, nlb, serves } from "./fixture.ts";

const world = useWorld({
  aws: { profile: "realistic" },
  speed: 15,
  controller: { flags: ["--controllers=load-balancers"], balancingDefaults: [] },
});

const progress = ["ProvisioningLoadBalancer", "LoadBalancerActive", "FirstTargetHealthy"];
const pass = (ms: number) => sleep(world.clock, ms, new AbortController().signal);

test("only an outage is reported as one, and a new load balancer shows its progress once", {
  timeout: 600_000,
}, async ({ signal }) => {
  world.aws.elb.answers = followTargets(world.kube, world.kubelets, signal).answers;
  const sites: { ns: Space; kind: string; app: object }[] = [];
  for (const type of ["ip", "instance"]) {
    for (const kind of ["Ingress", "Service"]) {
      const ns = await world.namespace({ name: `${kind.toLowerCase()}-${type}` });
      const app = kind === "Ingress" ? { serviceType: "NodePort" } : nlb({ "nlb-target-type": type });
      if (kind === "Ingress") await ns.service("web", app);
      if (kind === "Ingress") await ns.ingress("web", { annotations: { "target-type": type } });
      await ns.app("web", { ...app, podAnnotations: { [behaviourAnnotations.startSeconds]: "60" } });
      sites.push({ ns, kind, app });
    }
  }
  const each = (work) => Promise.all(sites.map(work));
  const fromBallast = async (ns?: Space) =>
    (await world.events()).filter(
      ({ source, metadata }) => source?.component === "ballast" && (!ns || metadata.namespace === ns.name),
    );
  const warnings = async () =>
    (await fromBallast())
      .filter(({ type, reason }) => type === "Warning" && reason !== "ReadinessGateOpenedEarly")
      .map(({ message }) => message);
  const stagesOf = async ({ ns, kind }) =>
    (await ns.events(kind === "Ingress" ? ingresses : services, "web"))
      .filter(({ reason }) => progress.includes(reason))
      .sort((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion))
      .flatMap(({ reason, count }) => Array(count).fill(reason));
  const restart = async () => {
    await world.controller.stop();
    await world.controller.start();
  };

  await each((site) => eventually(async () => expect(await stagesOf(site)).toEqual(progress)));
  await each(({ ns }) => ns.readyPods("web"));

  // A rollout, one that ends every pod first, a scale to zero and back, and a restart.
  await each(({ ns }) => ns.deployment("web", { podAnnotations: { version: "2" } }));
  await pass(minutes(1));
  await each(({ ns }) =>
    ns.patch(deployments, "web", {
      spec: {
        strategy: { type: "Recreate", rollingUpdate: null },
        template: { metadata: { annotations: { version: "3" } } },
      },
    }),
  );
  await pass(minutes(5));
  await each(({ ns }) => ns.readyPods("web"));
  await each(({ ns }) => ns.patch(deployments, "web", { spec: { replicas: 0 } }));
  await pass(minutes(4));
  await restart();
  await pass(minutes(2));
  await each(({ ns }) => ns.patch(deployments, "web", { spec: { replicas: 2 } }));
  await each(({ ns }) => ns.readyPods("web"));
  await each(({ ns }) => serves(world, ns));
  await pass(minutes(1));
  expect(await warnings()).toEqual([]);

  // While all is well, each group is read once in each drift check, and nothing else is asked about its health.
  const mark = world.mark();
  await pass(minutes(5));
  expect(mark.calls().filter(({ operation }) => operation === "DescribeTargetHealth").length).toBeLessThanOrEqual(
    sites.length + 1,
  );

  // Targets fail with no change in Kubernetes.
  const { answers } = world.aws.elb;
  world.aws.elb.answers = () => false;
  const brokeAt = world.clock.now();
  await each(({ ns, kind }) => eventually(async () => expect(await healthOf(ns, kind)).toBe("Failed NoHealthyTarget")));
  console.log(`Found after ${Math.round((world.clock.now() - brokeAt) / 1000)} s`);

  const versions = () =>
    each(
      async ({ ns, kind }) => (await ns.get(kind === "Ingress" ? ingresses : services, "web")).metadata.resourceVersion,
    );
  const before = await versions();
  await restart();
  await pass(minutes(2));
  expect(await versions()).toEqual(before);

  world.aws.elb.answers = answers;
  await each(({ ns, kind }) => eventually(async () => expect(await healthOf(ns, kind)).toBe("")));
  expect(await each(stagesOf)).toEqual(sites.map(() => progress));
});
