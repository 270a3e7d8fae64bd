// One release, from its first install to its removal. The tests run in order.
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, expect, test } from "vitest";
import { type Controller, controllerArguments } from "../../../sandbox/controller.ts";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import * as kinds from "../../../src/api/resources.ts";
import { packagePath } from "../../../src/common/package-path.ts";
import { connect } from "../../../src/kube/client.ts";
import { alb, nlb } from "../../support/balancers.ts";
import { baseValues, chart, enforcePolicies, helm } from "../../support/chart.ts";
import { placed } from "../../support/groups.ts";
import { eventually, Space, useWorld } from "../../support/world.ts";
import { reaches, targetGroup } from "../targets/fixture.ts";
import { imageForTest } from "./image.ts";
import { commandsOf, namespace, runDeployment, shell } from "./support.ts";

const { ingresses, pods, secrets, services } = kinds;
const world = useWorld({
  controller: false,
  permissions: "all",
  webhook: false,
  bare: true,
  aws: { region: "cn-north-1" },
  prepare: enforcePolicies,
});
const folder = mkdtempSync(join(tmpdir(), "ballast-test-"));
afterAll(() => rmSync(folder, { recursive: true }));

const manual = commandsOf("get-started/install.md");
const shop = () => new Space(world.kube, "shop");
const replicas: Controller[] = [];
let byHand: ReturnType<typeof targetGroup>;
let serial = 0;

function release(command: string, extraArgs = {}) {
  const ballast = {
    ...baseValues,
    fullnameOverride: "ballast",
    autoscalingGroups: [{ name: "main", minSize: 0, maxSize: 2 }],
    rbac: { secrets: [{ namespace: "shop", names: ["login"] }] },
    webhookConfig: { timeoutSeconds: 30 },
    logLevel: "debug",
    extraArgs: { "health-poll-interval": "1h", ...extraArgs },
  };
  const values = { ballast, targetGroupArn: byHand.arn };
  return helm([command, "ballast", join(folder, "shop")], { values, kubeconfig: world.cluster.kubeconfig });
}

function newPod(options = {}) {
  const metadata = { namespace: "shop", name: `web-${++serial}`, labels: { app: "web" } };
  return world.kube.create(pods, { metadata, spec: { containers: [{ name: "web", image: "web" }] } }, options);
}

function newService(name: string, spec = {}, annotations = {}, options = {}) {
  const metadata = { namespace: "shop", name, annotations };
  return world.kube.create(
    services,
    { metadata, spec: { type: "LoadBalancer", ports: [{ port: 80 }], ...spec } },
    options,
  );
}

const dryRun = { dryRun: true };
const gatesOf = (pod) => pod.spec.readinessGates?.length ?? 0;
const healthOf = async (name: string) => {
  const { annotations = {} } = (await shop().get(ingresses, name)).metadata;
  return [annotations["ballast/health"], annotations["ballast/reason"]].filter(Boolean).join(" ");
};

test("a chart that holds Ballast, a binding, an Ingress and a Service installs while no controller runs", async () => {
  cpSync(packagePath("test", "fixtures", "shop"), join(folder, "shop"), { recursive: true });
  cpSync(chart, join(folder, "shop", "charts", "ballast"), { recursive: true });
  cpSync(chart, join(folder, "charts", "ballast"), { recursive: true });
  byHand = targetGroup(world);
  world.aws.autoScaling.addGroup(placed(world, "main", { desired: 0, max: 2 }));
  expect(await release("install")).toContain("STATUS: deployed");
  expect((await shop().get(targetGroupBindings, "by-hand")).spec).not.toHaveProperty("targetType");
});

test("until one runs, only a Service that would be left to the cloud provider unasked is refused", async () => {
  await eventually(() => expect(newService("bare", {}, {}, dryRun)).rejects.toThrow(/"mservice.elbv2.k8s.aws"/));
  await newService("inside", { type: "ClusterIP" });
  await newService("classed", { loadBalancerClass: "example.com/other" });
  await newService("classic", {}, { [nlb("type")]: "classic" });
  for (const type of ["", "nlb", "externl"]) {
    await expect(newService("bare", {}, { [nlb("type")]: type }, dryRun)).rejects.toThrow(/"mservice.elbv2.k8s.aws"/);
  }
  await newService("claimed", {}, { [nlb("type")]: "nlb-ip" }, dryRun);
  await newService("missed", {}, { [nlb("type")]: "classic" });
  const untyped = { metadata: { annotations: { [nlb("type")]: null } } };
  await world.kube.patch(services, { namespace: "shop", name: "missed" }, untyped);
  const { metadata } = await shop().get(targetGroupBindings, "by-hand");
  // Creation times are to the second, and only a pod that is younger than its binding was missed.
  await eventually(async () =>
    expect(Date.parse((await newPod(dryRun)).metadata.creationTimestamp)).toBeGreaterThan(
      Date.parse(metadata.creationTimestamp),
    ),
  );
  const template = { metadata: { namespace: "shop", name: "missed", labels: { app: "web" } } };
  await world.kube.create(pods, { ...template, spec: { containers: [{ name: "web", image: "web" }] } });
});

