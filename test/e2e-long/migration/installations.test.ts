// `ballast migrate`, where something is in the way, and where upstream does not come from Helm. The tests run in order.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { installGatewayApi } from "../../../sandbox/gateway-api.ts";
import { parseManifests } from "../../../sandbox/manifests.ts";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { gatewayClasses, gateways } from "../../../src/api/gateway.ts";
import { loadBalancerConfigurations } from "../../../src/api/gateway-configuration.ts";
import * as kinds from "../../../src/api/resources.ts";
import { ingressClassParams } from "../../../src/balancing/stacks/caches.ts";
import { latestRevisions, setStatus } from "../../../src/migration/helm-storage.ts";
import { shell } from "../../e2e/chart/support.ts";
import {
  helmIn,
  image,
  installedState,
  migrate,
  mustMigrate,
  names,
  system,
  worldOptions,
} from "../../migrate/scene.ts";
import { competeForLeases, convergedUnderStandIns, editPods, expectSafe, standIns } from "../../migrate/stand-ins.ts";
import { chart } from "../../support/chart.ts";
import { ballast } from "../../support/command.ts";
import { gateway, listener } from "../../support/gateways.ts";
import { stockLoadBalancerPolicy } from "../../support/stock-policy.ts";
import { behaviourAnnotations, eventually, Space, useWorld } from "../../support/world.ts";

const world = useWorld({ ...worldOptions, nodes: 1 });
const balancers = "--controllers=load-balancers";
const shop = () => new Space(world.kube, "shop");
const markUpstream = (metadata: object) => system(world).patch(kinds.deployments, names.lbc, { metadata });
const setArguments = (...more: string[]) =>
  editPods(world, names.lbc, ({ containers: [{ args }] }) => args.splice(3, args.length, ...more));
let stopCompeting: () => Promise<void>;

beforeAll(async () => {
  await convergedUnderStandIns(world);
  stopCompeting = await competeForLeases(world);
});
afterAll(() => stopCompeting?.());

function file(name: string, content: unknown): string {
  const path = join(world.cluster.dir, name);
  mkdirSync(join(path, ".."), { recursive: true });
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
  return path;
}

async function report(...args: string[]) {
  const { code, stdout, stderr } = await migrate(world, balancers, "-o=json", ...args);
  expect(stdout, stderr).not.toBe("");
  const { controllers, ...rest } = JSON.parse(stdout);
  return { code, ...rest, ...controllers[0] };
}

/** `--apply` must refuse for this reason alone, and change nothing. */
async function blocker(code: string, ...args: string[]) {
  const before = await installedState(world);
  const outcome = await report("--apply", image, ...args);
  expect(outcome).toMatchObject({ code: 2, outcome: "blocked", blockers: [{ code }] });
  expect(await installedState(world)).toEqual(before);
  return outcome.blockers[0];
}

const expectClear = async (...args: string[]) => expect(await report(...args)).toMatchObject({ code: 0, blockers: [] });

test("a role that lacks an action blocks, and names it", async () => {
  const older = JSON.parse(JSON.stringify(stockLoadBalancerPolicy).replace(":SetRulePriorities", ":Nothing"));
  world.aws.iam.addRole({ name: "lbc", policy: older });
  expect((await blocker("IAM001")).evidence).toContain("elasticloadbalancing:SetRulePriorities");
  world.aws.iam.addRole({ name: "lbc", policy: stockLoadBalancerPolicy });
  await expectClear();
});

test("a refused flag blocks, until it is replaced or ignored", async () => {
  await setArguments("--feature-gates=ALBTargetControlAgent=true");
  await blocker("MOVE001");
  await expectClear("--feature-gates=ALBTargetControlAgent=false");
  expect(JSON.stringify((await report("--ignore=MOVE001")).values)).not.toContain("ALBTargetControlAgent");
  await setArguments();
});

