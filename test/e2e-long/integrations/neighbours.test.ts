// The guides to Auto Mode, ExternalDNS and a service mesh, on the chart's own pods. The tests run in order.

import { describe, expect, onTestFinished, test } from "vitest";
import { startDataPlane } from "../../../sandbox/dataplane/index.ts";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { ingressClasses, ingresses, nodes, pods, services } from "../../../src/api/resources.ts";
import { packagePath } from "../../../src/common/package-path.ts";
import { commandsOf, shell } from "../../e2e/chart/support.ts";
import { targetGroup } from "../../e2e/targets/fixture.ts";
import { injectSidecars } from "../../e2e/targets/sidecar.ts";
import { alb, nlb } from "../../support/balancers.ts";
import { ballast } from "../../support/command.ts";
import { discoveryTag, placed } from "../../support/groups.ts";
import { addKind } from "../../support/kinds.ts";
import { findingOn, paste, remedy } from "../../support/remedies/index.ts";
import { eventually, useWorld } from "../../support/world.ts";
import { fileOf, forTheChart, install, valuesOf } from "./support.ts";

const world = useWorld({ ...forTheChart, nodes: 0 });
const healthOf = ({ metadata }) => metadata.annotations?.["ballast/health"];

test("beside Auto Mode, Ballast serves its own class and leaves the rest alone", async () => {
  const { aws, root } = world;
  const labels = { "eks.amazonaws.com/compute-type": "auto", "karpenter.sh/nodepool": "general-purpose" };
  const tags = { "eks:eks-cluster-name": "sandbox", "kubernetes.io/cluster/sandbox": "owned" };
  const instances = await world.addNodes(3, { node: { labels }, tags });
  const theirs = await world.namespace({ name: "theirs" });
  const bindings = await addKind(world, "eks.amazonaws.com/v1", "TargetGroupBinding", "targetgroupbindings");
  await addKind(world, "eks.amazonaws.com/v1", "IngressClassParams", "ingressclassparams", false);
  const group = targetGroup(world);
  for (const one of [...aws.elb.loadBalancers.values(), ...aws.elb.targetGroups.values()]) {
    one.tags = { "eks:eks-cluster-name": "sandbox", "ingress.eks.amazonaws.com/stack": "theirs/web" };
  }
  await eventually(() =>
    theirs.apply(`
      { apiVersion: eks.amazonaws.com/v1, kind: IngressClassParams, metadata: { name: alb } }
---
      apiVersion: networking.k8s.io/v1
      kind: IngressClass
      metadata: { name: alb, annotations: { ingressclass.kubernetes.io/is-default-class: "true" } }
      spec:
        controller: eks.amazonaws.com/alb
        parameters: { apiGroup: eks.amazonaws.com, kind: IngressClassParams, name: alb }
---
      apiVersion: eks.amazonaws.com/v1
      kind: TargetGroupBinding
      metadata: { name: web }
      spec: { targetGroupARN: "${group.arn}", serviceRef: { name: web, port: 80 } }`),
  );
  await expect(install(world)).rejects.toThrow(/IngressClass "alb".* exists/);
  aws.autoScaling.addGroup(placed(world, "extra", { desired: 0, max: 2, zones: "a" }));
  const extraArgs = { "scan-interval": "1s", "scale-down-unneeded-time": "1s", "scale-down-delay-after-add": "1s" };
  await install(world, {
    ...valuesOf("auto-mode"),
    autoDiscovery: { clusterName: "any", tags: [discoveryTag] },
    extraArgs,
  });

  await theirs.ingress("web");
  await theirs.app("web", { serviceType: "LoadBalancer" });
  await theirs.apply({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "edge", annotations: { [nlb("type")]: "external", [nlb("nlb-target-type")]: "ip" } },
    spec: {
      type: "LoadBalancer",
      loadBalancerClass: "eks.amazonaws.com/nlb",
      selector: { app: "web" },
      ports: [{ port: 80 }],
    },
  });
  // Auto Mode's own webhook would have given it a class.
  expect((await theirs.get(services, "web")).spec).not.toHaveProperty("loadBalancerClass");
  for (const { spec } of await theirs.readyPods("web")) {
    expect([spec.readinessGates, spec.containers[0].lifecycle]).toEqual([undefined, undefined]);
  }

  const ours = await world.namespace({ name: "ours" });
  await ours.service("web");
  await ours.apply({
    apiVersion: "networking.k8s.io/v1",
    kind: "Ingress",
    metadata: { name: "web", annotations: { [alb("target-type")]: "ip" } },
    spec: { ingressClassName: "ballast", defaultBackend: { service: { name: "web", port: { number: 80 } } } },
  });
  await ours.deployment("web");
  await Promise.all([ours.hostname("web"), ours.readyPods("web")]);
  await eventually(async () => {
    const { stdout, code } = await ballast(world, ["doctor"]);
    expect(stdout).not.toMatch(/^(WARN|FAIL)/m);
    expect(stdout, `exit ${code}`).toMatch(/ passed/);
  });

  const objects = [
    ...(await Promise.all([ingresses, services, bindings].map((kind) => theirs.list(kind)))).flat(),
    await root.get(ingressClasses, "alb"),
    ...(await root.list(nodes)),
  ];
  expect(objects).toHaveLength(5 + instances.length);
  const marks = objects.flatMap(({ metadata, spec }) => [
    ...(metadata.finalizers ?? []),
    ...Object.keys(metadata.annotations ?? {}).filter((key) => key.startsWith("ballast/")),
    ...(spec?.taints ?? []),
  ]);
  expect(marks).toEqual([]);
  expect(
    (await world.events()).filter(({ metadata, type }) => metadata.namespace === "theirs" && type === "Warning"),
  ).toEqual([]);
  expect(aws.elb.loadBalancers.size).toBe(2);
  expect(JSON.stringify(aws.writes())).not.toMatch(
    new RegExp([group.name, ...instances.map(({ id }) => id)].join("|")),
  );

  await ours.delete(ingresses, "web");
  await ours.gone(ingresses, "web");
  await root.delete(ingressClasses, "alb");
  await theirs.delete(ingresses, "web");
});

