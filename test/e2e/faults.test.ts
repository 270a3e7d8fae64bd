import { expect, test } from "vitest";
import { ingresses, leases } from "../../src/api/resources.ts";
import { balancingCycle } from "../faults/cycles/balancing.ts";
import { fastTiming } from "../faults/rig.ts";
import { trySample } from "../faults/sample.ts";
import { annotate, answers, only, serving, stackIn } from "../support/balancers.ts";
import { forThisFile } from "../support/cluster.ts";
import { eventually } from "../support/world.ts";

const cycle = forThisFile(async () => {
  const started = await balancingCycle(fastTiming);
  return { ...started, stop: () => started.rig.stop() };
});

test("a seeded fault in each stage of a load balancer's life leaves it as an undisturbed run does", () =>
  trySample(cycle, {
    create: ({ fault, operation }) => fault === "crash" && operation.startsWith("Create"),
    restart: ({ operation }) => /Rules|Listeners|Tags/.test(operation),
    edit: ({ operation }) => operation === "watch:ingresses",
    regroup: ({ fault, operation }) => fault === "crash" && operation.includes(":target"),
    replace: ({ fault }) => fault === "lost-state",
    delete: ({ fault, operation }) => fault === "lost-reply" && /^Delete(Load|Target)/.test(operation),
  }));

test("an Ingress recreated under its name while the API server restarts keeps its load balancer", async () => {
  const { world } = cycle.rig;
  const space = await world.namespace();
  await space.app("web");
  await space.ingress("web");
  const hostname = await serving(world, space, "web");
  world.controller.process.signal("SIGSTOP");
  await space.patch(ingresses, "web", { metadata: { finalizers: null } });
  await space.delete(ingresses, "web");
  await space.ingress("web", { paths: { "/new": "web" } });
  await world.cluster.compact();
  await world.cluster.restartApiServer();
  world.controller.process.signal("SIGCONT");
  await answers(world, hostname, { path: "/" }, "404");
  expect(await serving(world, space, "web", { path: "/new" })).toBe(hostname);
  expect((await space.get(ingresses, "web")).metadata.finalizers).toEqual(["ingress.k8s.aws/resources"]);
});

test("a leader that is frozen in mid-change, and resumed after its successor has acted, writes nothing", async () => {
  const { world } = cycle.rig;
  const flags = ["--controllers=load-balancers"];
  await world.controller.restart({ flags });
  const successor = await world.newController({ flags, env: { AWS_ACCESS_KEY_ID: "successor" } });
  const holder = async () =>
    (await world.kube.get(leases, { namespace: "kube-system", name: "aws-load-balancer-controller-leader" }))?.spec
      ?.holderIdentity;
  const first = await eventually(async () => (await holder()) || expect.fail("No one leads."));
  await successor.start();
  const space = await world.namespace();
  await space.app("web");
  const freeze = () => world.controller.process.signal("SIGSTOP");
  const fault = world.aws.faults.inject({ operation: "CreateLoadBalancer", times: 1, effect: { after: freeze } });
  await space.ingress("web");
  await eventually(() => expect([fault.hits, stackIn(world, `${space.name}/web`).balancers.length]).toEqual([1, 1]));
  await annotate(space, "web", { "listen-ports": '[{"HTTP": 8080}]' });
  await serving(world, space, "web", { port: 8080 });
  expect(await holder()).not.toBe(first);

  const frozen = world.mark();
  world.controller.process.signal("SIGCONT");
  await eventually(async () => expect(await world.controller.metric("leader_election_master_status")).toBe(0));
  await world.controller.stop();
  expect(frozen.writes()).toEqual([]);
  expect(only(stackIn(world, `${space.name}/web`).listeners).port).toBe(8080);
});