test("a write to AWS blocks, also one that the user's own values would cause", async () => {
  const values = file("tags.yaml", "extraArgs: { default-tags: team=other }");
  const outcome = await report("--apply", image, "-f", values);
  expect(outcome.code).toBe(2);
  expect(outcome.blockers).toContainEqual(
    expect.objectContaining({ code: "MOVE003", evidence: expect.stringContaining("team") }),
  );
  await blocker("ValuesConflict", "-f", file("dry.yaml", "dryRun: true"));
  await blocker("ChartNotRendered", "-f", file("typo.yaml", "replicaCuont: 3"));
});

test("a GlobalAccelerator that upstream serves blocks, and no flag overrides that", async () => {
  await world.root.apply(`
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: { name: globalaccelerators.aga.k8s.aws }
    spec:
      group: aga.k8s.aws
      scope: Namespaced
      names: { kind: GlobalAccelerator, plural: globalaccelerators }
      versions: [{ name: v1beta1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }]`);
  const accelerator = (finalizers: string[]) =>
    shop().apply({
      apiVersion: "aga.k8s.aws/v1beta1",
      kind: "GlobalAccelerator",
      metadata: { name: "front", finalizers },
    });
  await eventually(() => accelerator(["aga.k8s.aws/resources"]));
  expect((await blocker("UnservedKind", "--ignore=MOVE002")).evidence).toContain("GlobalAccelerator shop/front");
  await accelerator([]);
});

test("a network policy for upstream's pods blocks, until it covers Ballast's", async () => {
  const policy = (...values: string[]) => ({
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { name: "controller" },
    spec: { podSelector: { matchExpressions: [{ key: "app.kubernetes.io/name", operator: "In", values }] } },
  });
  await system(world).apply(policy(names.lbc));
  await blocker("NetworkPolicy");
  await system(world).apply(policy(names.lbc, "ballast"));
  await expectClear();
});

test("an EKS add-on blocks", async () => {
  const { managedFields } = (await system(world).get(kinds.deployments, names.lbc)).metadata;
  await markUpstream({
    managedFields: managedFields.map((one) => (one.manager === "helm" ? { ...one, manager: "eks" } : one)),
  });
  expect((await blocker("ManagedElsewhere")).fix).toContain("--preserve");
  await markUpstream({ managedFields });
});

test("a sidecar, and a variable that refers to another, block until the values settle them", async () => {
  const proxy = { name: "proxy", image: "proxy" };
  const variable = { name: "TEAM", value: "$(OWNER)" };
  await editPods(world, names.lbc, (pod) => pod.containers.push(proxy));
  await blocker("Sidecar");
  const sidecar = file("sidecar.yaml", { initContainers: [{ ...proxy, restartPolicy: "Always" }] });
  await expectClear("-f", sidecar, "--ignore=Sidecar");
  await editPods(world, names.lbc, ({ containers }) => {
    containers.pop();
    containers[0].env = [...(containers[0].env ?? []), variable];
  });
  await blocker("Variable");
  const settled = await report("-f", file("env.yaml", { env: { TEAM: "shop" } }), "--ignore=Variable");
  expect(settled).toMatchObject({ code: 0, values: { env: { TEAM: "shop" } } });
  await editPods(world, names.lbc, ({ containers }) => containers[0].env.pop());
});

test("a record of a later format blocks, until the printed command removes it", async () => {
  await markUpstream({ annotations: { "ballast/migration": '{"version":2}' } });
  await shell(world, world.cluster.dir, (await blocker("UnknownRecord")).commands[0]);
  await expectClear();
});

test("a release of upstream that Helm has not finished blocks, until it has", async () => {
  const mark = async (status: string) => {
    const [latest] = await latestRevisions(world.kube, { namespace: "kube-system", name: names.lbc }, 1);
    await setStatus(world.kube, latest, status);
  };
  await mark("pending-upgrade");
  const { commands } = await blocker("ReleaseInProgress");
  expect(await shell(world, world.cluster.dir, commands[0])).toContain("pending-upgrade");
  await mark("deployed");
  await expectClear();
});

