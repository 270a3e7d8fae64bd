import { expect, test } from "vitest";
import {
  allocated,
  claim,
  claiming,
  claimTemplate,
  deviceClass,
  podWithDevices,
  slice,
} from "../../../support/devices.ts";
import { node, pod } from "../../../support/manifests.ts";
import { budget, decide } from "./scenario.ts";

const basics = [deviceClass(), claimTemplate()];
const gpus = (name, devices = 4) => [node(name), slice(name, devices)];
/** It is too busy to go, and has one free device. */
const target = [gpus("target"), podWithDevices("resident", "target", ["d0", "d1", "d2"])];

test("a free device takes the pod of one node, and not those of two", async () => {
  const sources = ["a", "b"].map((name) => [gpus(name, 2), podWithDevices(`on-${name}`, name, ["d0"])]);
  const { due, why } = await decide([basics, target, sources], { flags: ["--max-drain-parallelism=9"] });
  expect(due).toEqual(["a"]);
  expect(why.b).toMatch(
    /nowhere else to go: ResourceClaimTemplate shop\/gpu needs 1 device of class gpu, and it can have 0/,
  );
  expect(why.target).toBe("kept: its pods request more than 50% of its devices");
});

test("a node with devices is judged by them, whatever its CPU", async () => {
  const { due } = await decide([basics, target, gpus("a"), pod("hungry", { on: "a", cpu: "3" })]);
  expect(due).toEqual(["a"]);
});

test("a device plugin beside the driver does not make a busy node look idle", async () => {
  const both = [node("a", { "nvidia.com/gpu": "1" }), slice("a", 1), podWithDevices("p", "a", ["d0"])];
  expect((await decide([basics, target, both])).why.a).toMatch(/more than 50% of its GPUs/);
});

test("a pod whose extended resource came from a claim moves with a new one", async () => {
  const status = { extendedResourceClaimStatus: { resourceClaimName: "made" } };
  const user = pod("p", { on: "a", requests: { "nvidia.com/gpu": "1" }, status });
  const backing = deviceClass("gpu", { extendedResourceName: "nvidia.com/gpu" });
  expect((await decide([backing, target, gpus("a"), user, allocated(claim("made"), "a", ["d0"])])).due).toEqual(["a"]);
});

const shared = (status?) => allocated(claim("c"), "a", ["d0"], status);
const sharing = (name, options = {}) => pod(name, { on: "a", spec: claiming("c"), labels: { app: "x" }, ...options });

test("the pods that share a claim move together", async () => {
  expect((await decide([basics, target, gpus("a"), shared(), sharing("x"), sharing("y")])).due).toEqual(["a"]);
});

test.each([
  ["a DaemonSet's pod shares it", [shared(), sharing("x"), sharing("y", { owner: "DaemonSet/y" })], /stays allocated/],
  [
    "something else has reserved it",
    [shared({ reservedFor: [{ resource: "jobs" }] }), sharing("x")],
    /stays allocated/,
  ],
  ["it was allocated by hand", [{ ...shared(), metadata: claim("c").metadata }, sharing("x")], /stays allocated/],
  ["its template is gone", podWithDevices("x", "a", ["d0"]), /ResourceClaimTemplate shop\/gpu does not exist/],
  [
    "a budget keeps its pods from stopping together",
    [shared(), sharing("x"), sharing("y"), budget("x", 1)],
    /shares ResourceClaim shop\/c .* PodDisruptionBudget x/,
  ],
])("a claim keeps its node when %s", async (_, objects, text) => {
  const { unneeded, why } = await decide([deviceClass(), target, gpus("a"), objects]);
  expect(unneeded).toEqual([]);
  expect(why.a).toMatch(text);
});
