// Each cause of an outage is told apart, and its remedy ends it.
import { afterAll, describe, expect } from "vitest";
import { followTargets } from "../../../sandbox/dataplane/targets.ts";
import { deployments, ingresses, nodes, pods, services } from "../../../src/api/resources.ts";
import { bind, networking, targetGroup } from "../../e2e/targets/fixture.ts";
import { ballast } from "../../support/command.ts";
import { findingOn, pasteAll, remedy, warningOn } from "../../support/remedies/index.ts";
import { behaviourAnnotations, eventually, type Space, useWorld } from "../../support/world.ts";
import { healthOf, nlb, outageOn, serves } from "./fixture.ts";

const stopping = new AbortController();
const world = useWorld({
  controller: { flags: ["--controllers=load-balancers", "--health-poll-interval=500ms"] },
  prepare({ aws, kube, kubelets }) {
    aws.elb.heedsSecurityGroups = true;
    aws.elb.answers = followTargets(kube, kubelets, stopping.signal).answers;
  },
});
afterAll(() => stopping.abort());

const { statuses, ports, ready, healthy } = behaviourAnnotations;
const probed = {
  containers: [
    {
      name: "web",
      image: "web",
      ports: [{ name: "http", containerPort: 8080 }],
      readinessProbe: { httpGet: { path: "/healthz", port: "http" } },
    },
  ],
};
const quickChecks = { "healthcheck-interval-seconds": "5", "healthcheck-timeout-seconds": "2" };
const instance = { "target-type": "instance", ...quickChecks };

async function site(app = {}, annotations = {}) {
  const ns = await world.namespace({ labels: { "ballast/pre-stop": "disabled" } });
  await ns.app("web", { replicas: 1, ...app });
  if (app.serviceType !== "LoadBalancer") await ns.ingress("web", { annotations });
  return ns;
}

const retarget = (ns: Space, targetPort: number | string) =>
  ns.patch(services, "web", { spec: { ports: [{ name: "http", port: 80, targetPort }] } });

async function annotatePods(ns: Space, annotations) {
  for (const { metadata } of await ns.list(pods)) await ns.annotate(pods, metadata.name, annotations);
}

describe("the health check", () => {
  remedy("HealthCheckMismatch", "an ALB that is edited to check a path that the pods lack", async () => {
    const ns = await site({ podSpec: probed, podAnnotations: { [statuses]: "/=200,/healthz=200" } });
    await serves(world, ns);
    await ns.annotate(ingresses, "web", { "alb.ingress.kubernetes.io/healthcheck-path": "/health" });
    return {
      ...outageOn(world, ns),
      says: /\[404\]\. Check \/healthz, as the pods' readiness/,
      follow: pasteAll(world),
    };
  });

  remedy("HealthCheckMismatch", "a redirect, behind instance targets", async () => {
    const ns = await site({ serviceType: "NodePort", podAnnotations: { [statuses]: "/=302" } }, instance);
    return { ...outageOn(world, ns), says: /or accept 302/, follow: pasteAll(world) };
  });

  remedy("HealthCheckMismatch", "an NLB, which does not say so", async () => {
    const ns = await site({
      ...nlb({ "healthcheck-protocol": "HTTP" }),
      podSpec: probed,
      podAnnotations: { [statuses]: "/healthz=200" },
    });
    return { ...outageOn(world, ns, "Service"), says: /FailedHealthChecks.* Check \/healthz/, follow: pasteAll(world) };
  });

  remedy("HealthCheckMismatch", "a user's own binding", async () => {
    const [ns, group] = [await world.namespace(), targetGroup(world)];
    await ns.app("web", { podSpec: probed, podAnnotations: { [statuses]: "/healthz=200" } });
    await bind(ns, "web", { targetGroupARN: group.arn, networking: networking(group.source, 8080) });
    return { ...outageOn(world, ns, "Service"), says: /aws .*modify-target-group/, follow: pasteAll(world) };
  });

  remedy("TGB005", "doctor's command, for a user's own binding", async () => {
    const [ns, group] = [await world.namespace(), targetGroup(world)];
    await ns.app("web", { podAnnotations: { [statuses]: "/=401" } });
    await bind(ns, "web", { targetGroupARN: group.arn, networking: networking(group.source, 8080) });
    const printed = findingOn(world, `${ns.name}/web`, "--check=bindings", "-n", ns.name);
    return {
      printed,
      says: /HealthCheckMismatch: .* or accept 401 too/,
      follow: pasteAll(world),
      works: () => serves(world, ns),
    };
  });

  remedy("NoHealthyTarget", "pods that refuse it", async () => {
    const ns = await site({ podAnnotations: { [healthy]: "false" } });
    const follow = () => annotatePods(ns, { [healthy]: null });
    return { ...outageOn(world, ns), says: /Check that the targets listen on that port/, follow };
  });
});

