// Runs the commands of docs/get-started/migrate.md, in order, under upstream's stock IAM policies.
import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { packagePath } from "../../../sandbox/manifests.ts";
import * as kinds from "../../../src/api/resources.ts";
import { alb, driftChecks } from "../../support/balancers.ts";
import { placed, stockPolicy } from "../../support/groups.ts";
import { stockLoadBalancerPolicy } from "../../support/stock-policy.ts";
import { eventually, Space, useWorld } from "../../support/world.ts";
import { reaches } from "../targets/fixture.ts";
import { commandsOf, namespace, runDeployment, shell } from "./support.ts";

const { deployments, ingressClasses, ingresses, serviceAccounts } = kinds;
// The first controller only makes the load balancer that upstream would have made.
const world = useWorld({
  controller: { flags: ["--controllers=load-balancers", "--default-tags=team=shop"] },
  permissions: "all",
  webhook: false,
  nodes: 1,
  prepare: ({ aws }) => aws.iam.setPolicy("ballast", stockLoadBalancerPolicy),
});
const folder = mkdtempSync(join(tmpdir(), "ballast-test-"));
afterAll(() => rmSync(folder, { recursive: true }));

const guide = commandsOf("get-started/migrate.md");
const unused = new Set(guide.keys());
const [upstream, upstreamAutoscaler] = ["aws-load-balancer-controller", "cluster-autoscaler-aws-cluster-autoscaler"];
const standIn = (name: string) => packagePath("test", "fixtures", `${name}-stand-in`);
const system = () => new Space(world.kube, namespace);
const shop = () => new Space(world.kube, "shop");
const replicasOf = async (name: string) => (await system().find(deployments, name))?.spec?.replicas;
const webhookNames = async () =>
  (await world.kube.list(kinds.mutatingWebhookConfigurations)).map(({ metadata }) => metadata.name);
let classUid: string | undefined;

function follow(...headings: string[]): Promise<string> {
  const steps = ["Settings", ...headings].map((heading) => {
    unused.delete(heading);
    return guide.get(heading) ?? expect.fail(`The guide has no commands under "${heading}".`);
  });
  return shell(world, folder, [`IMAGE=localhost/ballast LB_CHART=${standIn("load-balancer")}`, ...steps].join("\n"));
}

async function expectClassAndAccountUntouched() {
  expect((await world.root.get(ingressClasses, "alb")).metadata.uid).toBe(classUid);
  expect((await system().get(serviceAccounts, upstream)).metadata.annotations).toHaveProperty([
    "eks.amazonaws.com/role-arn",
  ]);
}

test("the scene: a converged cluster, with a release of each upstream", async () => {
  await world.namespace({ name: "shop" });
  await shop().app("web");
  await shop().readyPods("web");
  await shop().ingress("web");
  await shop().hostname("web");
  const [group] = world.aws.elb.targetGroups.values();
  await reaches(shop(), group.name);
  await eventually(() => expect(world.aws.elb.targetsOf(group.arn)).toHaveLength(2));
  await world.controller.stop();

  symlinkSync(packagePath("charts"), join(folder, "charts"));
  const write = (name: string, values: object) => writeFileSync(join(folder, name), JSON.stringify(values));
  write("old-lb.json", {
    clusterName: world.clusterName,
    image: { repository: "localhost/aws-load-balancer-controller", tag: "v3.5.0" },
    defaultTags: { team: "shop" },
    syncPeriod: "500ms",
    serviceAccount: {
      name: upstream,
      annotations: { "eks.amazonaws.com/role-arn": "arn:aws:iam::111122223333:role/lb" },
    },
  });
  write("old-ca.json", {
    autoscalingGroups: [{ name: "main", minSize: 0, maxSize: 3 }],
    extraArgs: { expander: "priority", logtostderr: true, v: 4 },
    expanderPriorities: { 10: [".*"] },
    rbac: { serviceAccount: { name: "cluster-autoscaler" } },
  });
  await world.root.delete(ingressClasses, "alb");
  await shell(
    world,
    folder,
    `helm install ${upstream} ${standIn("load-balancer")} -n ${namespace} -f old-lb.json
     helm install cluster-autoscaler ${standIn("autoscaler")} -n ${namespace} -f old-ca.json
     kubectl label namespace shop guarded=true`,
  );
  classUid = (await world.root.get(ingressClasses, "alb")).metadata.uid;
  await eventually(() =>
    expect(shop().annotate(ingresses, "web", { at: `${Date.now()}` })).rejects.toThrow(/closed\.elbv2/),
  );
});

