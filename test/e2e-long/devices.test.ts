// Dynamic resource allocation, with Kubernetes' own scheduler and claim controller.
import { expect, test } from "vitest";
import { resourceSlices } from "../../src/api/devices.ts";
import { configMaps } from "../../src/api/resources.ts";
import { ballast } from "../support/command.ts";
import { cel, claimTemplate, deviceClass, driver, fromTemplate, request } from "../support/devices.ts";
import { scalingFlags, useScaling } from "../support/scaling.ts";
import { eventually } from "../support/world.ts";
import { addDeployment, said } from "./on-call.ts";

const s = useScaling({ start: false });
const { world } = s;

/** The kubeconfig of a user who may read all that the autoscaler does, but for devices. */
async function blindToDevices() {
  const resources = ["*"];
  const apiGroups = ["", "apps", "batch", "policy", "storage.k8s.io", "elbv2.k8s.aws", "coordination.k8s.io"];
  const rules = [{ apiGroups, resources, verbs: ["get", "list"] }];
  const metadata = { name: "reader" };
  await world.root.apply({ apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata, rules });
  const binding = ["reader", "--clusterrole=reader", "--serviceaccount=default:reader"];
  await world.cluster.kubectl(["create", "clusterrolebinding", ...binding]);
  return world.cluster.kubeconfigFor({ namespace: "default", name: "reader" });
}

test("pods that claim devices get nodes, give them up, and get them from zero after a restart", async () => {
  const devices = { driver, count: 2, attributes: { model: "A10G" }, capacity: { memory: "23028Mi" }, delayMs: 3000 };
  await s.group("plain", { zones: "a" });
  await s.group("gpu", {
    type: "g5.xlarge",
    zones: "a",
    desired: 1,
    node: { devices, capacity: { "nvidia.com/gpu": "0" } },
  });
  const space = await world.namespace();
  const selectors = cel(
    `has(device.attributes["${driver}"].model)`,
    `device.capacity["${driver}"].memory.isGreaterThan(quantity("20Gi"))`,
  );
  await world.root.apply(deviceClass());
  await space.apply(claimTemplate("gpu", { requests: [request({ selectors })] }, space.name));
  async function run(name, replicas) {
    await s.pods(space, name, { replicas, requests: { cpu: "100m" }, podSpec: fromTemplate() });
    await space.readyPods(name, replicas);
  }
  await run("train", 2);
  await world.controller.start({ flags: scalingFlags("--scale-down-enabled=false") });

  // The drivers are later than the nodes, by several loop iterations.
  await run("train", 6);
  expect(s.launched("gpu")).toHaveLength(3);

  // One pod on each of two nodes, of which one must move.
  const running = await space.readyPods("train", 6);
  const staying = [...new Map(running.map((pod) => [pod.spec.nodeName, pod])).values()].slice(0, 2);
  for (const { metadata } of staying) {
    const cost = "controller.kubernetes.io/pod-deletion-cost=100";
    await world.cluster.kubectl(["annotate", "pod", "-n", space.name, metadata.name, cost]);
  }
  await run("train", 2);
  await addDeployment(world, scalingFlags());
  await eventually(async () => {
    const shown = await Promise.all(staying.map(({ spec }) => said(world, "explain", `node/${spec.nodeName}`)));
    expect(shown.join("\n")).toMatch(/unneeded/);
    expect(shown.join("\n")).toMatch(/nowhere else to go/);
  });
  const { stdout, stderr } = await ballast(world, ["plan", "-A"], { env: { KUBECONFIG: await blindToDevices() } });
  expect(stdout + stderr).toMatch(/pods\s+that\s+claim\s+devices\s+may\s+differ/);
  await world.controller.stop();
  await world.controller.start({ flags: scalingFlags() });
  await s.nodes("gpu", 1);
  await space.readyPods("train", 2);

  await run("train", 0);
  await s.nodes("gpu", 0);
  await eventually(async () => {
    expect(await world.root.list(resourceSlices)).toEqual([]);
    expect(JSON.stringify(await world.kube.list(configMaps))).toContain("A10G");
  });
  await world.controller.stop();
  await world.controller.start({ flags: scalingFlags() });
  await run("again", 2);
  expect([s.launched("gpu").length, s.launched("plain").length]).toEqual([4, 0]);
}, 240_000);
