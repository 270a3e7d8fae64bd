// The guide's buffers, request and quota on a real API server, under the role that the chart gives for its values.
import { expect, test } from "vitest";
import { parse } from "yaml";
import { parseManifests } from "../../sandbox/manifests.ts";
import { capacityBuffers, capacityQuotas, provisioningRequests } from "../../src/api/capacity.ts";
import { customResourceDefinitions, deployments, jobs, pods, podTemplates } from "../../src/api/resources.ts";
import { buffer, conditionsOf, definitionFor, quota, request } from "../support/capacity.ts";
import { renderText } from "../support/chart.ts";
import { ballast } from "../support/command.ts";
import { codeBlocksOf } from "../support/markdown.ts";
import { commandsIn, paste } from "../support/remedies/index.ts";
import { discoveryTag, scalingFlags, useScaling } from "../support/scaling.ts";
import { eventually } from "../support/world.ts";

const blocks = codeBlocksOf("docs/autoscaling/capacity.md");
const file = (name: string) => blocks.find(({ code }) => code.startsWith(`# ${name}\n`)).code;
const [explained, refusal] = blocks.filter(({ language }) => language === "text").map(({ code }) => code.trim());
const values = parse(file("values.yaml"));
const flags = Object.keys(values.extraArgs).map((name) => `--${name}`);
const [buffers, requests, quotas] = [capacityBuffers[0], provisioningRequests[0], capacityQuotas[1]];

const s = useScaling({
  flags,
  nodes: 0,
  async prepare({ kube }) {
    const rendered = parseManifests(await renderText({ ...values, autoDiscovery: { clusterName: "sandbox" } }));
    for (const role of rendered.filter(({ kind }) => kind === "ClusterRole")) await kube.apply(role);
  },
});
const { world } = s;
const asInstalled = ["--controllers=autoscaler", `--node-group-auto-discovery=asg:tag=${discoveryTag}`, ...flags];
const run = async (args: string[], input?: string) => {
  const { stdout, stderr } = await ballast(world, [...args, ...asInstalled], { input });
  return stdout + stderr;
};

test("CRDs that arrive after the start are served, and a buffer keeps room until its CRD goes", async () => {
  await s.group("main", { zones: "a" });
  await world.root.apply(...[buffer("any", {}), request("any", "", {}), quota("any", {})].map(definitionFor));
  await eventually(async () =>
    expect(await run(["plan", "-f", "-"], file("buffer.yaml"))).toMatch(
      /size.*0.*2[\s\S]*CapacityBuffer default\/runners/,
    ),
  );
  await world.root.apply(file("buffer.yaml"));
  await s.nodes("main", 2);
  await eventually(async () => {
    const { status } = await world.root.get(buffers, "runners");
    const { metadata } = await world.root.get(podTemplates, status.podTemplateRef.name);
    expect(status).toMatchObject({ replicas: 4, podTemplateGeneration: metadata.generation });
  });
  await eventually(async () => expect(await run(["explain", "cb/runners"])).toContain(explained));
  expect(await world.root.list(pods)).toEqual([]);

  // The LimitRange gives the Deployment's pods their size, which only admission or a real pod shows.
  const limits = [{ type: "Container", defaultRequest: { cpu: "1500m" } }];
  await world.root.apply({ apiVersion: "v1", kind: "LimitRange", metadata: { name: "defaults" }, spec: { limits } });
  await s.pods(world.root, "storefront", { replicas: 0, requests: {} });
  await world.root.apply(file("headroom.yaml"));
  await s.nodes("main", 3);
  await s.pods(world.root, "storefront", { replicas: 1, requests: {} });
  await s.nodes("main", 4);
  await world.root.patch(buffers, "storefront", { spec: { percentage: 200 } });
  await s.nodes("main", 5);
  expect(s.launched("main")).toHaveLength(5);

  await world.root.delete(deployments, "storefront");
  await world.root.delete(customResourceDefinitions, "capacitybuffers.autoscaling.x-k8s.io");
  await s.nodes("main", 0);
}, 180_000);

test("a quota holds a request back whole until it is raised as told, and the job then runs on the request's nodes", async () => {
  await world.root.apply(file("quota.yaml"), file("request.yaml"));
  const { message } = await eventually(async () => {
    const { status } = await world.root.get(requests, "training");
    expect(status.conditions[1].message).toContain(refusal);
    return status.conditions[1];
  });
  expect(s.desired("main")).toBe(0);
  expect(await run(["doctor", "--check=node-groups"])).toContain("ProvisioningRequest default/training");

  await paste(world, commandsIn(message)[0]);
  await world.controller.restart({ flags: scalingFlags(...flags, "--provisioning-request-initial-backoff-time=1s") });
  await eventually(async () =>
    expect(conditionsOf(await world.root.get(requests, "training"))).toContain(
      "Provisioned=True CapacityIsProvisioned",
    ),
  );
  await world.root.apply(file("training.yaml"));
  await eventually(async () => expect((await world.root.get(jobs, "training")).status.ready).toBe(3));
  await eventually(async () => expect((await world.root.get(quotas, "general")).status.used.resources.cpu).toBe("6"));
  expect(await run(["explain", "cq/general"])).toContain("Its nodes use 6 of 6 cpu");
  expect(s.desired("main")).toBe(3);
  const reasons = (await world.events()).map(({ reason }) => reason);
  expect(reasons.filter((reason) => /^(CapacityReadFailed|StatusNotWritten)$/.test(reason))).toEqual([]);
}, 180_000);
