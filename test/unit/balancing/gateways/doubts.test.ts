// What Ballast cannot read is no reason to write.
import { expect, test } from "vitest";
import { routeResources } from "../../../../src/api/gateway.ts";
import { KubeError } from "../../../../src/kube/errors.ts";
import { gateway, route, rule } from "../../../support/gateways.ts";
import { remedy } from "../../../support/remedies/index.ts";
import { startGateways } from "./world.ts";

test("a rule whose tags AWS does not show yet is not tagged again", async () => {
  const world = await startGateways(gateway("alb"), route("a"));
  const lag = world.aws.faults.inject({
    operation: "DescribeTags",
    match: ({ ResourceArns }) => ResourceArns.some((arn) => arn.includes(":listener-rule/")),
    effect: { error: "RuleNotFound" },
  });
  const written = [...(await world.restart()), ...(await world.wait(2))];
  lag.remove();
  expect([[...written, ...(await world.wait(2))], world.process().events, world.problems()]).toEqual([[], [], []]);
});

async function withoutDefinitions() {
  const world = await startGateways(gateway("alb"), route("a", [rule("/a")]), route("b", [rule("/b")]));
  const { get } = world.cluster;
  world.cluster.get = (kind, name) => {
    if (kind === "CustomResourceDefinition") throw new KubeError(403, "Forbidden", "forbidden");
    return get.call(world.cluster, kind, name);
  };
  await world.restart();
  expect(world.problems()).toEqual([]);
  return { ...world, allow: () => delete world.cluster.get };
}

const saysDenied = /may not get the CRD httproutes\..*Allow that in Ballast's RBAC rules, or .*confirm-deletion=true/;

for (const how of ["allow reading CRDs", "confirm the deletion"]) {
  remedy("DeletionHeld", `${how}, without which a deleted route keeps its rules`, async () => {
    const world = await withoutDefinitions();
    await world.remove("HTTPRoute", "a");
    await world.apply(route("b", [rule("/c")]));
    expect([world.answer("/a"), world.answer("/c")]).toEqual(["web", "web"]);
    return {
      printed: world.printed,
      says: saysDenied,
      async follow() {
        if (how.startsWith("allow")) world.allow();
        else await world.annotate("Gateway", "edge", { "ballast/confirm-deletion": "true" });
        await world.wait(15);
      },
      works: () => expect(world.answer("/a")).toBe("404"),
    };
  });
}

test("a CRD that is replaced while it may not be read takes no rule with it", async () => {
  const world = await withoutDefinitions();
  for (const name of ["a", "b"]) await world.remove("HTTPRoute", name);
  await world.apply(route("c", [rule("/c")]));
  world.allow();
  world.cluster.define(routeResources.HTTPRoute);
  await world.restart();
  expect([world.answer("/a"), world.printed("DeletionHeld")]).toEqual(["web", expect.stringMatching(/went when/)]);
});

test("a Gateway that is deleted while its CRD may not be read waits, with its finalizer", async () => {
  const world = await withoutDefinitions();
  await world.remove("Gateway", "edge");
  expect([world.answer("/a"), world.problems()]).toEqual(["web", ["Gateway/edge DeletionHeld"]]);
  world.allow();
  for (let count = 0; count < 2; count++) await world.wait(15);
  expect([world.answer("/a"), world.object("Gateway", "edge")]).toEqual(["refused", undefined]);
});