test("ExternalDNS sees a hostname through an invalid edit and a replacement", async () => {
  const { extraArgs } = valuesOf("external-dns");
  await install(world, { extraArgs: { ...extraArgs, "min-target-group-drain-time": "0s" } });
  const shop = await world.namespace({ name: "shop" });
  await shop.apply(fileOf("external-dns", "edge.yaml"));
  await shop.deployment("web");
  const first = await shop.hostname("edge", services);
  const { metadata } = await shop.get(services, "edge");
  expect(healthOf({ metadata })).toBeUndefined();

  await shop.annotate(services, "edge", { [nlb("scheme")]: "public" });
  await eventually(async () => expect(healthOf(await shop.get(services, "edge"))).toBe("Failed"));
  await shop.annotate(services, "edge", { [nlb("scheme")]: "internal", "ballast/paused": "true" });
  await eventually(async () => expect(healthOf(await shop.get(services, "edge"))).toBe("Held"));
  await shop.annotate(services, "edge", { "ballast/paused": null });
  await eventually(async () => expect(await shop.hostname("edge", services)).not.toBe(first));

  // Every version of the Service since its first address.
  const seen = new Set();
  const { resourceVersion } = metadata;
  for await (const { object } of world.kube.watch(services, {
    namespace: "shop",
    resourceVersion,
    timeoutSeconds: 20,
    onOpen() {},
  })) {
    if (object.metadata.name) seen.add(object.status.loadBalancer.ingress?.map(({ hostname }) => hostname).join());
    if (seen.size > 1) break;
  }
  expect([...seen]).toEqual([first, expect.stringMatching(/^k8s-shop-edge-[^,]+$/)]);
});

remedy("TGB006", "let the chart's delay run on a tainted pool", async () => {
  const space = await world.namespace({ name: "by-node" });
  await space.app("web", { serviceType: "NodePort" });
  await space.readyPods("web");
  await space.ingress("web", { annotations: { "target-type": "instance" } });
  await world.addNodes(1, {
    node: { labels: { "karpenter.sh/nodepool": "spare" }, taints: [{ key: "spare", effect: "NoSchedule" }] },
  });
  return {
    printed: findingOn(world, "spare", "--check=bindings"),
    says: /from the root of your checkout/,
    follow: ({ commands }) => paste(world, `cd '${packagePath()}'; ${commands[0]}`),
    works: async () =>
      expect(await world.kube.list(pods, { labelSelector: "app.kubernetes.io/name=termination-delay" })).toHaveLength(
        4,
      ),
  };
});

