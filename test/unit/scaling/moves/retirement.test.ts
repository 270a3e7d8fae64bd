import { describe, expect, test } from "vitest";
import { nodeAge } from "../../../../src/scaling/down/decide/options.ts";
import { planScaling } from "../../../../src/scaling/plan.ts";
import {
  busyGroup,
  editTemplate,
  evictions,
  expectAtRest,
  moves,
  names,
  outdatedGroup,
  recordMap,
  retired,
  status,
  survivors,
  until,
  warnings,
} from "./world.ts";

describe("outdated nodes", () => {
  test("are replaced in a group at its minimum, each new node first, and then all is quiet", async () => {
    const { world, old } = await outdatedGroup({ min: 2 });
    let fewest = 2;
    await until(
      world,
      () => survivors(world, old).length === 0 && moves(world).length === 0,
      30,
      async () => {
        world.cluster.step(world.aws);
        fewest = Math.min(fewest, world.running("web"));
      },
    );
    expect(fewest).toBe(2);
    expectAtRest(world, { main: 2 });
    expect([world.launched("main").length, evictions(world), warnings(world)]).toEqual([4, 2, []]);
    expect(world.said("MoveStarted")[0]).toMatch(
      /^Moving 1 pod from node \S+ to 1 new node of group main, because node \S+ is outdated: its group now uses version 2 of launch template lt-/,
    );
    expect(await world.process.context.metrics.getSingleMetricAsString("ballast_moves_total")).toContain(
      '{reason="outdated",result="completed"} 2',
    );

    await world.run("5m");
    const before = [world.writes().length, world.events.length];
    await world.stop();
    await world.run("10m");
    expect([world.writes().length, world.events.length]).toEqual(before);
  });

  test.each([
    ["without the flag", [], {}, false],
    ["with the tag alone", [], { tags: { "ballast/replace-outdated": "true" } }, true],
    ["when the tag says no", ["--replace-outdated"], { tags: { "ballast/replace-outdated": "false" } }, false],
    ["of $Default", ["--replace-outdated"], { version: "$Default" }, true],
    ["of a numbered version", ["--replace-outdated"], { version: "1" }, false],
  ])("a new version that comes later, %s", async (_, flags, options, isReplaced) => {
    const { world } = await busyGroup(flags, { ...options, desired: 1 });
    await world.run("2m");
    editTemplate(world);
    await world.run("3m");
    expect(world.launched("main")).toHaveLength(isReplaced ? 2 : 1);
    expect(recordMap(world) !== undefined).toBe(isReplaced);
  });

  test("include those whose image a parameter no longer names", async () => {
    const { world } = await busyGroup(["--replace-outdated"], { desired: 0 });
    const publish = () => world.aws.autoScaling.launchCatalog.addImage({ parameter: "/images/node" }).id;
    publish();
    editTemplate(world, { ImageId: "resolve:ssm:/images/node" });
    world.deploy("web", 1);
    await world.run("8m");
    expect(world.launched("main")).toHaveLength(1);
    const [old, image] = [names(world), publish()];
    await retired(world, old);
    await world.run("12m");
    expect(world.launched("main").slice(1)).toMatchObject([{ imageId: image, state: "running" }]);
  });

  test("go on to several nodes when the new type is smaller", async () => {
    const { world } = await busyGroup(["--replace-outdated"], { type: "m5.xlarge", desired: 1, min: 1 });
    world.deploy("web", 2);
    world.cluster.step(world.aws);
    editTemplate(world, { InstanceType: "m5.large" });
    await retired(world, names(world));
    expectAtRest(world, { main: 2 });
    expect(evictions(world)).toBe(2);
  });

  test("stay during a roll", async () => {
    const { world, old } = await outdatedGroup();
    world.aws.autoScaling.group("main").suspended = ["Launch"];
    world.aws.autoScaling.startRefresh("main");
    await world.run("3m");
    expect([world.writes(), warnings(world)]).toEqual([[], []]);
    expect(status(world, old[0])).toBe(
      "kept: it is due for retirement, but in group main, an instance refresh is under way",
    );
  });

  test("wait for the first new node to prove itself, and stop when its pods never become Ready", async () => {
    const { world, old } = await outdatedGroup({ desired: 3 }, ["--max-drain-parallelism=3"]);
    world.cluster.fails = (node) => !old.includes(node);
    await world.run("40m");
    await world.stop();
    await world.run("20m");
    expect([survivors(world, old).length, world.launched("main").length]).toEqual([2, 4]);
    expect(world.status().moves).toMatchObject([{ reason: "outdated", stage: "stopped" }]);
  });
});

describe("age", () => {
  test("nodes that were launched together fall due apart, within the last tenth of their time", async () => {
    const { world } = await busyGroup(["--max-node-age=10d", "--dry-run"], { desired: 10 });
    await world.pass();
    const due = [];
    for (const hours of [215, 13, 12]) {
      await world.clock.advance(hours * 3_600_000);
      due.push((await planScaling(world.process.autoscaler)).moves.retiring.size);
    }
    expect(due).toEqual([0, expect.toSatisfy((count) => count > 0 && count < 10), 10]);
  });

  test("the oldest goes first", async () => {
    const { world, old } = await busyGroup([], { desired: 3, tags: { "ballast/max-node-age": "24h" } });
    const born = ["2029-06-02", "2029-06-03", "2029-06-01"];
    for (const [index, name] of old.entries()) {
      world.cluster.patch("Node", { name }, { metadata: { creationTimestamp: `${born[index]}T00:00:00Z` } });
    }
    await retired(world, old);
    const order = world.events.filter(({ reason, subject }) => reason === "MoveStarted" && subject.kind === "Node");
    expect(order.map(({ subject }) => subject.name)).toEqual([old[2], old[0], old[1]]);
    expectAtRest(world, { main: 3 });
  });

  test.each([
    ["720h", 720],
    ["30d", 720],
    [" 30 days", 720],
    ["1.5D", 36],
    ["1d12h", 36],
    ["Never", 0],
    ["0", 0],
  ])("%j is %i hours", (text, hours) => {
    expect(nodeAge.parse(text)).toBe(hours * 3_600_000);
  });

  test.each(["30", "-1d", "d", "1d1", "a month"])("%j is refused", (text) => {
    expect(() => nodeAge.parse(text)).toThrow(/is not a duration/);
  });
});

test("a dry run says once what it would launch and terminate, and writes nothing", async () => {
  const { world } = await outdatedGroup({}, ["--dry-run"]);
  await world.run("5m");
  const said = world.logs.lines.map(({ msg }) => msg).filter((msg) => msg.startsWith("would"));
  expect(said).toEqual([
    expect.stringMatching(/2 -> 3.* is outdated/),
    expect.stringMatching(/instance i-.* is outdated/),
  ]);
  expect([world.writes(), world.cluster.writes]).toEqual([[], []]);
});
