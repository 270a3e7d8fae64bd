// AWS takes a while to know what it has made, and to stop using what has been replaced.
import { describe, expect, test } from "vitest";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { ingresses } from "../../../src/api/resources.ts";
import { afterEachWrite, answers, only } from "../../support/balancers.ts";
import { behaviourAnnotations, eventually, useWorld } from "../../support/world.ts";
import { addPod, gateShows } from "../targets/fixture.ts";
import { admits, fixtureIn, flags, hostOf, met, office, open } from "./access-fixture.ts";

const world = useWorld({ controller: { flags: [...flags, "--min-target-group-drain-time=5m"] } });
const web = hostOf("web");
const warningsOn = async (space, name) =>
  (await space.events(ingresses, name)).filter(({ type }) => type === "Warning");

/** Refuses the first three such writes that name `text`. */
const lag = (operation: string, error: string, text: string) =>
  world.aws.faults.inject({
    operation,
    match: (input) => JSON.stringify(input).includes(text),
    effect: { error },
    times: 3,
  });

describe.concurrent("with writes that lag", () => {
  test("a new backend that is not found yet is still warmed up", async () => {
    const { space, put, serve, now } = await fixtureIn(world);
    const hostname = await serve("web");
    await answers(world, hostname, web, "web-web");
    await space.app("next", { podAnnotations: { [behaviourAnnotations.healthy]: "false" } });
    const fault = lag("ModifyRule", "TargetGroupNotFound", only(now().rules).arn);
    const seen = afterEachWrite(world, () => met(world, hostname, web));
    await put("web", {}, { paths: { "/": "next" } });
    await eventually(() => expect(only(now().rules).actions[0].ForwardConfig.TargetGroups).toHaveLength(2));
    expect([fault.hits, seen(), await warningsOn(space, "web")]).toEqual([3, ["web-web"], []]);
  });

  test("a new member's listener that is not found yet is neither undone nor held against it", async () => {
    const { space, serve } = await fixtureIn(world, true);
    await serve("web");
    const fault = lag("CreateRule", "ListenerNotFound", "lagging.example.com");
    const mark = world.mark();
    const hostname = await serve("lagging", { "listen-ports": '[{"HTTP": 8080}]' });
    await answers(world, hostname, hostOf("lagging", 8080), "lagging-web");
    expect(mark.writes().filter(({ operation }) => operation === "DeleteListener")).toEqual([]);
    expect([fault.hits, await warningsOn(space, "lagging")]).toEqual([3, []]);
  });

  test("a target group that is still in use after its load balancer has gone raises no Warning", async () => {
    const { space, serve, now } = await fixtureIn(world);
    await serve("web");
    const fault = lag("DeleteTargetGroup", "ResourceInUse", only(now().groups).arn);
    await space.delete(ingresses, "web");
    await space.gone(ingresses, "web");
    expect([fault.hits, now().groups, await warningsOn(space, "web")]).toEqual([3, [], []]);
  });

  test("a rollout does not take the last pods of a backend that has only just been replaced", async () => {
    const { space, put, serve, now } = await fixtureIn(world);
    const hostname = await serve("web");
    await answers(world, hostname, web, "web-web");
    const { name } = only(now().groups);
    await addPod(space, "new", { annotations: { [behaviourAnnotations.healthy]: "false" } });
    await gateShows(space, "new", name, "False", "Target.FailedHealthChecks");
    await space.app("next");
    await put("web", {}, { paths: { "/": "next" } });
    await gateShows(space, "new", name, "False", "Target.NotInUse");
  });

  test("a backend that has been replaced keeps its binding and its targets", async () => {
    const { space, put, serve, now } = await fixtureIn(world);
    const hostname = await serve("web");
    await answers(world, hostname, web, "web-web");
    const old = only(now().groups);
    await space.app("next");
    await put("web", {}, { paths: { "/": "next" } });
    await answers(world, hostname, web, "web-next");
    // The pass that switched has ended once a later edit is applied.
    await put("web", { tags: "later=edit" }, { paths: { "/": "next" } });
    await eventually(() => expect(only(now().rules).tags.later).toBe("edit"));
    expect((await space.get(targetGroupBindings, old.name)).metadata.deletionTimestamp).toBeUndefined();
    expect(world.aws.elb.targetsOf(old.arn).map(({ state }) => state)).toEqual(["unused"]);
  });
});

test("an edit does not wait while new load balancers queue for AWS's rate limit", async () => {
  const { put, serve } = await fixtureIn(world);
  const hostname = await serve("web", open);
  let refill = () => {};
  const refilled = new Promise<void>((resolve) => {
    refill = resolve;
  });
  const fault = world.aws.faults.inject({ operation: "CreateLoadBalancer", effect: { before: () => refilled } });
  try {
    for (const name of ["a", "b", "c", "d"]) await put(name);
    await eventually(() => expect(fault.hits).toBeGreaterThanOrEqual(2));
    await put("web", { ...open, "inbound-cidrs": office });
    await admits(world, hostname, ["office"], web);
  } finally {
    fault.remove();
    refill();
  }
});
