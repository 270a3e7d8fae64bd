// `ballast migrate`, stopped after each of its steps. Every step is followed by a new plan, as in a new run.
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import * as kinds from "../../../src/api/resources.ts";
import { filterFlags } from "../../../src/diagnosis/session/flags.ts";
import { Session } from "../../../src/diagnosis/session/session.ts";
import { takeStep } from "../../../src/migration/apply.ts";
import { holderOf } from "../../../src/migration/decide/facts.ts";
import { Helm } from "../../../src/migration/helm.ts";
import { latestRevisions, setStatus } from "../../../src/migration/helm-storage.ts";
import { planMigrations } from "../../../src/migration/plan.ts";
import { commandEnvironment, installedState, names, namespace, system, worldOptions } from "../../migrate/scene.ts";
import { competeForLeases, convergedUnderStandIns, editPods, expectSafe, leaseNames } from "../../migrate/stand-ins.ts";
import { eventually, useWorld } from "../../support/world.ts";

const world = useWorld({ ...worldOptions, nodes: 2 });
const upstreamOf = { "load-balancers": names.lbc, autoscaler: names.ca };
const timeout = 900_000;
let stopCompeting: () => Promise<void>;
let writesBefore = 0;

beforeAll(async () => {
  await convergedUnderStandIns(world);
  stopCompeting = await competeForLeases(world);
  writesBefore = world.aws.calls.filter(({ write }) => write).length;
  for (const [name, value] of Object.entries({ ...world.env, ...(await commandEnvironment(world)) }))
    vi.stubEnv(name, value);
});
afterAll(() => stopCompeting?.());

async function plan(direction, controller) {
  const session = await Session.open({
    typed: filterFlags(new Map()),
    deployments: [],
    namespace: undefined,
    progress() {},
  });
  const helm = new Helm({});
  const options = {
    image: { repository: "localhost/ballast" },
    values: { replicaCount: 1 },
    ignored: [],
    patienceMs: 0,
  };
  const [migration] = await planMigrations(session, helm, { ...options, direction, controllers: [controller] }).finally(
    () => session.close(),
  );
  expect(migration.blockers).toEqual([]);
  return { ...migration, helm };
}

/** Takes up to `most` steps, and gives them. Those that a run always lists are taken once. */
async function advance(direction, controller, most = Number.POSITIVE_INFINITY): Promise<string[]> {
  const taken: string[] = [];
  while (taken.length < most) {
    const { steps, subject, values, helm } = await plan(direction, controller);
    const step = steps.find(({ action }) => !(taken.includes(action) && /^(await-idle|clean-up)$/.test(action)));
    if (!step) break;
    expect(taken, "a step that was taken is not listed again").not.toContain(step.action);
    await takeStep(step, { kube: world.kube, helm, subject, values, timeoutMs: 90_000, progress() {} });
    taken.push(step.action);
    await expectSafe(world);
  }
  expect(world.aws.calls.filter(({ write }) => write)).toHaveLength(writesBefore);
  return taken;
}

async function expectLeader(controller, side) {
  expect(holderOf({ lease: await system(world).get(kinds.leases, leaseNames[upstreamOf[controller]]) })).toBe(side);
}

/** Turns round after each step of the way there, and then after each step of the way back. */
async function turnAtEachStep(controller, hasLease = true) {
  const before = await installedState(world);
  const expectRestored = async () => {
    await eventually(async () => expect(await installedState(world)).toEqual(before));
    if (hasLease) await expectLeader(controller, "upstream");
  };
  const there = (await plan("apply", controller)).steps.length;
  for (let count = 1; count < there; count++) {
    await advance("apply", controller, count);
    await advance("rollback", controller);
    await expectRestored();
  }
  const forth = await advance("apply", controller);
  const back = (await plan("rollback", controller)).steps.map(({ action }) => action);
  for (let count = 1; count < back.length; count++) {
    await advance("rollback", controller, count);
    await advance("apply", controller);
    await expectLeader(controller, "ballast");
  }
  await advance("rollback", controller);
  await expectRestored();
  return { forth, back };
}

test("load balancers can go on or turn round after every step", { timeout }, async () => {
  const { forth, back } = await turnAtEachStep("load-balancers");
  expect(forth).toEqual(expect.arrayContaining(["protect", "install", "configure", "disable-webhooks", "stop"]));
  expect(back).toEqual(expect.arrayContaining(["start", "enable-webhooks", "disable-webhooks", "stop", "uninstall"]));
});

test("so can an autoscaler that takes no Lease, and Ballast never leads beside it", { timeout }, async () => {
  await editPods(world, names.ca, ({ containers }) => containers[0].command.push("--leader-elect=false"));
  await system(world).delete(kinds.leases, leaseNames[names.ca]);
  const { forth, back } = await turnAtEachStep("autoscaler", false);
  expect(forth).toEqual(expect.arrayContaining(["hold-lease", "release-lease"]));
  expect(back.filter((one) => ["await-stopped", "start"].includes(one))).toEqual(["await-stopped", "start"]);
});

test.each([
  ["pending-install", 2],
  ["failed", 2],
  ["uninstalling", 2],
])("a release that Helm left %s is installed", async (status, steps) => {
  await advance("apply", "load-balancers", steps);
  const [latest] = await latestRevisions(world.kube, { namespace, name: "ballast" }, 1);
  await setStatus(world.kube, latest, status);
  await advance("apply", "load-balancers");
  await expectLeader("load-balancers", "ballast");
  await advance("rollback", "load-balancers");
});

test("on the host's network, where every node's port is upstream's, each stops before the other starts", async () => {
  await editPods(world, names.lbc, (pod) => {
    pod.hostNetwork = true;
    pod.containers[0].ports = [{ containerPort: 9443 }];
  });
  const forth = await advance("apply", "load-balancers");
  expect(forth.filter((one) => ["stop", "configure"].includes(one))).toEqual(["stop", "configure"]);
  await expectLeader("load-balancers", "ballast");
  const back = await advance("rollback", "load-balancers");
  expect(back.filter((one) => ["stop", "start"].includes(one))).toEqual(["stop", "start"]);
  await expectLeader("load-balancers", "upstream");
});
