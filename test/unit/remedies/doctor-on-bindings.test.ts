// Doctor's findings on bindings and their security groups that need no cluster.
import { expect } from "vitest";
import { checkGates } from "../../../src/diagnosis/doctor/checks/bindings.ts";
import { checkQuotas } from "../../../src/diagnosis/doctor/checks/quotas.ts";
import { CheckContext } from "../../../src/diagnosis/doctor/context.ts";
import { runCheck } from "../../../src/diagnosis/doctor/run-checks.ts";
import { pasteAll, remedy } from "../../support/remedies/index.ts";
import { named, startBindings } from "./bindings.ts";

const gateType = "target-health.elbv2.k8s.aws/web";
const checks = { gates: checkGates, quotas: checkQuotas };

const findingIn = (world, check: keyof typeof checks) => async (code: string) => {
  const { deps: scope, kube, clock, aws } = world;
  const session = { kube, aws: async () => scope.aws, balancing: async () => ({ state: "read", value: { scope } }) };
  const context = new CheckContext(session as never, { now: clock.now(), patienceMs: 0 } as never);
  Object.assign(context, { stacks: async () => ({ stacks: [], skippedChecks: [] }) });
  const { findings, reasons } = await runCheck(check, checks[check](context), { region: aws.region });
  expect(reasons).toEqual([]);
  const found = findings.find((one) => one.code === code);
  return found && [found.evidence, found.fix, ...found.commands].join("\n");
};

remedy("GATE001", "start the controller, for a gate that should be open", async () => {
  const world = await startBindings();
  world.group();
  world.bind();
  await world.serves();
  world.stop();
  world.pod({ spec: { readinessGates: [{ conditionType: gateType }] } });
  return {
    printed: findingIn(world, "gates"),
    says: /The gate should be open, so check that the controller runs/,
    async follow() {
      world.start();
      await world.serves();
    },
    works: () =>
      expect(world.cluster.get("Pod", named("web-a")).status.conditions).toContainEqual(
        expect.objectContaining({ type: gateType, status: "True" }),
      ),
  };
});

remedy("QUOTA001", "ask for more rules in a security group", async () => {
  const world = await startBindings();
  const { ingress } = world.network.nodeSecurityGroup;
  for (let port = 1; ingress.length < 58; port++)
    ingress.push({ protocol: "tcp", fromPort: port, toPort: port, peer: "10.0.0.0/8" });
  world.start();
  return {
    printed: findingIn(world, "quotas"),
    says: /inbound rules, of the 60 that AWS allows\. Remove rules, or ask for more/,
    follow: (printed) => pasteAll(world)(printed).then(world.aws.grantQuotaRequests),
    async works() {
      const ports = [1, 2, 3, 4].map((offset) => ({ port: 8080 + offset * 2 }));
      world.group();
      world.bind({ networking: { ingress: [{ from: [{ ipBlock: { cidr: "10.1.0.0/16" } }], ports }] } });
      await world.serves();
      expect(ingress.length).toBeGreaterThan(60);
    },
  };
});

/** The pod has a gate for the binding `web`, in a namespace whose gates always wait. */
function gate(world) {
  const labels = { "elbv2.k8s.aws/pod-readiness-gate-inject": "enabled" };
  world.cluster.patch("Namespace", { name: "shop" }, { metadata: { labels } });
  world.pod({ spec: { readinessGates: [{ conditionType: gateType }] } });
  return () =>
    expect(world.cluster.get("Pod", named("web-a")).status.conditions).toContainEqual(
      expect.objectContaining({ type: gateType, status: "True" }),
    );
}

remedy("GATE001", "delete a binding whose group is gone", async () => {
  const world = await startBindings();
  world.group();
  world.bind();
  await world.serves();
  world.aws.elb.listeners.clear();
  world.aws.elb.targetGroups.delete(world.arn);
  const isOpen = gate(world);
  await world.step();
  return {
    printed: findingIn(world, "gates"),
    says: /Deleting the binding opens the gate\. kubectl -n shop delete targetgroupbinding (\S+)$/,
    follow: ({ named: [name] }) => world.unbind(name).then(world.step),
    works: isOpen,
  };
});

remedy("GATE001", "wait for the first health checks", async () => {
  const world = await startBindings();
  world.aws.timings.targetInitialMs = 60_000;
  world.group();
  world.bind();
  const isOpen = gate(world);
  await world.step();
  return {
    printed: findingIn(world, "gates"),
    says: /The gate opens once the load balancer finds the pod healthy/,
    follow: () => world.serves().then(world.step),
    works: isOpen,
  };
});