describe("a wrong port", () => {
  remedy("TargetPortMismatch", "in the Service of an NLB", async () => {
    const ns = await site({ ...nlb(), podAnnotations: { [ports]: "8080" } });
    await retarget(ns, 9090);
    return { ...outageOn(world, ns, "Service"), says: /port 9090, and its pods declare 8080/, follow: pasteAll(world) };
  });

  remedy("TargetPortMismatch", "behind instance targets, which stay as they are", async () => {
    const ns = await site({ serviceType: "NodePort", podAnnotations: { [ports]: "8080" } }, instance);
    await serves(world, ns);
    await retarget(ns, 9090);
    return { ...outageOn(world, ns), says: /port 9090, and its pods declare 8080/, follow: pasteAll(world) };
  });

  remedy("TargetPortMismatch", "a name that no container has", async () => {
    const ns = await world.namespace();
    await ns.app("web");
    await retarget(ns, "web");
    await ns.ingress("web");
    return { ...outageOn(world, ns), says: /the port named "web"/, follow: pasteAll(world) };
  });

  remedy("TargetPortMismatch", "in the health check", async () => {
    const ns = await site({ podAnnotations: { [ports]: "8080" } }, { "healthcheck-port": "8081" });
    return { ...outageOn(world, ns), says: /goes to port 8081/, follow: pasteAll(world) };
  });
});

describe("the network", () => {
  function ownGroup(name: string) {
    const group = world.aws.ec2.addSecurityGroup({ vpcId: world.network.vpc.id, name });
    group.ingress.push({ protocol: "tcp", fromPort: 80, toPort: 80, peer: "10.0.0.0/8" });
    return group.id;
  }

  remedy("TargetsUnreachable", "an ALB with the user's own security group", async () => {
    const ns = await site({}, { "security-groups": ownGroup("alb") });
    return {
      ...outageOn(world, ns),
      says: /admits the load balancer on TCP port 8080.*Target.Timeout/,
      follow: pasteAll(world),
    };
  });

  remedy("TargetsUnreachable", "an NLB, which does not say so", async () => {
    const ns = await site(nlb({ "security-groups": ownGroup("nlb") }));
    return { ...outageOn(world, ns, "Service"), says: /No rule of security group sg-/, follow: pasteAll(world) };
  });

  remedy("NoHealthyTarget", "every pod in a zone that the load balancer lacks", async () => {
    const [first, second, third] = world.network.privateSubnets;
    const podSpec = { nodeSelector: { "topology.kubernetes.io/zone": third.zone } };
    const ns = await site({ podSpec }, { subnets: `${first.id},${second.id}` });
    const follow = () =>
      ns.annotate(ingresses, "web", { "alb.ingress.kubernetes.io/subnets": `${first.id},${second.id},${third.id}` });
    return { ...outageOn(world, ns), says: /has no subnet there.* Add a subnet of that zone/, follow };
  });
});

