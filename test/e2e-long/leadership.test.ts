// Nobody leads, or the leader cannot work. The order matters.
import { beforeAll, expect, test } from "vitest";
import { controllerAccessKeyId } from "../../sandbox/index.ts";
import { targetGroupBindings } from "../../src/api/binding.ts";
import { deployments, ingresses, leases, pods, services } from "../../src/api/resources.ts";
import { formatMicroTime } from "../../src/api/time.ts";
import { findingOn, paste, pasteAll, remedy, warningOn } from "../support/remedies/index.ts";
import { Scaling, scalingFlags } from "../support/scaling.ts";
import { eventually, type Space, useWorld } from "../support/world.ts";
import { addDeployment, expectHealth, revoke, said } from "./on-call.ts";

const flags = scalingFlags("--controllers=load-balancers,autoscaler", "--drift-interval=4s");
const world = useWorld({ controller: false, webhook: false, nodes: 1 });
const s = new Scaling(world);
const namespace = "kube-system";
const balancing = { namespace, name: "aws-load-balancer-controller-leader" };
const scaling = { namespace, name: "cluster-autoscaler" };
const own = { namespace, name: "ballast" };
const doctor = () => said(world, "doctor", "--check=controllers", "--patience=0s");
const passes = () => eventually(async () => expect(await doctor()).toContain("1 check passed"));

let shop: Space;
let pod: string;
beforeAll(async () => {
  await addDeployment(world, flags);
  await s.group("main", { zones: "a" });
  shop = await world.namespace({ name: "shop" });
  await shop.app("web", { replicas: 1 });
});

test("with nothing to do and no pod, a Lease that was never taken is no finding", passes);

test("doctor, explain and plan say that the Leases were never taken", async () => {
  await shop.ingress("web");
  const spec = { type: "LoadBalancer", loadBalancerClass: "service.k8s.aws/nlb", ports: [{ port: 80 }] };
  await shop.apply({ apiVersion: "v1", kind: "Service", metadata: { name: "edge" }, spec });
  await s.pods(shop, "job", { group: "main" });
  pod = await eventually(async () => {
    const [{ metadata, status }] = await shop.list(pods, "app=job");
    expect(status.conditions[0].reason).toBe("Unschedulable");
    return metadata.name;
  });
  expect(await doctor()).toMatch(
    /Ingress shop\/web and Service shop\/edge wait for one.*Pod shop\/job-\S+ waits for one/,
  );
  for (const [subject, { name }] of [
    ["ingress/web", balancing],
    ["service/edge", balancing],
    [`pod/${pod}`, scaling],
  ])
    expect(await said(world, "explain", "-n", "shop", subject)).toContain(`has ever taken Lease kube-system/${name}`);
  expect((await said(world, "plan")).match(/Nothing makes its changes/g)).toHaveLength(2);
});

