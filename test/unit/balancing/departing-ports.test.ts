// A port that an edit removes stays only for the routes that have no other yet.
import { expect, onTestFinished, test } from "vitest";
import { ingress, path } from "../../support/sources.ts";
import { startRig } from "./rig.ts";

const group = { source: "ingress", name: "edge" };
const onPorts = (ports: number[], more = {}) => ({
  "group.name": "edge",
  "target-type": "ip",
  "listen-ports": JSON.stringify(ports.map((HTTP) => ({ HTTP }))),
  ...more,
});
const fallback = (name: string) => ({ rules: [], defaultBackend: { service: { name, port: { number: 80 } } } });

/** Port 81 cannot be made during the edit. */
async function edit(before: object[], after: object[]) {
  const rig = await startRig();
  onTestFinished(() => rig.stop());
  await rig.apply(group, before);
  const effect = { error: "AccessDenied" };
  rig.aws.faults.inject({ operation: "CreateListener", match: ({ Port }) => Port === 81, effect });
  rig.setObjects(after);
  const process = rig.start();
  await process.reconcile(group).catch(() => {});
  const { live } = (await process.plan(group)).snapshot;
  const old = live.balancers[0].listeners.find(({ port }) => port === 80);
  const sources = live.securityGroups[0].inbound.flatMap(({ fromPort, source }) => (fromPort === 80 ? source : []));
  return { old, sources };
}

test("a deleted path goes, though its Ingress has a broader one", async () => {
  const { old } = await edit(
    [ingress("shop", { annotations: onPorts([80]), paths: [path("/admin", "api:80"), path("/")] })],
    [ingress("shop", { annotations: onPorts([81]) })],
  );
  expect(old.rules).toHaveLength(1);
  expect(JSON.stringify(old.rules)).not.toContain("/admin");
});

test("a member's narrower ranges reach it, though another member's new port is open to all", async () => {
  const { sources } = await edit(
    [ingress("a", { annotations: onPorts([80]) }), ingress("b", { annotations: onPorts([80]), spec: fallback("api") })],
    [
      ingress("a", { annotations: onPorts([81], { "inbound-cidrs": "10.0.0.0/8" }) }),
      ingress("b", { annotations: onPorts([8080]), spec: fallback("api") }),
    ],
  );
  expect(sources).toEqual(["10.0.0.0/8"]);
});

test("a default backend that becomes a rule keeps serving", async () => {
  const { old } = await edit(
    [ingress("shop", { annotations: onPorts([80]), spec: fallback("web") })],
    [ingress("shop", { annotations: onPorts([81]) })],
  );
  expect(old.defaultActions).toMatchObject([{ type: "forward" }]);
});
