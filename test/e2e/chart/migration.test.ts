// `ballast migrate` against stand-ins for upstream, under upstream's stock IAM policies. The tests run in order.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import * as kinds from "../../../src/api/resources.ts";
import {
  helmIn,
  image,
  installedState,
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
  stopCompeting = await competeForLeases(world);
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

test("both controllers move with no write to AWS, and the autoscaler's release can then be uninstalled", async () => {
  const values = join(world.cluster.dir, "values.yaml");
  writeFileSync(values, "replicaCount: 1");
  const shared = await sharedObjects(world);
  expect(await mustMigrate(world, "--apply", image, "-f", values)).toMatch(
    /helm uninstall cluster-autoscaler.*has taken over/s,
  );
  await expectSafe(world);
  await eventually(editIngress);
  // It is Helm's own record that decides what an uninstall deletes.
  expect(await helmIn(world, ["get", "manifest", names.lbc])).toMatch(
    /kind: List\nmetadata:[^\n]*resource-policy: keep/,
  );
  await helmIn(world, ["uninstall", "cluster-autoscaler"]);
  expect(await sharedObjects(world)).toEqual(shared);
  expect(writes()).toHaveLength(writesBefore);
});

test("load balancers go back alone, and a pod at a gate with no binding turns Ready", async () => {
  // Ballast would open such a gate itself, were it running.
  await system(world).patch(kinds.deployments, "ballast", { spec: { replicas: 0 } });
  await eventually(async () =>
    expect(await system(world).list(kinds.pods, "app.kubernetes.io/instance=ballast")).toEqual([]),
  );
  const readinessGates = [{ conditionType: "target-health.elbv2.k8s.aws/k8s-shop-never" }];
  await shop().deployment("early", { replicas: 1, podSpec: { readinessGates } });
  await eventually(async () => expect(await shop().list(kinds.pods, "app=early")).toHaveLength(1));

  await mustMigrate(world, "--rollback", "--controllers=load-balancers");
  await shop().readyPods("early", 1);
  const ofBalancers = (state) => state.filter(({ name }) => !name.includes("autoscaler"));
  await eventually(async () => expect(ofBalancers(await installedState(world))).toEqual(ofBalancers(before)));
  expect(writes()).toHaveLength(writesBefore);
});
