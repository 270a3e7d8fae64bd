import { expect, test } from "vitest";
import { templateTag } from "../../../support/groups.ts";
import { priorities, rig } from "./rig.ts";

const tag = (name, value) => ({ tags: { [templateTag + name]: value } });
const gpu = { requests: { "example.com/dongle": "1" } };

/** Each setting of a group, with pods for which it decides what is launched. */
const settings = [
  { name: "instance type", from: { type: "m5.large" }, to: { type: "m5.2xlarge" }, pods: {} },
  { name: "disk", from: { diskGiB: 20 }, to: { diskGiB: 200 }, pods: { requests: { "ephemeral-storage": "50Gi" } } },
  { name: "maximum", from: { max: 1 }, to: { max: 3 }, pods: {} },
  { name: "zones", from: { zones: "a" }, to: { zones: "abc" }, pods: {} },
  {
    name: "label",
    from: tag("label/tier", "a"),
    to: tag("label/tier", "b"),
    pods: { spec: { nodeSelector: { tier: "b" } } },
  },
  { name: "taint", from: tag("taint/tier", "a:NoSchedule"), to: {}, pods: {} },
  { name: "resource", from: {}, to: tag("resources/example.com/dongle", "2"), pods: gpu },
];

async function outcomeOf(world, pods) {
  world.deploy("web", 4, pods);
  await world.run("2m");
  return { counts: world.counts("main"), running: world.running("web") };
}

test.each(settings)("a group whose $name is edited grows as one that was made so", async ({ from, to, pods }) => {
  const [edited, fresh, unedited] = [await rig(), await rig(), await rig()];
  for (const world of [edited, unedited]) world.group("main", { zones: "a", ...from });
  const wanted = fresh.group("main", { zones: "a", ...to });
  await edited.pass();

  const group = edited.aws.autoScaling.group("main");
  const { max, tags, subnetIds } = structuredClone(wanted);
  Object.assign(group, { max, tags, subnetIds });
  const { LaunchTemplateId } = wanted.template;
  edited.aws.autoScaling.editTemplate("main", fresh.aws.autoScaling.launchCatalog.version({ LaunchTemplateId }).data);
  await edited.run("2m");

  const outcome = await outcomeOf(edited, pods);
  expect(outcome).toEqual(await outcomeOf(fresh, pods));
  expect(outcome).not.toEqual(await outcomeOf(unedited, pods));
});

test("bad tags and priorities cost no node, and once they are reverted all is as before", async () => {
  const world = await rig("--expander=priority");
  const main = world.group("main", { zones: "a", counts: [2] });
  world.group("preferred", { zones: "a", type: "m5.xlarge" });
  const sound = { tags: { ...main.tags }, priorities: priorities("20: [preferred]\n10: [main]") };
  world.cluster.put(sound.priorities);
  world.occupy();
  await world.run("1m");
  const warnings = () => world.events.filter(({ type }) => type === "Warning");
  expect(warnings()).toEqual([]);

  main.tags[`${templateTag}resources/cpu`] = "plenty";
  main.tags[`${templateTag}autoscaling-options/scaledownunneededtime`] = "soon";
  world.cluster.put(priorities("20: ["));
  await world.run("15m");
  expect(
    warnings()
      .map(({ message }) => message)
      .join(),
  ).toMatch(/(?=.*plenty)(?=.*soon)(?=.*priorit)/is);
  expect(world.writes()).toEqual([]);

  main.tags = sound.tags;
  world.cluster.put(sound.priorities);
  await world.run("2m");
  world.events.length = 0;
  world.deploy("web");
  await world.run("40m", 300_000);
  expect([world.desired("main"), world.desired("preferred"), warnings()]).toEqual([2, 1, []]);
});

test("the status never contradicts itself or AWS, through a shortage, growth and shrinking", async () => {
  const world = await rig("--scale-down-unneeded-time=1m", "--scale-down-delay-after-add=1m");
  world.group("scarce", { zones: "a" });
  world.group("roomy", { zones: "a", type: "m5.xlarge" });
  world.aws.autoScaling.failLaunches({ group: "scarce" });
  const seen = new Set();
  for (let step = 0; step < 30; step++) {
    world.deploy("web", step < 10 ? 3 : 0);

    await world.run("10s");
    const { autoscalerStatus, clusterWide, nodeGroups } = world.status();
    const isGrowing = ({ scaleUp }) => scaleUp.status === "InProgress";
    const total = (read) => nodeGroups.reduce((sum, group) => sum + (read(group) ?? 0), 0);
    const ready = ({ health }) => health.nodeCounts.registered.ready;
    expect([autoscalerStatus, isGrowing(clusterWide)]).toEqual(["Running", nodeGroups.some(isGrowing)]);
    expect(ready(clusterWide)).toBe(total(ready));
    expect(clusterWide.scaleDown.candidates ?? 0).toBe(total(({ scaleDown }) => scaleDown.candidates));
    for (const group of nodeGroups) {
      const { name, health, scaleUp, scaleDown } = group;
      if (scaleDown.status === "NoCandidates") expect(health.cloudProviderTarget).toBe(world.desired(name));
      if (scaleUp.status === "NoActivity") expect(ready(group)).toBeGreaterThanOrEqual(health.cloudProviderTarget);
      expect(scaleUp.backoffInfo !== undefined).toBe(scaleUp.status === "Backoff");
      seen.add(scaleUp.status).add(scaleDown.status);
    }
  }
  expect([...seen].sort()).toEqual(["Backoff", "CandidatesPresent", "InProgress", "NoActivity", "NoCandidates"]);
  expect(world.desired("roomy")).toBe(0);
});
