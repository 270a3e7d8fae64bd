// The controller, a dry run and the commands share one planner, so they agree on what is held.
import { DeleteTagsCommand } from "@aws-sdk/client-ec2";
import { afterEach, expect, test } from "vitest";
import type { StackId } from "../../../src/balancing/model/stack-id.ts";
import { checkManifests } from "../../../src/diagnosis/doctor/checks/stacks.ts";
import { previewStacks } from "../../../src/diagnosis/plan/stacks.ts";
import { forThisFile } from "../../support/cluster.ts";
import { ingress } from "../../support/sources.ts";
import { startRig } from "./rig.ts";

const rig = forThisFile(startRig);
const stacks: StackId[] = ["one", "two"].map((name) => ({ source: "ingress", name: `shop/${name}` }));
const [one, two] = stacks;
const site = (name: string, annotations = {}) =>
  ingress(name, { annotations: { "target-type": "ip", ...annotations } });
const paused = { "ballast/paused": "true" };
const operations = (steps) => steps.map(({ write }) => write.operation);

afterEach(async () => {
  for (const stack of stacks)
    await rig.apply(
      stack,
      [site("one"), site("two")].map((each) => ({ ...each, isDeleting: true })),
    );
});

async function preview(stack: StackId, options = {}) {
  const { reader } = rig.start(options);
  await reader.records.ready();
  const [{ outcome }] = await previewStacks(reader, [stack]);
  return outcome.value;
}

test("a paused stack's missing binding is planned, and made, while its other changes are held", async () => {
  await rig.apply(one, [site("one")]);
  const [{ metadata }] = rig.cluster.all("TargetGroupBinding");
  rig.cluster.remove("TargetGroupBinding", metadata);
  rig.setObjects([site("one", { ...paused, "healthcheck-path": "/up" })]);
  const { plan } = await preview(one);
  expect([plan.steps, plan.held].map(operations)).toEqual([["CreateBinding"], ["ModifyTargetGroup"]]);
  const { steps, problems } = await rig.start().reconcile(one);
  expect([operations(steps), problems]).toMatchObject([["CreateBinding"], [{ evidence: plan.waits[0].evidence }]]);
});

test("a paused stack does not retag the shared security group", async () => {
  const flags = { "default-tags": "team=a" };
  rig.setObjects([site("one")]);
  await rig.start({ flags }).reconcile(one);
  const [shared] = (await rig.look(one, [site("one")])).live.balancers[0].securityGroups.toReversed();
  await rig.writers.ec2.send(new DeleteTagsCommand({ Resources: [shared], Tags: [{ Key: "team" }] }));
  rig.setObjects([site("one", paused)]);
  expect((await preview(one, { flags })).plan.held).toMatchObject([
    { resource: expect.stringContaining("k8s-traffic") },
  ]);
  expect(await rig.start({ flags }).reconcile(one)).toMatchObject({ steps: [], problems: [{ code: "Paused" }] });
});

test("a dry run holds the deletions that exceed --max-deletion-burst", async () => {
  for (const stack of stacks) await rig.apply(stack, [site("one"), site("two")]);
  rig.setObjects([]);
  const dry = rig.start({ dryRun: true, flags: { "max-deletion-burst": "1" } });
  expect([await dry.reconcile(one), await dry.reconcile(two)]).toMatchObject([
    { problems: [] },
    { problems: [{ code: "DeletionHeld" }] },
  ]);
  expect(dry.logs.said("info").filter((line) => line.startsWith("would delete load balancer"))).toHaveLength(1);
});

test("a deletion is held if another reaches --max-deletion-burst while it is being planned", async () => {
  await rig.apply(one, [site("one")]);
  rig.setObjects([]);
  const process = rig.start({ flags: { "max-deletion-burst": "1" } });
  const { deletions } = process.reader;
  const recent = deletions.recent.bind(deletions);
  deletions.recent = () => {
    const before = recent();
    deletions.recent = recent;
    deletions.count("another load balancer");
    return before;
  };
  expect(await process.reconcile(one)).toMatchObject({ steps: [], problems: [{ code: "DeletionHeld" }] });
  await rig.apply(one, [{ ...site("one", { "ballast/confirm-deletion": "true" }), isDeleting: true }]);
  expect(rig.aws.elb.loadBalancers.size).toBe(0);
});

test.each([
  ["ballast/pasued", "true", "Did you mean ballast/paused?"],
  ["ballast/allow-downtime", "maybe", "It is taken as false."],
])("doctor reports %s=%s, as the controller does", async (key, value, text) => {
  rig.setObjects([site("one", { [key]: value })]);
  const context = {
    stacks: async () => ({ stacks: [await preview(one)], skippedChecks: [] }),
    isUpstream: () => false,
  };
  const findings = [];
  for await (const finding of checkManifests(context)) findings.push(finding);
  expect(JSON.stringify(findings)).toContain(text);
  expect(JSON.stringify((await rig.start().reconcile(one)).problems)).toContain(text);
});