test("another release of Ballast's name blocks, until another name is chosen or it is uninstalled", async () => {
  const empty = dirname(file("empty/Chart.yaml", { apiVersion: "v2", name: "empty", version: "1.0.0" }));
  await helmIn(world, ["install", "ballast", empty]);
  await blocker("ReleaseNameTaken");
  await expectClear("--release=ballast-two");
  await helmIn(world, ["uninstall", "ballast"]);
  await expectClear();
});

test("a second upstream under the same Lease's name blocks, until it is stopped", async () => {
  const { spec } = await system(world).get(kinds.deployments, names.lbc);
  const other = await world.namespace();
  await other.apply({ apiVersion: "apps/v1", kind: "Deployment", metadata: { name: names.lbc }, spec });
  const first = `--deployment=kube-system/${names.lbc}`;
  await blocker("LeaseNameTaken", first);
  await other.patch(kinds.deployments, names.lbc, { spec: { replicas: 0 } });
  await expectClear(first);
  await other.delete(kinds.deployments, names.lbc);
});

test("a Ballast that cannot start leaves upstream in charge and refuses nothing, and corrected values finish the switch", async () => {
  const unready = file("unready.yaml", { nodeSelector: { pool: "none" } });
  const outcome = await report("--apply", image, "-f", unready, "--timeout=3s");
  expect(outcome).toMatchObject({
    code: 1,
    outcome: "failed",
    failure: expect.stringContaining("nodes are available"),
  });
  expect((await system(world).get(kinds.deployments, names.lbc)).spec.replicas).toBe(2);
  await expectSafe(world);
  await mustMigrate(world, balancers, "--apply", image);
  const { stdout } = await ballast(world, ["doctor", "--check=webhooks,certificates"]);
  expect(stdout).toContain("2 checks passed");
});

test("an upgrade of upstream's release meanwhile revives no webhook and exposes no object, and --apply stops it again", async () => {
  await helmIn(world, ["upgrade", names.lbc, standIns.lbc, "--reuse-values"]);
  await expectSafe(world);
  // The upgrade has taken Helm's marks away.
  for (const [kind, name] of [
    [kinds.ingressClasses, "alb"],
    [ingressClassParams, "alb"],
    [kinds.serviceAccounts, names.lbc],
  ]) {
    const deleting = () =>
      world.kube.delete(kind, { namespace: kind.namespaced ? "kube-system" : undefined, name }, { dryRun: true });
    await eventually(() => expect(deleting()).rejects.toThrow(/Ballast uses it/));
  }
  const { steps } = await report("--apply");
  expect(steps.map(({ action }) => action)).toEqual(expect.arrayContaining(["protect", "stop"]));
});

test("a rollback is blocked while upstream would close the gates of every pod of a binding", async () => {
  await shop().deployment("web", { podAnnotations: { rolled: "out" } });
  await eventually(async () =>
    expect((await shop().readyPods("web")).map(({ spec }) => spec.readinessGates?.length)).toEqual([1, 1]),
  );
  const setHealthy = async (value: string) => {
    for (const { metadata } of await shop().list(kinds.pods))
      await shop().annotate(kinds.pods, metadata.name, { [behaviourAnnotations.healthy]: value });
  };
  await setHealthy("false");
  await eventually(async () =>
    expect((await report("--rollback", "--dry-run")).blockers).toMatchObject([{ code: "GatesWouldClose" }]),
  );
  await setHealthy("true");
  await eventually(() => expectClear("--rollback", "--dry-run"));
});