describe("the Service's backends", () => {
  remedy("NoPodsSelected", "a mistyped selector", async () => {
    const ns = await site();
    await serves(world, ns);
    await ns.patch(services, "web", { spec: { selector: { app: "wbe" } } });
    const follow = async (printed) => {
      await pasteAll(world)(printed);
      await ns.service("web");
    };
    return { ...outageOn(world, ns), says: /app=wbe, matches no pod. Correct the selector/, follow };
  });

  remedy(
    "NoPodsSelected",
    "a deleted Deployment behind instance targets, whose nodes are still registered",
    async () => {
      const ns = await site(nlb({ "nlb-target-type": "instance" }));
      await serves(world, ns);
      await ns.delete(deployments, "web");
      return { ...outageOn(world, ns, "Service"), says: /deploy the pods/, follow: () => ns.deployment("web") };
    },
  );

  remedy("NoReadyPods", "pods that stop being ready", async () => {
    const ns = await site();
    const [pod] = await ns.readyPods("web", 1);
    await eventually(() => expect(Date.now() - Date.parse(pod.status.startTime)).toBeGreaterThan(4000));
    await annotatePods(ns, { [ready]: "false" });
    const follow = async (printed) => {
      await pasteAll(world)(printed);
      await annotatePods(ns, { [ready]: null });
    };
    return { ...outageOn(world, ns), says: /None of its pods is ready/, follow };
  });

  remedy("NoReadyPods", "a Deployment that may not create its pods", async () => {
    const ns = await site({ podSpec: { serviceAccountName: "missing", priorityClassName: "missing" } });
    const follow = async (printed) => {
      await pasteAll(world)(printed);
      await ns.deployment("web");
    };
    return { ...outageOn(world, ns), says: /Deployment web has not created its pods/, follow };
  });

  remedy("NoEligibleNodes", "every node is excluded", async () => {
    const ns = await site({ serviceType: "NodePort" }, instance);
    await serves(world, ns);
    const label = async (value) => {
      const labels = { "node.kubernetes.io/exclude-from-external-load-balancers": value };
      for (const { metadata } of await ns.list(nodes)) await ns.patch(nodes, metadata.name, { metadata: { labels } });
    };
    await label("true");
    return { ...outageOn(world, ns), says: /Remove that label from some/, follow: () => label(null) };
  });

  remedy("NoEndpoints", "a Service without a selector", async () => {
    const ns = await world.namespace();
    await ns.deployment("web");
    await ns.apply({
      apiVersion: "v1",
      kind: "Service",
      metadata: { name: "web" },
      spec: { ports: [{ name: "http", port: 80, targetPort: 8080 }] },
    });
    await ns.ingress("web");
    return { ...outageOn(world, ns), says: /Give it a selector/, follow: () => ns.service("web") };
  });
});

remedy("ReadinessGateClosed", "a rollout whose new pods lack the path that is checked", async () => {
  const ns = await site();
  await serves(world, ns);
  await ns.readyPods("web", 1);
  await ns.deployment("web", { replicas: 1, podSpec: probed, podAnnotations: { [statuses]: "/healthz=200" } });
  const name = await eventually(
    async () => (await ns.list(pods)).find(({ metadata }) => metadata.annotations?.[statuses]).metadata.name,
  );
  await eventually(async () => expect(await healthOf(ns)).toBe("Waiting ReadinessGateClosed"));
  for (const args of [
    ["explain", `pod/${ns.name}/${name}`],
    ["doctor", "--check=gates", "--patience=0s", "-n", ns.name],
  ])
    expect((await ballast(world, args)).stdout).toContain("healthcheck-path=/healthz");
  return {
    printed: warningOn(world, { kind: "Pod", namespace: ns.name, name }),
    says: /Target.ResponseCodeMismatch: Health checks failed with these codes: \[404\]/,
    follow: pasteAll(world),
    async works() {
      expect((await ns.readyPods("web", 1))[0].metadata.name).toBe(name);
      expect(await healthOf(ns)).toBe("");
    },
  };
});
