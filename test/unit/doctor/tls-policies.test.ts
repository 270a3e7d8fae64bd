import { expect, test } from "vitest";
import { checkRbac } from "../../../src/diagnosis/doctor/checks/rbac.ts";
import { accessForGateways, accessNeededBy } from "../../../src/diagnosis/doctor/rbac.ts";
import { readArguments } from "../../../src/diagnosis/session/flags.ts";
import { gatewayViewOf } from "../../support/gateways.ts";
import { settingsWith } from "../../support/sources.ts";

test.each([
  [true, [["warning", expect.stringContaining("list/watch backendtlspolicies")]]],
  [false, []],
])("without the right to watch BackendTLSPolicies, whose CRD is there: %s", async (isServed, expected) => {
  const installation = {
    program: "ballast",
    ref: { kind: "Deployment", namespace: "kube-system", name: "ballast" },
    controllers: ["load-balancers"],
    flags: readArguments([], () => undefined),
    env: new Map(),
    deployment: {},
    isRunning: true,
  };
  const rules = [...accessNeededBy(installation, "load-balancers"), ...accessForGateways(installation)].map(
    ({ verb, group, resource }) => ({ verbs: [verb], apiGroups: [group], resources: [resource] }),
  );
  const binding = { roleRef: { name: "ballast" }, subjects: [{ kind: "Group", name: "system:serviceaccounts" }] };
  const deps = { settings: settingsWith(), objects: { all: () => [], view: { gateways: gatewayViewOf([]) } } };
  const session = {
    installations: [installation],
    installationOf: () => installation,
    balancing: async () => ({ state: "read", value: { reader: { deps } } }),
    kube: { serves: async () => isServed, list: async () => [binding], get: async () => ({ rules }) },
  };
  const findings = [];
  for await (const { severity, evidence } of checkRbac({ session })) findings.push([severity, evidence]);
  expect(findings).toEqual(expected);
});