test("a rollback is blocked by a Gateway of Ballast's own class and by an imported certificate", async () => {
  const classOf = (name: string, controllerName: string) => ({
    apiVersion: gatewayClasses.apiVersion,
    kind: gatewayClasses.kind,
    metadata: { name },
    spec: { controllerName },
  });
  const setGateway = (gatewayClassName: string, listeners: object[]) =>
    shop().apply({ ...gateway(gatewayClassName, listeners), metadata: { name: "edge" } });
  const address = () => eventually(async () => (await shop().get(gateways, "edge")).status.addresses[0].value);
  await installGatewayApi(world.kube);
  await shop().apply(classOf("own", "ballast/gateway"), classOf("alb", "gateway.k8s.aws/alb"));
  const http = listener("HTTP:80");
  await setGateway("own", [http, listener("HTTPS:443", { tls: { certificateRefs: [{ name: "tls" }] } })]);
  const before = await address();
  const code = "NotServedByUpstream";
  expect((await report("--rollback", "--dry-run")).blockers).toMatchObject([
    { code, fix: expect.stringContaining("class with controllerName: gateway.k8s.aws/alb, which keeps the load") },
    { code, evidence: expect.stringContaining("imported from Secret shop/tls") },
  ]);
  await expectClear("--rollback", "--dry-run", `--ignore=${code}`);

  const { arn } = world.aws.acm.addCertificate({ domains: ["shop.example.com"] });
  const listenerConfigurations = [{ protocolPort: "HTTPS:443", defaultCertificate: arn }];
  const { apiVersion, kind } = loadBalancerConfigurations;
  await shop().apply({ apiVersion, kind, metadata: { name: "edge" }, spec: { listenerConfigurations } });
  const parametersRef = { group: "gateway.k8s.aws", kind, name: "edge" };
  await shop().patch(gateways, "edge", { spec: { gatewayClassName: "alb", infrastructure: { parametersRef } } });
  await expectClear("--rollback", "--dry-run");
  await eventually(async () => {
    const { metadata, status } = await shop().get(gateways, "edge");
    expect(status.conditions[0].observedGeneration).toBe(metadata.generation);
  });
  expect(await address()).toBe(before);
  await shop().delete(gateways, "edge");
  await shop().gone(gateways, "edge");
  await shop().delete(gatewayClasses, "alb");
  await shop().gone(gatewayClasses, "alb");
  await shop().delete(gatewayClasses, "own");
  await shop().gone(gatewayClasses, "own");
});

test("a rollback waits while a replaced load balancer overlaps with its successor", async () => {
  const setFlags = (extraArgs: object) => helmIn(world, ["upgrade", "ballast", chart, "--reuse-values"], { extraArgs });
  await setFlags({ "min-target-group-drain-time": "0s" });
  await shop().annotate(kinds.ingresses, "web", { "alb.ingress.kubernetes.io/scheme": "internet-facing" });
  await eventually(async () => expect(await shop().hostname("web")).not.toContain("internal"));
  await eventually(async () =>
    expect(JSON.stringify(await system(world).list(kinds.configMaps))).toContain("Overlapping"),
  );
  expect((await report("--rollback", "--timeout=5s")).failure).toContain("--ignore=Busy");
  await expectSafe(world);
  await mustMigrate(world, balancers, "--apply");
  await setFlags({ "replacement-overlap": "0s" });
  await eventually(async () => expect(await shop().list(targetGroupBindings)).toHaveLength(1));
  await mustMigrate(world, balancers, "--rollback");
  expect(world.aws.elb.loadBalancers.size).toBe(1);
});

test("the CRDs of plain manifests cannot be deleted under Ballast", async () => {
  const { annotations } = (await system(world).get(kinds.deployments, names.lbc)).metadata;
  await markUpstream({ annotations: { "meta.helm.sh/release-name": null } });
  await mustMigrate(world, balancers, "--apply", image);
  const deleting = (name: string) => world.kube.delete(kinds.customResourceDefinitions, { name }, { dryRun: true });
  for (const name of ["targetgroupbindings.elbv2.k8s.aws", "loadbalancerconfigurations.gateway.k8s.aws"])
    await eventually(() => expect(deleting(name)).rejects.toThrow(/Ballast uses it/));
  await mustMigrate(world, balancers, "--rollback");
  await markUpstream({ annotations });
});

