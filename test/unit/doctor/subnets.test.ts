import { expect, test } from "vitest";
import { checkSubnets } from "../../../src/diagnosis/doctor/checks/subnets.ts";
import { runCheck } from "../../../src/diagnosis/doctor/run-checks.ts";
import { settingsWith, subnet } from "../../support/sources.ts";

const tags = { "kubernetes.io/role/internal-elb": "1" };
const [a, b] = [subnet("s-a", "a", { tags }), subnet("s-b", "b")];
const local = subnet("s-lax", "lax");
const outpost = subnet("s-outpost", "b", { isOutpost: true, freeAddresses: 999 });

test.each([
  ["a Local Zone's", [a, b, local], ["s-b"]],
  ["a Local Zone's, where all the others are tagged", [a, { ...b, tags }, local], []],
  ["an Outpost's", [a, b, outpost], ["s-b"]],
  ["an Outpost's that is tagged", [a, b, { ...outpost, tags }], ["s-b"]],
])("NET002 passes over a subnet that discovery does: %s", async (_, subnets, advised) => {
  const facts = {
    subnets: () => subnets,
    publicSubnetIds: () => new Set(),
    zoneKinds: () => new Map([["lax", "local-zone"]]),
  };
  const nodes = () => subnets.map(({ zone }) => ({ labels: { "topology.kubernetes.io/zone": zone } }));
  const snapshot = { translation: { problems: [] }, live: { balancers: [{ scheme: "internal", subnets: [] }] } };
  const context = {
    stacks: async () => ({ stacks: [{ snapshot }], skippedChecks: [] }),
    balancing: async () => ({
      reader: { facts: { view: () => facts } },
      scope: { vpcId: "vpc-1", caches: { nodes }, settings: settingsWith({}) },
    }),
  };
  const { findings, reasons } = await runCheck("subnets", checkSubnets(context as never));
  expect(reasons).toEqual([]);
  expect(findings.map(({ commands }) => /--resources (.*) --tags/.exec(commands.join())?.[1])).toEqual(advised);
});
