// Moves under real requests, with the real scheduler, AWS's delays and the default waits. The tests run in order.
import { beforeAll, expect, test } from "vitest";
import { getThrough } from "../../../sandbox/dataplane/client.ts";
import { type DataPlane, startDataPlane } from "../../../sandbox/dataplane/index.ts";
import { seconds, sleep } from "../../../src/common/clock.ts";
import { discoveryTag, Scaling } from "../../support/scaling.ts";
import { eventually, useWorld } from "../../support/world.ts";

const flags = [
  `--node-group-auto-discovery=asg:tag=${discoveryTag}`,
  "--replace-outdated",
  "--scale-down-unneeded-time=2m",
];
const world = useWorld({ aws: { profile: "realistic" }, speed: 15, nodes: 0, controller: false });
const scaling = new Scaling(world);
const patienceMs = 400_000;
const hostnames: string[] = [];
let plane: DataPlane;

const members = (group: string) => world.aws.autoScaling.membersOf(group).map(({ id }) => id);
const messages = async (reason: string) =>
  (await world.events()).filter((event) => event.reason === reason).map(({ message }) => message);

/** The statuses of the requests that were sent during a change, and until every node of the ALBs knew of it. */
async function statusesDuring(change: () => Promise<unknown>) {
  const statuses: number[] = [];
  let isDone = false;
  const changing = change()
    .then(() => sleep(world.clock, seconds(60)))
    .finally(() => (isDone = true));
  while (!isDone) {
    for (const hostname of hostnames) statuses.push((await getThrough(plane.proxy, hostname, hostname)).status);
    await sleep(world.clock, 500);
  }
  await changing;
  console.log(`${statuses.filter((status) => status !== 200).length} of ${statuses.length} requests failed`);
  return [...new Set(statuses)];
}

/** One node that runs all the pods of two apps, behind an ALB with ip targets and one with instance targets. */
beforeAll(async () => {
  plane = await startDataPlane(world);
  await scaling.group("large", { zones: "a", type: "m5.2xlarge", desired: 1, min: 1 });
  await scaling.group("small", { zones: "a" });
  await world.controller.start({ flags });
  const serve = async (type: string) => {
    const space = await world.namespace({ name: type });
    await space.service("web", { serviceType: "NodePort" });
    const annotations = { "target-type": type, "target-group-attributes": "deregistration_delay.timeout_seconds=30" };
    await space.ingress("web", { annotations });
    hostnames.push(await space.hostname("web"));
    await scaling.pods(space, "web", {
      replicas: 2,
      requests: { cpu: "300m" },
      podSpec: { terminationGracePeriodSeconds: 30 },
    });
  };
  await Promise.all(["ip", "instance"].map(serve));
  await eventually(() => {
    const { elb } = world.aws;
    const states = [...elb.targetGroups.keys()].flatMap((arn) => elb.targetsOf(arn).map(({ state }) => state));
    expect(states).toEqual(["healthy", "healthy", "healthy"]);
  }, patienceMs);
  await sleep(world.clock, seconds(60));
  return () => plane.stop();
}, 600_000);

test("the only node of a group at its minimum is retired, and no request is lost", { timeout: 600_000 }, async () => {
  const [old] = members("large");
  const statuses = await statusesDuring(async () => {
    world.aws.autoScaling.editTemplate("large", {});
    await eventually(() => expect(members("large")).not.toContain(old), patienceMs);
  });
  expect(statuses).toEqual([200]);
  expect(scaling.launched("large")).toHaveLength(2);
  await eventually(async () => expect(await messages("MoveCompleted")).toHaveLength(1), patienceMs);
});

test("it is replaced by a smaller one, and no request is lost", { timeout: 600_000 }, async () => {
  const statuses = await statusesDuring(async () => {
    const large = world.aws.autoScaling.group("large");
    large.min = 0;
    large.tags["ballast/consolidate"] = "balanced";
    await eventually(() => expect(members("large")).toEqual([]), patienceMs);
  });
  expect(statuses).toEqual([200]);
  expect(scaling.launched("small")).toHaveLength(1);
  await eventually(async () => expect(await messages("MoveCompleted")).toHaveLength(2), patienceMs);
  expect(await messages("MoveAbandoned")).toEqual([]);
});