/** Does what the first step says, as the tool would after a commit, until none is left. */
async function commitUntilDone(direction: string, sync: (step) => Promise<unknown>) {
  const committed: string[] = [];
  for (;;) {
    const { code, steps, blockers } = await report(direction, image);
    expect(blockers).toEqual([]);
    if (code === 0) return committed;
    const step = steps.find(({ taken }) => !taken);
    expect(committed).not.toContain(step.action);
    committed.push(step.action);
    await sync(step);
    await expectSafe(world);
  }
}

const scale = (name: string, replicas: number) => system(world).patch(kinds.deployments, name, { spec: { replicas } });
const installBallast = (values: object, ...flags: string[]) =>
  helmIn(world, ["upgrade", "--install", "ballast", chart, ...flags], values);

test("under Argo CD it changes nothing, and what it prints leads there and back", async () => {
  const trackedBy = (name: string) => ({
    "argocd.argoproj.io/tracking-id": `${name}:apps/Deployment:kube-system/${name}`,
  });
  await markUpstream({ annotations: trackedBy("lbc") });
  const before = await installedState(world);
  expect(await report("--apply", image)).toMatchObject({ code: 2, outcome: "awaits-commit" });
  expect(await installedState(world)).toEqual(before);

  const sync = async ({ action, side, commit: { yaml, commands, instruction } }) => {
    if (commands.length > 0) return shell(world, world.cluster.dir, commands.join("\n"));
    if (action === "install")
      return installBallast({
        ...parse(yaml).spec.source.helm.valuesObject,
        deploymentAnnotations: trackedBy("ballast"),
      });
    if (action === "configure") return installBallast(parse(yaml), "--reuse-values");
    if (action === "uninstall") return helmIn(world, ["uninstall", "ballast"]);
    return scale(side === "ballast" ? "ballast" : names.lbc, Number(/to (\d+)\.$/.exec(instruction)[1]));
  };
  expect(await commitUntilDone("--apply", sync)).toEqual([
    "protect",
    "install",
    "configure",
    "disable-webhooks",
    "stop",
  ]);
  const definition = await world.root.get(kinds.customResourceDefinitions, "targetgroupbindings.elbv2.k8s.aws");
  expect(definition.metadata.annotations["argocd.argoproj.io/sync-options"]).toBe("Prune=false,Delete=false");
  expect(await commitUntilDone("--rollback", sync)).toEqual([
    "start",
    "enable-webhooks",
    "disable-webhooks",
    "stop",
    "uninstall",
  ]);
  await markUpstream({ annotations: { "argocd.argoproj.io/tracking-id": null } });
});

const fluxSteps = ["protect", "install", "configure", "disable-webhooks", "stop"];