remedy("LEAD002", "replace a holder that does nothing", async () => {
  const spec = { holderIdentity: "wedged", leaseDurationSeconds: 600, renewTime: formatMicroTime(Date.now()) };
  for (const metadata of [balancing, scaling]) await world.kube.create(leases, { metadata, spec });
  await eventually(
    async () => expect(await doctor()).toMatch(/done nothing for Ingress.*done nothing for Pod/),
    120_000,
  );
  for (const subject of ["ingress/web", `pod/${pod}`])
    expect(await said(world, "explain", "-n", "shop", subject)).toContain('It is for "wedged"');
  return {
    printed: findingOn(world, /^kube-system\//, "--check=controllers"),
    says: /"wedged" renews it.*delete its pod/,
    follow: () =>
      Promise.all(
        [balancing, scaling].map((one) => world.kube.patch(leases, one, { spec: { leaseDurationSeconds: 1 } })),
      ),
    works: async () => expect(await doctor()).toMatch(/LEAD001.*its last holder, "wedged", stopped renewing it/),
  };
});

remedy("NoLeader", "grant the Lease", async () => {
  const roles = ["load-balancers", "autoscaler"].flatMap((name) => [
    `clusterrole/ballast-${name}`,
    `role/ballast-${name}-leader`,
  ]);
  await shop.annotate(ingresses, "web", { "ballast/health": "Waiting", "ballast/reason": "Provisioning" });
  const grants = await Promise.all(roles.map((role) => revoke(world, role, "leases")));
  await world.controller.start({ flags });
  await shop.event(pods, pod, /Warning NoLeader.*cluster-autoscaler/);
  await shop.event(services, "edge", /Warning NoLeader/);
  await expectHealth(shop, ingresses, "web", "Failed");
  expect(await world.controller.metric("leader_election_master_status")).toBe(0);
  return {
    printed: warningOn(world, { kind: "Ingress", namespace: "shop", name: "web" }),
    says: /Grant Ballast's role get, create and update on it/,
    follow: () => Promise.all(grants.map((grant) => grant())),
    works: () =>
      Promise.all([
        shop.hostname("web"),
        expectHealth(shop, ingresses, "web", undefined),
        shop.readyPods("job", 1),
        passes(),
      ]),
  };
});

test("a hand-over is no finding, and a standby raises nothing", async () => {
  const standby = await world.newController({ flags });
  await standby.start();
  await world.controller.stop();
  expect(await doctor()).toContain("1 check passed");
  await world.controller.start();
  await standby.stop();
  expect(standby.logs.filter(({ code }) => code === "NoLeader")).toEqual([]);
});

function expireCredentials() {
  const message = "The security token included in the request is expired";
  const effect = { error: "ExpiredToken", message, status: 403 };
  return world.aws.faults.inject({ accessKeyId: controllerAccessKeyId, effect });
}

remedy("DriftCheckFailed", "renew credentials that expired while nothing changed", async () => {
  await eventually(async () => expect(await world.controller.metric("leader_election_master_status")).toBe(2));
  const fault = expireCredentials();
  return {
    printed: warningOn(world, { kind: "Lease", ...balancing }),
    says: /ExpiredToken.*check its credentials/,
    follow: () => fault.remove(),
    works: passes,
  };
});

remedy("LEAD003", "renew the controller's credentials", async () => {
  const fault = expireCredentials();
  await shop.ingress("second", { paths: { "/": "web" } });
  await expectHealth(shop, ingresses, "second", "Failed");
  await eventually(async () =>
    expect(await doctor()).toMatch(/LEAD003 ConfigMap .*expired.*LEAD003 Ingress .*expired/),
  );
  return {
    printed: findingOn(world, /second|status/, "--check=controllers"),
    says: /concerns the controller's/,
    follow: () => fault.remove(),
    works: () => shop.hostname("second"),
  };
});

test("a replica that lacks a kind it must watch says that nobody leads", async () => {
  await world.controller.stop();
  const grant = await revoke(world, "clusterrole/ballast-load-balancers", "ingressclasses");
  world.controller.launch();
  await eventually(async () =>
    expect(await warningOn(world, { kind: "Lease", ...balancing })("NoLeader")).toMatch(/released it.*ingressclasses/),
  );
  expect(await world.controller.metrics()).toContain(`leader_election_master_status{name="${balancing.name}"} 0`);
  await grant();
  await passes();
});

remedy("WatchRefused", "grant the watch again", async () => {
  const grant = await revoke(world, "clusterrole/ballast-load-balancers", "ingressclasses");
  const printed = warningOn(world, { kind: "Lease", ...balancing });
  // A watch that is open outlives its permission by up to a minute.
  await eventually(async () => expect(await printed("WatchRefused")).toBeDefined(), 120_000);
  await shop.ingress("third", { paths: { "/": "web" } });
  await shop.event(ingresses, "third", /Warning WatchRefused/);
  return { printed, says: /ingressclasses.*Grant/, follow: grant, works: () => shop.hostname("third") };
});

remedy("LEAD001", "scale the Deployment up", async () => {
  await world.controller.stop();
  await world.kube.patch(deployments, own, { spec: { replicas: 0 } });
  return {
    printed: findingOn(world, `${namespace}/${balancing.name}`, "--check=controllers"),
    says: /its last holder, "\S+_\S+", released it.*scaled to zero.*do not follow their pods/,
    async follow(printed) {
      await pasteAll(world)(printed);
      expect((await world.kube.get(deployments, own)).spec.replicas).toBe(2);
      await world.controller.start();
    },
    works: passes,
  };
});

const edit = (patch) => world.kube.patch(deployments, own, patch, { type: "json" });
const args = "/spec/template/spec/containers/0/args";

/** The sandbox's controller stands in for the Deployment's pod. */
function vacancy(title: string, cause, says: RegExp, follow) {
  remedy("LEAD001", title, async () => {
    await world.controller.stop();
    await cause();
    return {
      printed: async () => {
        const text = await said(world, "explain", "-n", "shop", "ingress/web");
        const finding = await findingOn(world, `${namespace}/${balancing.name}`, "--check=controllers")("LEAD001");
        return finding ?? (says.test(text) ? text : undefined);
      },
      says,
      async follow(printed) {
        await follow(printed);
        await world.controller.start();
      },
      works: passes,
    };
  });
}

vacancy(
  "end a dry run",
  () => edit([{ op: "add", path: `${args}/1`, value: "--dry-run" }]),
  /runs with --dry-run.* Remove the flag, or the chart value dryRun/,
  () => edit([{ op: "remove", path: `${args}/1` }]),
);

vacancy(
  "see why the Deployment has no pod",
  () => {},
  /has 0 pods.* See why it has none/,
  async ({ commands }) => expect(await paste(world, commands.at(-1))).toMatch(/Reason.*DeploymentPaused/s),
);

vacancy(
  "install Ballast",
  () => world.kube.delete(deployments, own),
  /No controller's Deployment was found.* Install Ballast/,
  () => addDeployment(world, flags),
);

remedy("LEAD004", "install the CRD", async () => {
  await world.controller.stop();
  for (const { metadata } of await shop.list(targetGroupBindings))
    await shop.patch(targetGroupBindings, metadata.name, { metadata: { finalizers: null } });
  await world.cluster.kubectl(["delete", "crd", "targetgroupbindings.elbv2.k8s.aws"]);
  world.controller.launch();
  await eventually(async () =>
    expect(await warningOn(world, { kind: "Lease", ...balancing })("NoLeader")).toContain("CustomResourceDefinition"),
  );
  return {
    printed: findingOn(world, `${namespace}/ballast`, "--check=controllers"),
    says: /Install the chart's CRDs/,
    follow: pasteAll(world),
    works: async () => expect(await shop.list(targetGroupBindings)).not.toEqual([]),
  };
});