test("everything converges once it runs, with the chart's arguments, RBAC and IAM policies, in China", async () => {
  replicas.push(world.controller, await world.newController());
  await runDeployment(world, "ballast", replicas);
  await Promise.all([shop().hostname("web"), shop().hostname("web", services)]);
  expect((await reaches(shop(), "by-hand")).spec).toMatchObject({ targetType: "ip" });
  await eventually(() => expect(byHand.healthy()).toHaveLength(2));
  expect([...world.aws.elb.loadBalancers.keys()].filter((arn) => arn.startsWith("arn:aws-cn:"))).toHaveLength(3);
  await shop().deployment("batch", { replicas: 1, podSpec: { nodeSelector: { group: "main" } } });
  await shop().readyPods("batch", 1);
  const complaints = replicas
    .flatMap(({ logs }) => logs)
    .filter((line) => /forbidden|denied/i.test(JSON.stringify(line)));
  expect(complaints).toEqual([]);
});

test("the pod and the Service that the webhooks missed are reported, and no others", async () => {
  await shop().event(pods, "missed", /Warning ReadinessGateMissed: .*by-hand.*kubectl delete pod -n shop missed/);
  await shop().event(services, "missed", /Warning ServiceClassMissed/);
  const reported = (await world.events()).filter(({ reason }) => reason === "ServiceClassMissed");
  expect(reported.map(({ involvedObject }) => involvedObject.name)).toEqual(["missed"]);
});

test("new pods get their gates, new Services the class, and kubectl prints what is wrong with an annotation", async () => {
  await eventually(async () => expect(gatesOf(await newPod(dryRun))).toBe(3));
  for (const annotations of [{}, { [nlb("type")]: "external" }]) {
    expect((await newService("bare", {}, annotations, dryRun)).spec?.loadBalancerClass).toBe("service.k8s.aws/nlb");
  }
  const becomePublic = { spec: { type: "LoadBalancer" } };
  const changed = await world.kube.patch(services, { namespace: "shop", name: "inside" }, becomePublic, dryRun);
  expect(changed.spec?.loadBalancerClass).toBe("service.k8s.aws/nlb");
  const printed = await shell(
    world,
    folder,
    `kubectl -n shop annotate --dry-run=server ingress web ${alb("scheme")}=public
     kubectl -n shop annotate --dry-run=server service web ${nlb("healthcheck-intervall")}=10`,
  );
  expect(printed).toMatch(/Warning: .*scheme.*"public".*internet-facing/);
  expect(printed).toMatch(/Warning: .*healthcheck-intervall.*Did you mean/);
});

test("its ServiceAccount can read only the Secrets that it was given, and change only its own webhooks and Leases", async () => {
  const kube = await connect({ kubeconfig: await world.cluster.kubeconfigFor({ namespace, name: "ballast" }) });
  const answers = await Promise.all([
    kube.can("watch", secrets, { namespace: "shop", name: "login" }),
    kube.can("get", secrets, { namespace: "shop", name: "other" }),
    kube.can("list", secrets, { namespace }),
    kube.can("create", secrets, { namespace }),
    kube.can("patch", kinds.mutatingWebhookConfigurations, { name: "other" }),
    kube.can("update", kinds.leases, { namespace, name: "kube-scheduler" }),
    kube.can("delete", kinds.nodes),
    kube.can("create", pods),
    kube.can("update", kinds.configMaps, { namespace: "shop", name: "settings" }),
  ]).finally(() => kube.close());
  expect(answers).toEqual([true, false, false, false, false, false, false, false, false]);
});

test("a failed or held Ingress says so in its annotations, for as long as that lasts", async () => {
  await shop().annotate(ingresses, "web", { [alb("scheme")]: "public" });
  await eventually(async () => expect(await healthOf("web")).toMatch(/^Failed InvalidAnnotation: .*"public"/));
  await shop().annotate(ingresses, "web", { [alb("scheme")]: null, [alb("tags")]: "a=b", "ballast/paused": "true" });
  await eventually(async () => expect(await healthOf("web")).toMatch(/^Held Paused: /));
  await shop().annotate(ingresses, "web", { "ballast/paused": null });
  await eventually(async () => expect(await healthOf("web")).toBe(""));
});

test("no secret reaches a log, an Event, an annotation or Ballast's records", async () => {
  const clientSecret = "hunter2-hunter2";
  await shop().apply({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "login" },
    stringData: { clientID: "id", clientSecret },
  });
  const at = "https://login.example.com";
  const provider = {
    issuer: at,
    authorizationEndpoint: at,
    tokenEndpoint: at,
    userInfoEndpoint: at,
    secretName: "login",
  };
  await shop().annotate(ingresses, "web", {
    [alb("certificate-arn")]: world.aws.acm.addCertificate({ domains: ["shop.example.com"] }).arn,
    [alb("auth-type")]: "oidc",
    [alb("auth-idp-oidc")]: JSON.stringify(provider),
  });
  await eventually(() => expect(world.aws.snapshot()).toContain(clientSecret));
  const records = () => world.kube.list(kinds.configMaps, { namespace });
  await eventually(async () => expect(JSON.stringify(await records())).toMatch(/HTTPS/));
  const key = (await world.kube.get(secrets, { namespace, name: "ballast-webhook" }))?.data?.["tls.key"] ?? "";
  const said = JSON.stringify([
    replicas.map(({ logs }) => logs),
    await world.events(),
    await records(),
    await shop().list(ingresses),
  ]);
  for (const secret of [clientSecret, btoa(clientSecret), key, atob(key).split("\n")[1]])
    expect(said).not.toContain(secret);
});

