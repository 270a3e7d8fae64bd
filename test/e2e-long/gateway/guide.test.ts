// Follows docs/load-balancing/gateway.md, in a cluster like that of `ballast sandbox --empty`.

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startDataPlane } from "../../../sandbox/dataplane/index.ts";
import { publishDataPlane } from "../../../sandbox/folder.ts";
import { addStandIn } from "../../../sandbox/stand-in.ts";
import { routeResources } from "../../../src/api/gateway.ts";
import { commandsOf, shell } from "../../e2e/chart/support.ts";
import { Reader } from "../../e2e/manual/reader.ts";
import { ballast } from "../../support/command.ts";
import { eventually, Space, useWorld } from "../../support/world.ts";

const flags = ["--controllers=load-balancers"];
const world = useWorld({
  gatewayApi: true,
  controller: { flags },
  prepare: (sandbox) => addStandIn(sandbox, "ballast", flags),
});

test("the guide does what it shows, and leaves nothing for plan or doctor", { timeout: 600_000 }, async () => {
  const plane = await startDataPlane(world);
  onTestFinished(() => plane.stop());
  const folder = join(world.cluster.dir, "reader");
  mkdirSync(folder);
  const env = { ...world.env, ...(await publishDataPlane(world, plane)), AWS_ACCESS_KEY_ID: "reader" };
  await new Reader(folder, env, () => expect.fail("The guide needs no AWS CLI.")).follow(
    "docs/load-balancing/gateway.md",
  );

  for (const command of ["plan", "doctor"]) {
    await eventually(async () => {
      const { code, stdout } = await ballast(world, [command]);
      expect(code, stdout).toBe(0);
    });
  }
  const listeners = [...world.aws.elb.listeners.values()].map(({ protocol, port }) => `${protocol}:${port}`);
  expect(listeners.sort()).toEqual(["HTTP:80", "HTTPS:443", "TCP:8080", "UDP:514"]);
});

test("the manual's uninstall then leaves no finalizer, and nothing in AWS", async () => {
  const store = new Space(world.kube, "store");
  const spec = { conditions: [{ field: "source-ip", sourceIPConfig: { values: ["10.0.0.0/8"] } }] };
  const ref = { group: "gateway.k8s.aws", kind: "ListenerRuleConfiguration", name: "inside" };
  await store.apply({ apiVersion: `${ref.group}/v1`, kind: ref.kind, metadata: { name: ref.name }, spec });
  const rules = [{ filters: [{ type: "ExtensionRef", extensionRef: ref }], backendRefs: [{ name: "web", port: 80 }] }];
  await store.patch(routeResources.HTTPRoute, "web", { spec: { rules } });
  const kinds =
    "gateways,gatewayclasses,loadbalancerconfigurations,targetgroupconfigurations,listenerruleconfigurations";
  const finalizers = () =>
    world.cluster.kubectl(["get", kinds, "-A", "-o", "jsonpath={.items[*].metadata.finalizers}"]);
  await eventually(async () => expect(await finalizers()).toContain("listenerruleconfigurations"));
  const script = commandsOf("get-started/install.md").get("Delete the load balancers");
  // The sandbox's webhooks have another name.
  await shell(world, world.cluster.dir, script.replace(/^.*mutatingwebhookconfiguration.*/, ""));
  expect(await finalizers()).not.toContain("k8s.aws");
  expect([world.aws.elb.loadBalancers.size, world.aws.elb.targetGroups.size]).toEqual([0, 0]);
});
