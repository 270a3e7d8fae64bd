import { beforeAll, describe, expect, test } from "vitest";
import { startSimulatedAws } from "../../../sandbox/aws/index.ts";
import { createNetwork } from "../../../sandbox/network.ts";
import { ingressTable } from "../../../src/balancing/sources/annotations/ingress.ts";
import { serviceTable } from "../../../src/balancing/sources/annotations/service.ts";
import { unusedAnnotations, unusedFields } from "../../takeover/coverage.ts";
import { classifyFindings } from "../../takeover/differences.ts";
import { readFixture } from "../../takeover/fixtures.ts";
import type { Item } from "../../takeover/scenario-builder.ts";
import { batches, stageBatch } from "../../takeover/scenarios/index.ts";

const objects: Item[] = [];
const ofKind = (kind: string) => objects.filter((object) => object.kind === kind);

beforeAll(async () => {
  for (const batch of batches) {
    const aws = await startSimulatedAws();
    try {
      const staged = stageBatch(batch, { aws, clusterName: "test", network: createNetwork(aws.ec2, "test", true) });
      objects.push(...staged.objects, ...staged.edits);
    } finally {
      await aws.close();
    }
  }
});

describe("the takeover scenarios", () => {
  test("use every Ingress annotation", () => {
    expect(unusedAnnotations(ingressTable, ofKind("Ingress"))).toEqual([]);
    expect(unusedAnnotations(ingressTable, [])).toEqual(expect.arrayContaining(["scheme", "actions.<name>"]));
  });

  test("use every Service annotation", () => {
    expect(unusedAnnotations(serviceTable, ofKind("Service"))).toEqual([]);
    expect(unusedAnnotations(serviceTable, [])).toContain("load-balancer-source-ranges");
  });

  test.each([
    ["IngressClassParams", "listeners.listenerAttributes.key"],
    ["TargetGroupBinding", "networking.ingress.from.ipBlock.cidr"],
    ["LoadBalancerConfiguration", "listenerConfigurations.mutualAuthentication.trustStore"],
    ["TargetGroupConfiguration", "routeConfigurations.targetGroupProps.healthCheckConfig.matcher.grpcCode"],
    ["ListenerRuleConfiguration", "actions.authenticateOIDCConfig.secret.name"],
  ])("use every field of %s", async (kind, oneField) => {
    expect(await unusedFields(kind, objects)).toEqual([]);
    expect(await unusedFields(kind, [])).toContain(oneField);
  });

  test.each(batches)("of batch $name are the ones recorded", ({ name, scenarios }) => {
    expect(readFixture(name).scenarios).toEqual(Object.keys(scenarios));
  });
});

describe("a listed difference", () => {
  test("excuses nothing else in its scenario, and must itself be seen", () => {
    const stray = { scenario: "oidc-default", text: "DeleteRule {}" };
    expect(classifyFindings("hand-back", ["oidc-default"], [stray]).unexpected).toEqual([
      stray,
      { scenario: "oidc-default", text: expect.stringContaining("was not seen") },
    ]);
  });
});