/** Flux builds a Kustomization, and post-renders a HelmRelease, with Kustomize. The result takes a step. */
async function managedByFlux(group: "helm" | "kustomize") {
  const flux = {
    [`${group}.toolkit.fluxcd.io/name`]: "addons",
    [`${group}.toolkit.fluxcd.io/namespace`]: "flux-system",
  };
  const rendered = parseManifests(await helmIn(world, ["get", "manifest", names.lbc]));
  const resources = rendered
    .flatMap((one) => one.items ?? one)
    .map((one) => ({ ...one, metadata: { ...one.metadata, labels: { ...one.metadata.labels, ...flux } } }));
  file("flux/upstream.yaml", resources.map((one) => JSON.stringify(one)).join("\n---\n"));
  let patches = [];
  const reconcile = () => {
    file("flux/kustomization.yaml", { namespace: "kube-system", resources: ["upstream.yaml"], patches });
    const folder = join(world.cluster.dir, "flux");
    return world.cluster.kubectl(["apply", "--server-side", "--force-conflicts", "-k", folder]);
  };
  await reconcile();
  return async ({ action, side, commit }) => {
    const { spec, ...values } = parse(commit.yaml ?? "{}");
    if (action === "install")
      return installBallast({ ...spec.values, additionalLabels: { "helm.toolkit.fluxcd.io/name": "ballast" } });
    if (action === "configure") return installBallast(values, "--reuse-values");
    if (action === "uninstall") return helmIn(world, ["uninstall", "ballast"]);
    const added = spec?.patches ?? spec?.postRenderers[0].kustomize.patches;
    if (side === "ballast") {
      for (const { target, patch } of added)
        await world.cluster.kubectl(["patch", target.kind, target.name, "-nkube-system", "-p", patch]);
      return;
    }
    const removed = /patches that name (\S+)/.exec(commit.instruction)?.[1] ?? "replicas: 0";
    patches = added ? [...patches, ...added] : patches.filter(({ patch }) => !patch.includes(removed));
    return reconcile();
  };
}

test("under a Flux HelmRelease, the printed post-renderers lead there and back", async () => {
  const sync = await managedByFlux("helm");
  expect(await commitUntilDone("--apply", sync)).toEqual(fluxSteps);
  expect(await commitUntilDone("--rollback", sync)).toEqual([
    "start",
    "enable-webhooks",
    "disable-webhooks",
    "stop",
    "uninstall",
  ]);
});

test("under a Flux Kustomization, the printed patches lead there", async () => {
  expect(await commitUntilDone("--apply", await managedByFlux("kustomize"))).toEqual(fluxSteps);
  expect(
    (await world.root.get(kinds.ingressClasses, "alb")).metadata.annotations["kustomize.toolkit.fluxcd.io/prune"],
  ).toBe("disabled");
});

test("Ballast's release then takes ownership of the class", async () => {
  const { uid } = (await world.root.get(kinds.ingressClasses, "alb")).metadata;
  await installBallast({ createIngressClassResource: true }, "--reuse-values", "--take-ownership", "--force-conflicts");
  expect((await world.root.get(kinds.ingressClasses, "alb")).metadata).toMatchObject({
    uid,
    annotations: { "meta.helm.sh/release-name": "ballast" },
  });
});

test("under upstream's role, Ballast names the permission that a feature of its own lacks", async () => {
  await shop().annotate(kinds.ingresses, "web", { "alb.ingress.kubernetes.io/wafv2-acl-name": "front" });
  await shop().event(kinds.ingresses, "web", /Warning .*wafv2:ListWebACLs/s);
});

test("plain manifests move there and back, and deleting them meanwhile leaves the account", async () => {
  const annotations = { "meta.helm.sh/release-name": null, "meta.helm.sh/release-namespace": null };
  await system(world).patch(kinds.deployments, names.ca, { metadata: { annotations } });
  const before = await installedState(world);
  expect(await mustMigrate(world, "--controllers=autoscaler", "--apply", image)).toContain("from plain manifests");
  const remove = (namespace: string) =>
    world.kube.delete(kinds.serviceAccounts, { namespace, name: "cluster-autoscaler" }, { dryRun: true });
  await eventually(() => expect(remove("kube-system")).rejects.toThrow(/take it out of deletionProtection/));
  await shop().apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "cluster-autoscaler" } });
  expect(await remove("shop")).toBe(true);
  await mustMigrate(world, "--controllers=autoscaler", "--rollback");
  expect(await installedState(world)).toEqual(before);
  await eventually(() => remove("kube-system"));
});

test("an autoscaler that somebody has scaled to zero is not replaced by one that runs", async () => {
  await scale(names.ca, 0);
  expect(await migrate(world, "--controllers=autoscaler", "--apply", image)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("is running there"),
  });
  expect(await system(world).find(kinds.deployments, "ballast-autoscaler")).toBeUndefined();
});
