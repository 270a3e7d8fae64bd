// `ballast migrate` against stand-ins for upstream, under upstream's stock IAM policies. The tests run in order.
import { afterAll, beforeAll, expect, test } from "vitest";
import * as kinds from "../../../src/api/resources.ts";
import {
  helmIn,
  image,
  installedState,
  migrate,
  mustMigrate,
  names,
  sharedObjects,
  system,
  worldOptions,
} from "../../migrate/scene.ts";
import { competeForLeases, convergedUnderStandIns, expectSafe } from "../../migrate/stand-ins.ts";
import { eventually, Space, useWorld } from "../../support/world.ts";

const world = useWorld({ ...worldOptions, nodes: 1 });
const shop = () => new Space(world.kube, "shop");
const writes = () => world.aws.calls.filter(({ write }) => write);
const editIngress = () => shop().annotate(kinds.ingresses, "web", { at: `${Date.now()}` });
let stopCompeting: () => Promise<void>;
let [before, writesBefore] = [[], 0];

beforeAll(async () => {
  await convergedUnderStandIns(world);
  stopCompeting = competeForLeases(world);
  await world.root.patch(kinds.namespaces, "shop", { metadata: { labels: { guarded: "true" } } });
  await eventually(() => expect(editIngress()).rejects.toThrow(/closed\.elbv2/));
  [before, writesBefore] = [await installedState(world), writes().length];
});
afterAll(() => stopCompeting?.());

test("without --apply it shows the checks, the steps and the values, and changes nothing", async () => {
  const { outcome, controllers } = JSON.parse(await mustMigrate(world, "-o=json"));
  expect(outcome).toBe("ready");
  expect(controllers).toMatchObject([
    {
      passed: expect.arrayContaining(["The plan for 1 load balancer and 1 binding has no write to AWS"]),
      remarks: [],
      values: { serviceAccount: { create: false, name: names.lbc }, extraArgs: { "default-tags": "team=shop" } },
    },
    {
      passed: expect.arrayContaining(["The plan for 1 node group has no write to AWS"]),
      warnings: [{ code: "IAM002", evidence: expect.stringContaining("autoscaling:LaunchInstances") }],
      values: { extraArgs: { nodes: "0:3:main", expander: "priority" } },
    },
  ]);
  expect(await installedState(world)).toEqual(before);
});

test("load balancers move alone and back, with no write to AWS, and a pod at a gate with no binding turns Ready", async () => {
  await mustMigrate(world, "--apply", image, "--controllers=load-balancers");
  await expectSafe(world);
  const replicasOf = async (name: string) => (await system(world).get(kinds.deployments, name)).spec.replicas;
  expect([await replicasOf(names.lbc), await replicasOf(names.ca)]).toEqual([0, 1]);
  await eventually(editIngress);
  await eventually(() =>
    expect(world.containers.all.flatMap(({ logs }) => logs).some(({ msg }) => /^Leading/.test(msg))).toBe(true),
  );

  // Ballast would open it after five seconds, so it is made once Ballast has stopped, in a rollback that was cut short.
  await system(world).patch(kinds.deployments, "ballast", { spec: { replicas: 0 } });
  await eventually(async () =>
    expect(await system(world).list(kinds.pods, "app.kubernetes.io/name=ballast")).toEqual([]),
  );
  const readinessGates = [{ conditionType: "target-health.elbv2.k8s.aws/k8s-shop-never" }];
  await shop().deployment("early", { replicas: 1, podSpec: { readinessGates } });
  await eventually(async () => expect(await shop().list(kinds.pods, "app=early")).toHaveLength(1));
  await mustMigrate(world, "--rollback");
  await shop().readyPods("early", 1);
  await eventually(async () => expect(await installedState(world)).toEqual(before));
  expect(writes()).toHaveLength(writesBefore);
});

test("after the switch, uninstalling upstream leaves what Ballast uses", async () => {
  const shared = await sharedObjects(world);
  await mustMigrate(world, "--apply", image);
  expect(await mustMigrate(world, "--apply")).toMatch(/helm uninstall cluster-autoscaler.*Nothing is left to do/s);
  await helmIn(world, ["uninstall", names.lbc, "cluster-autoscaler"]);
  expect(await sharedObjects(world)).toEqual(shared);
  expect(writes()).toHaveLength(writesBefore);

  expect(await migrate(world, "--rollback")).toMatchObject({
    code: 2,
    stdout: expect.stringContaining("UpstreamGone"),
  });
});
