import { expect, test } from "vitest";
import { describeProblem } from "../../../../src/changes/problem.ts";
import { capacityFindings } from "../../../../src/diagnosis/capacity.ts";
import { planScaling } from "../../../../src/scaling/plan.ts";
import { atomic, buffer, check, consuming, podTemplate, quota, request } from "../../../support/capacity.ts";
import { fromTemplate } from "../../../support/devices.ts";
import { withGpus } from "../up/device-rig.ts";
import { rig } from "../up/rig.ts";
import { capacityRig, conditions, named, statusWrites } from "./world.ts";

const last = (world, name: string) => conditions(world, name).at(-1);
const notFound = "Provisioned=False CapacityIsNotFound";

test("an atomic request is provisioned once its nodes are Ready, booked for 10 minutes, and deleted after 7 days", async () => {
  const world = await capacityRig("--scale-down-unneeded-time=1m", "--scale-down-delay-after-add=0s");
  world.group("main", { zones: "a" });
  world.cluster.put(request("job", atomic, { chunk: 3 }));
  await world.pass();
  expect(conditions(world, "job")).toEqual(["Accepted=True Accepted", "Provisioned=False WaitingForNodes"]);
  await world.stop();
  await world.run("9m");
  expect([last(world, "job"), world.desired("main")]).toEqual(["Provisioned=True CapacityIsProvisioned", 3]);
  await world.run("6m");
  expect([last(world, "job"), world.desired("main")]).toEqual([
    "BookingExpired=True CapacityReservationTimeExpired",
    0,
  ]);
  expect([world.launched("main").length, statusWrites(world).length]).toEqual([3, 3]);
  await world.run("167h", 24 * 3_600_000);
  expect(named(world, "job")).toBeDefined();
  await world.run("2h", 3_600_000);
  expect(named(world, "job")).toBeUndefined();
});

test("consuming pods use the booking, add no nodes themselves, and are told when none will come", async () => {
  const world = await capacityRig();
  world.group("main", { zones: "a" });
  world.cluster.put(request("job", atomic, { chunk: 2 }));
  world.deploy("worker", 3, { annotations: consuming("job") });
  await world.run("5m");
  expect([world.running("worker"), world.launched("main").length]).toEqual([2, 2]);
  expect(world.told("worker")).toContain('its request "job" has no room left for it');
});

test("booked room that another pod took is added again for a consumer that misses it, and not before", async () => {
  const world = await capacityRig();
  world.group("main", { zones: "a" });
  world.cluster.put(request("job", atomic, { chunk: 2 }));
  await world.run("60s");
  world.deploy("web");
  await world.run("60s");
  expect(world.desired("main")).toBe(2);
  world.deploy("worker", 2, { annotations: consuming("job") });
  await world.run("2m");
  expect([world.running("worker"), world.desired("main")]).toEqual([2, 3]);
});

test("a request for pods that claim devices gets nodes by their devices", async () => {
  const world = withGpus(await capacityRig());
  world.cluster.put(podTemplate("chunk", "100m", fromTemplate()));
  await world.run("20s");
  world.cluster.put(request("job", atomic, { chunk: 5 }));
  await world.run("2m");
  expect([last(world, "job"), world.launched("gpu").length]).toEqual(["Provisioned=True CapacityIsProvisioned", 3]);
});

test("without the flag, a consuming pod counts like any other", async () => {
  const world = await rig();
  world.group("main", { zones: "a" });
  world.deploy("worker", 1, { annotations: consuming("job") });
  await world.pass();
  expect(world.desired("main")).toBe(1);
});

test("a request that cannot have all its nodes gets none, holds up no other, and pauses 1, 2, 4, 8 and 10 minutes", async () => {
  const world = await capacityRig();
  const group = world.group("main", { zones: "a", max: 3 });
  world.cluster.put(request("big", atomic, { chunk: 4 }), request("small", atomic, { chunk: 1 }));
  const [start, attempts] = [world.clock.now(), new Set()];
  for (let minute = 0; minute <= 26; minute += 1) {
    await world.pass();
    attempts.add((Date.parse(named(world, "big").status.conditions[1].lastTransitionTime) - start) / 60_000);
    await world.clock.advance(60_000);
    if (minute % 5 === 0) await world.stop();
  }
  expect([...attempts]).toEqual([0, 1, 3, 7, 15, 25]);
  expect([last(world, "big"), world.launched("main").length]).toEqual([notFound, 1]);
  expect(named(world, "big").status.conditions[1].message).toContain("Raise the maximum of main to 4");
  const [{ problems }] = capacityFindings(await planScaling(world.process.autoscaler)).filter(
    ({ subject }) => subject.name === "big",
  );
  expect(problems.map(describeProblem)).toEqual([
    expect.stringMatching(/: kubectl -n shop describe provisioningrequest big$/),
  ]);
  group.max = 4;
  await world.run("12m");
  expect(last(world, "big")).toBe("Provisioned=True CapacityIsProvisioned");
});