test("no admission fails through an upgrade, a rollback and a CRD update, and a restart changes nothing", async () => {
  const served = async () => {
    const { data = {} } = (await world.kube.get(secrets, { namespace, name: "ballast-webhook" })) ?? {};
    return new X509Certificate(atob(data["tls.crt"] ?? "")).serialNumber;
  };
  await shop().annotate(ingresses, "web", { [alb("tags")]: "a=c", "ballast/paused": "true" });
  await eventually(async () => expect(await healthOf("web")).toMatch(/^Held/));
  const [first, mark, before] = [await served(), world.mark(), await shop().get(ingresses, "web")];
  const gates: number[] = [];
  let isDone = false;
  const admitting = (async () => {
    while (!isDone) {
      gates.push(gatesOf(await newPod(dryRun)));
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
  })();
  try {
    await release("upgrade", { "drift-interval": "10m" });
    await helm(["rollback", "ballast"], { kubeconfig: world.cluster.kubeconfig });
    await shell(world, folder, manual.get("Update the CRDs"));
    expect(await served()).toBe(first);
  } finally {
    isDone = true;
    await admitting;
  }
  expect(new Set(gates)).toEqual(new Set([3]));

  // A new leader leaves the annotations as they are, and both replicas come back with the same certificate.
  await Promise.all(replicas.map((replica) => replica.stop()));
  const raised = async () => (await shop().events(ingresses, "web")).filter(({ reason }) => reason === "Paused").length;
  const raisedBefore = await raised();
  await runDeployment(world, "ballast", replicas);
  await eventually(async () => expect(await raised()).toBeGreaterThan(raisedBefore));
  expect(await served()).toBe(first);
  expect((await shop().get(ingresses, "web")).metadata.resourceVersion).toBe(before.metadata.resourceVersion);
  expect(mark.writes()).toEqual([]);
  await shop().annotate(ingresses, "web", { "ballast/paused": null });
});

test("the image's files run alone, as an unprivileged user, from a read-only folder", async () => {
  const run = imageForTest(await world.cluster.kubeconfigFor({ namespace, name: "ballast" }));
  const spare = await world.newController();
  const [, ...args] =
    (await world.kube.get(kinds.deployments, { namespace, name: "ballast" }))?.spec?.template.spec?.containers[0]
      ?.args ?? [];
  const flags = controllerArguments(world, spare.ports, [...args, `--webhook-bind-port=${spare.ports.webhook}`]);
  const controller = run(["run", ...flags], world.env);
  controller.stderr.resume();
  expect(await text(run(["sandbox"]).stderr)).toContain("The container image has no sandbox.");
  await eventually(async () => expect((await spare.get("health", "/readyz")).status).toBe(200));
  controller.kill("SIGTERM");
  expect(await once(controller, "exit")).toEqual([0, null]);
});

test("the manual's uninstall leaves no finalizer, no waiting gate and nothing in AWS", async () => {
  const metadata = {
    namespace: "shop",
    name: "stuck",
    labels: { app: "web" },
    annotations: { "sandbox.ballast/healthy": "false" },
  };
  expect(
    gatesOf(await world.kube.create(pods, { metadata, spec: { containers: [{ name: "web", image: "web" }] } })),
  ).toBe(3);
  await shell(world, folder, manual.get("Delete the load balancers"));
  await Promise.all(replicas.map((replica) => replica.stop()));
  const stuck = await shop().get(pods, "stuck");
  const conditions = stuck.status?.conditions?.filter(({ type }) => type.startsWith("target-health"));
  expect(conditions?.map(({ status }) => status)).toEqual(["True", "True", "True"]);
  const left = (
    await Promise.all([ingresses, services, targetGroupBindings].map((kind) => world.kube.list(kind)))
  ).flat();
  expect(left.flatMap(({ metadata }) => metadata.finalizers ?? [])).toEqual([]);
  expect([...world.aws.elb.loadBalancers.values()].map(({ name }) => name)).toEqual([byHand.name]);

  await shell(world, folder, manual.get("Remove the release"));
  expect(await world.kube.list(kinds.mutatingWebhookConfigurations)).toEqual([]);
  expect(await world.kube.list(kinds.configMaps, { labelSelector: "ballast/state" })).toEqual([]);
  expect(await world.root.find(kinds.ingressClasses, "alb")).toBeDefined();
});