test("values taken from Deployments, as for kOps add-ons, give Ballast the same arguments", async () => {
  await follow("From kOps add-ons");
  const render = (values: string) =>
    `helm template ballast charts/ballast --set image.repository=localhost/ballast ${values}`;
  const rendered = await shell(
    world,
    folder,
    `${render("-f load-balancers.yaml")}; ${render("-f autoscaler.yaml --set loadBalancers.enabled=false")}`,
  );
  for (const argument of ["--cluster-name=sandbox", "--default-tags=team=shop", "--nodes=0:3:main"]) {
    expect(rendered).toContain(`- ${argument}\n`);
  }
  expect(rendered).not.toContain("./cluster-autoscaler");
});

test("load balancers move to Ballast and back, and none is touched", async () => {
  const mark = world.mark();
  await follow("Under Argo CD", "Export its values", "Install Ballast beside it", "Switch load balancers over");
  const definition = await world.root.get(kinds.customResourceDefinitions, "targetgroupbindings.elbv2.k8s.aws");
  for (const { metadata } of [definition, await world.root.get(ingressClasses, "alb")]) {
    expect(metadata.annotations?.["argocd.argoproj.io/sync-options"]).toContain("Prune=false");
  }
  expect([await replicasOf(upstream), await webhookNames()]).toEqual([0, ["ballast"]]);
  await runDeployment(world, "ballast", [world.controller]);
  await driftChecks(world, [...world.aws.elb.loadBalancers.keys()][0]);
  await shop().annotate(ingresses, "web", { note: "admitted" });

  await world.controller.stop();
  await follow("Switch load balancers back");
  expect([await replicasOf(upstream), await replicasOf("ballast")]).toEqual([2, undefined]);
  expect(await webhookNames()).toEqual(["aws-load-balancer-webhook"]);
  await expectClassAndAccountUntouched();
  expect(mark.writes()).toEqual([]);
});

test("upstream is retired under a running Ballast, which names the one permission that its role lacks", async () => {
  const mark = world.mark();
  await follow("Install Ballast beside it", "Switch load balancers over");
  await runDeployment(world, "ballast", [world.controller]);
  await follow("Retire the AWS Load Balancer Controller");
  await driftChecks(world, [...world.aws.elb.loadBalancers.keys()][0]);
  expect(await replicasOf(upstream)).toBeUndefined();
  expect((await world.root.get(ingressClasses, "alb")).metadata.annotations?.["meta.helm.sh/release-name"]).toBe(
    "ballast",
  );
  await expectClassAndAccountUntouched();

  await shop().annotate(ingresses, "web", { [alb("wafv2-acl-name")]: "front" });
  await shop().event(ingresses, "web", /Warning .*Allow wafv2:ListWebACLs/);
  await world.controller.stop();
  await follow("Return after retiring it");
  expect([await replicasOf(upstream), await webhookNames()]).toEqual([2, ["aws-load-balancer-webhook"]]);
  await expectClassAndAccountUntouched();
  expect(mark.writes()).toEqual([]);
});

test("the autoscaler moves to Ballast and back, and upstream is retired without its priorities", async () => {
  world.aws.iam.setPolicy("ballast", stockPolicy());
  world.aws.autoScaling.addGroup(placed(world, "main", { desired: 0, max: 3 }));
  await follow("Export the autoscaler's values", "Switch the autoscaler over", "Switch the autoscaler back");
  expect([await replicasOf(upstreamAutoscaler), await replicasOf("ballast-autoscaler")]).toEqual([1, undefined]);
  await follow("Switch the autoscaler over", "Retire the Cluster Autoscaler");
  expect(await replicasOf(upstreamAutoscaler)).toBeUndefined();
  await system().get(kinds.configMaps, "cluster-autoscaler-priority-expander");
  await system().get(serviceAccounts, "cluster-autoscaler");

  const mark = world.mark();
  await runDeployment(world, "ballast-autoscaler", [world.controller]);
  await shop().deployment("batch", { replicas: 1, podSpec: { nodeSelector: { group: "main" } } });
  await shop().readyPods("batch", 1);
  expect(mark.logs().filter((line) => /forbidden|RBAC/i.test(JSON.stringify(line)))).toEqual([]);
});

test("every block of commands in the guide has been run", () => {
  expect([...unused]).toEqual([]);
});