test.each([false, true])(
  "a launch that falls short is undone at once (restarting all the time: %s)",
  async (restarts) => {
    const world = await capacityRig();
    world.group("cpu", { zones: "a" });
    world.group("large", { zones: "a", type: "m5.xlarge" });
    const restore = world.aws.autoScaling.failLaunches({ type: "m5.xlarge" });
    world.cluster.put(podTemplate("leader", "3"), podTemplate("chunk", "1500m", { nodeSelector: { group: "cpu" } }));
    world.cluster.put(request("job", atomic, { chunk: 2, leader: 1 }));
    for (let step = 0; step < 12; step += 1) {
      await world.run("20s");
      expect(last(world, "job")).toMatch(/^Provisioned=False/);
      if (
        restarts &&
        world.process.inFlight.size + world.cluster.all("Node").filter(({ spec }) => spec.taints?.length).length === 0
      )
        await world.stop();
    }
    expect([world.launched("cpu").length, world.desired("cpu"), world.desired("large")]).toEqual([2, 0, 0]);
    restore();
    await world.run("10m");
    expect([last(world, "job"), world.desired("cpu"), world.desired("large")]).toEqual([
      "Provisioned=True CapacityIsProvisioned",
      2,
      1,
    ]);
  },
);

test("a request beyond --max-nodes-per-scaleup is launched in parts, but only if all of it can be", async () => {
  const world = await capacityRig("--max-nodes-per-scaleup=2");
  world.group("main", { zones: "a", max: 5 });
  world.cluster.put(request("big", atomic, { chunk: 6 }), request("fitting", atomic, { chunk: 5 }));
  await world.run("50s");
  expect([last(world, "big"), last(world, "fitting")]).toEqual([notFound, "Provisioned=True CapacityIsProvisioned"]);
  expect(world.said("ScaledUpGroup")).toEqual(Array(3).fill(expect.stringContaining("shop/fitting")));
});

test("checks add no node and book no room twice, though they may use a buffer's", async () => {
  const world = await capacityRig();
  world.group("main", { zones: "a", desired: 2, max: 2 });
  world.cluster.put(
    buffer("spare", { replicas: 2 }),
    request("a", check, { chunk: 2 }),
    request("b", check, { chunk: 1 }),
  );
  world.cluster.put(request("c", check, { chunk: 1 }, { noRetry: "true" }));
  await world.run("5m");
  expect(["a", "b", "c"].map((name) => last(world, name))).toEqual([
    "Provisioned=True CapacityIsFound",
    notFound,
    "Failed=True CapacityIsNotFound",
  ]);
  await world.run("11m");
  expect([last(world, "b"), world.writes()]).toEqual(["Provisioned=True CapacityIsFound", []]);
});

test("a request fails after ValidUntilSeconds, or 7 days, but not while its nodes are starting", async () => {
  const world = await capacityRig();
  world.group("main", { zones: "a", max: 1 });
  const soon = { ValidUntilSeconds: "5" };
  world.cluster.put(
    request("a", atomic, { chunk: 1 }, soon),
    request("b", atomic, { chunk: 2 }, soon),
    request("c", atomic, { chunk: 2 }),
  );
  await world.run("60s");
  expect(["a", "b", "c"].map((name) => last(world, name))).toEqual([
    "Provisioned=True CapacityIsProvisioned",
    "Failed=True Expired",
    notFound,
  ]);
  await world.run("168h", 24 * 3_600_000);
  expect(last(world, "c")).toBe("Failed=True Expired");
});

test("a PodTemplate may come after its request, and a revoked request keeps no room", async () => {
  const world = await capacityRig();
  world.group("main", { zones: "a", desired: 1 });
  world.cluster.put(request("early", check, { late: 1 }));
  await world.run("30s");
  world.cluster.put(podTemplate("late"));
  await world.pass();
  expect(last(world, "early")).toBe("Provisioned=True CapacityIsFound");
  const early = named(world, "early");
  const revoked = [...early.status.conditions, { type: "CapacityRevoked", status: "True" }];
  world.cluster.put({ ...early, status: { conditions: revoked } }, request("next", check, { chunk: 1 }));
  await world.pass();
  expect(last(world, "next")).toBe("Provisioned=True CapacityIsFound");
});

test("with a processor instance, only the checks that name it are served", async () => {
  const world = await capacityRig("--check-capacity-processor-instance=blue");
  world.cluster.put(
    request("a", check, { chunk: 1 }, { processorInstance: "blue" }),
    request("b", `blue${check}`, { chunk: 1 }),
  );
  world.cluster.put(request("c", check, { chunk: 1 }), request("d", atomic, { chunk: 1 }));
  await world.pass();
  expect(statusWrites(world)).toEqual(["ProvisioningRequest a", "ProvisioningRequest b"]);
});

test.each(["--dry-run", "--paused"])("%s writes no status, and a plan shows what would be done", async (flag) => {
  const world = await capacityRig(flag);
  world.group("main", { zones: "a", desired: 1 });
  world.cluster.put(request("job", atomic, { chunk: 3 }), buffer("spare", { replicas: 1 }), quota("all", { cpu: 64 }));
  await world.run("60s");
  expect([statusWrites(world), world.writes(), world.said("StatusNotWritten")]).toEqual([[], [], []]);
  expect(capacityFindings(await planScaling(world.process.autoscaler)).map(({ summary }) => summary)).toEqual([
    "Ready nodes have room for 1 of its 3 pods. Nodes would be added for the rest.",
    "Ready nodes have room for 0 of its 1 pod. The rest are evaluated once other launches have been made.",
    "Its nodes use 2 of 64 cpu.",
  ]);
});