remedy("TGB006", "add a second pool's taint, and keep the first's and the delay", async () => {
  const node = { labels: { "karpenter.sh/nodepool": "gpu" }, taints: [{ key: "gpu", effect: "NoSchedule" }] };
  await world.addNodes(1, { node });
  return {
    printed: findingOn(world, /gpu|spare/, "--check=bindings"),
    says: /"terminationDelaySeconds":180/,
    follow: ({ commands }) => paste(world, `cd '${packagePath()}'; ${commands[0]}`),
    works: async () =>
      expect(await world.kube.list(pods, { labelSelector: "app.kubernetes.io/name=termination-delay" })).toHaveLength(
        5,
      ),
  };
});

describe("a service mesh", () => {
  test("the gateway is checked on its status port, and its restarted pods have a gate and a sleep", async () => {
    const plane = await startDataPlane(world);
    onTestFinished(() => plane.stop());
    const mesh = await world.namespace({ name: "istio-ingress" });
    await mesh.app("istio-ingress", { port: 80 });
    await mesh.readyPods("istio-ingress");
    await mesh.apply(fileOf("service-mesh", "gateway.yaml"));
    await mesh.hostname("mesh");
    const [{ spec }] = await mesh.list(targetGroupBindings);
    expect(spec.networking.ingress.flatMap(({ ports }) => ports.map(({ port }) => port))).toEqual([80, 15021]);
    const { healthCheck } = world.aws.elb.targetGroups.get(spec.targetGroupARN);
    expect([String(healthCheck.port), healthCheck.path]).toEqual(["15021", "/healthz/ready"]);
    await shell(
      world,
      world.cluster.dir,
      commandsOf("integrations/service-mesh.md").get("Send traffic to the mesh's gateway"),
    );
    await eventually(async () => {
      const protectedPod = {
        readinessGates: [{}],
        containers: [{ lifecycle: { preStop: { sleep: { seconds: 70 } } } }],
      };
      expect((await mesh.readyPods("istio-ingress")).map((pod) => pod.spec)).toMatchObject([
        protectedPod,
        protectedPod,
      ]);
    });
  });

  const proxy = { name: "proxy", image: "proxy" };
  const ownHook = { preStop: { exec: { command: ["wait"] } } };
  const sleeps = { preStop: { sleep: { seconds: 70 } } };
  const cases = [
    { kind: "plain", path: "containers/-", value: proxy, hook: sleeps },
    { kind: "first", path: "containers/0", value: proxy, hook: sleeps },
    { kind: "native", path: "initContainers", value: [{ ...proxy, restartPolicy: "Always" }], hook: undefined },
    { kind: "hooked", path: "containers/-", value: { ...proxy, lifecycle: ownHook }, hook: ownHook },
  ].flatMap((one) => [`a-${one.kind}`, `z-${one.kind}`].map((name) => ({ ...one, name })));

  test.each(cases)("a $kind proxy from the webhook $name", async ({ name, path, value, hook }) => {
    const space = await world.namespace({ name });
    onTestFinished(await injectSidecars(world, name, { name, patch: [{ op: "add", path: `/spec/${path}`, value }] }));
    await Promise.all([space.service("web"), space.ingress("web")]);
    const metadata = { namespace: name, name: "web", labels: { app: "web" } };
    const pod = { metadata, spec: { containers: [{ name: "web", image: "web" }] } };
    await eventually(async () => {
      const { spec } = await world.kube.create(pods, pod, { dryRun: true });
      const hooks = [...spec.containers, ...(spec.initContainers ?? [])].map((one) => [one.name, one.lifecycle]);
      expect(Object.fromEntries(hooks)).toStrictEqual({ web: sleeps, proxy: hook });
      expect([spec.terminationGracePeriodSeconds, spec.readinessGates?.length]).toEqual([100, 1]);
    });
  });
});
