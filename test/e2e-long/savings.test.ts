// The built command on a real control plane, and the controller that it advises to run.
import { join } from "node:path";
import { expect, test } from "vitest";
import { configMaps, leases, nodes, pods } from "../../src/api/resources.ts";
import { ballast } from "../support/command.ts";
import { folderForTest } from "../support/loopback.ts";
import { discoveryTag, scalingFlags, useScaling } from "../support/scaling.ts";
import { eventually } from "../support/world.ts";

const scaling = useScaling({ start: false });

/** What an autoscaler writes. The kubelets and the control plane write to none of it. */
async function written({ kube, aws }, space) {
  const versions = async (resource, options) =>
    (await kube.list(resource, options)).map(({ metadata }) => `${metadata.name} ${metadata.resourceVersion}`);
  return {
    aws: aws.writes().length,
    maps: (await versions(configMaps)).filter((each) => /ballast|autoscaler/.test(each)),
    leases: (await versions(leases, { namespace: "kube-system" })).filter((each) => /ballast|autoscaler/.test(each)),
    nodes: (await kube.list(nodes)).map(({ metadata, spec }) => [metadata.annotations, spec]),
    pods: await versions(pods, { namespace: space.name }),
  };
}

test("savings writes nothing, and --consolidate then achieves its first step", { timeout: 300_000 }, async () => {
  const { world } = scaling;
  const file = JSON.stringify({ onDemand: { "m5.large": 0.1 } });
  const prices = `--prices=${join(folderForTest({ "prices.json": file }), "prices.json")}`;
  const space = await world.namespace();
  await scaling.group("main", { zones: "a", desired: 3 });
  await eventually(async () => {
    for (const { spec } of await scaling.nodes("main", 3)) expect(spec.taints ?? []).toEqual([]);
  });
  // Each node is over half used, and two would hold all six pods.
  await scaling.pods(space, "web", { group: "main", replicas: 6, requests: { cpu: "550m" } });
  await space.readyPods("web", 6);
  const before = await written(world, space);

  const args = ["savings", prices, `--node-group-auto-discovery=asg:tag=${discoveryTag}`];
  const [json, text] = await Promise.all([ballast(world, [...args, "-o", "json"]), ballast(world, args)]);
  expect([json.code, text.code], json.stderr).toEqual([0, 0]);
  expect(await written(world, space)).toEqual(before);
  const { bill, steps } = JSON.parse(json.stdout);
  expect(bill.parts).toContainEqual(expect.objectContaining({ origin: { kind: "group", name: "main" }, hourly: 0.3 }));
  const [first] = steps;
  expect(first).toMatchObject({ step: "consolidate", saving: { hourly: 0.1 }, nodesRemoved: 1, evictions: 2 });
  expect(text.stdout).toContain(`Run Ballast with ${first.flags.join(" ")}.`);

  await world.controller.start({ flags: scalingFlags(...first.flags, prices) });
  await scaling.nodes("main", 2);
  await eventually(async () => {
    const now = await world.kube.list(pods, { namespace: space.name });
    const isNew = ({ metadata }) => !before.pods.some((each) => each.startsWith(`${metadata.name} `));
    expect([now.filter(({ spec }) => spec.nodeName).length, now.filter(isNew).length]).toEqual([6, first.evictions]);
  });
  await eventually(async () => {
    const after = JSON.parse((await ballast(world, [...args, "-o", "json"])).stdout);
    expect([after.bill.hourly, after.steps[0].saving.hourly]).toEqual([first.billAfter.hourly, 0]);
  });
});
