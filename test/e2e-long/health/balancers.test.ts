// A working load balancer is broken in AWS.
import { expect, onTestFinished, test } from "vitest";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { ingresses } from "../../../src/api/resources.ts";
import { bind, reaches, targetGroup } from "../../e2e/targets/fixture.ts";
import { ballast } from "../../support/command.ts";
import { paste, pasteAll, remedy, warningOn } from "../../support/remedies/index.ts";
import { eventually, type Space, useWorld } from "../../support/world.ts";
import { healthOf, outageOn, serves } from "./fixture.ts";

const world = useWorld({
  controller: { flags: ["--controllers=load-balancers", "--health-poll-interval=500ms", "--drift-interval=4s"] },
});
const day = 86_400_000;

async function site(annotations = {}) {
  const ns = await world.namespace();
  await ns.app("web", { replicas: 1 });
  await ns.ingress("web", { annotations, host: "shop.example.com" });
  const hostname = await ns.hostname("web");
  await serves(world, ns);
  const balancer = [...world.aws.elb.loadBalancers.values()].find(({ dnsName }) => dnsName.toLowerCase() === hostname);
  return { ns, balancer };
}

/** Waits until the annotation, doctor and explain have the problem too. */
async function shown(ns: Space, health: string, words: string) {
  await eventually(async () => expect(await healthOf(ns)).toBe(health));
  for (const args of [
    ["doctor", "--check=manifests", "-n", ns.name],
    ["explain", `ingress/${ns.name}/web`],
  ]) {
    const { stdout } = await ballast(world, args);
    expect(stdout.split("Warning Events")[0].replace(/\s+/g, " ")).toContain(words);
  }
  return {
    printed: warningOn(world, { kind: "Ingress", namespace: ns.name, name: "web" }),
    works: async () => expect(await healthOf(ns)).toBe(""),
  };
}

const certificate = () =>
  world.aws.acm.addCertificate({ domains: ["*.example.com"], type: "IMPORTED", createdAt: Date.now() - 365 * day });

remedy("CertificateExpired", "name another", async () => {
  const old = certificate();
  const { ns } = await site({ "certificate-arn": old.arn });
  Object.assign(old, { status: "EXPIRED", notAfter: Date.now() - day });
  return {
    ...(await shown(ns, "Failed CertificateExpired", "*.example.com on port 443 expired")),
    says: /or name another/,
    follow: () => ns.annotate(ingresses, "web", { "alb.ingress.kubernetes.io/certificate-arn": certificate().arn }),
  };
});

remedy("CertificateExpiring", "import it again", async () => {
  const old = certificate();
  const { ns } = await site({ "certificate-arn": old.arn });
  old.notAfter = Date.now() + 3 * day;
  return {
    ...(await shown(ns, "Warning CertificateExpiring", "on port 443 expires on")),
    says: /import it again/,
    async follow({ commands }) {
      await paste(world, commands[0]);
      old.notAfter = Date.now() + 365 * day;
    },
  };
});

remedy("LoadBalancerImpaired", "AWS can scale it again", async () => {
  const { ns, balancer } = await site();
  balancer.impairment = "Not enough IP space";
  return {
    ...(await shown(ns, "Waiting LoadBalancerImpaired", "AWS cannot scale it: Not enough IP space")),
    says: /at least eight free addresses/,
    follow: () => delete balancer.impairment,
  };
});

remedy("Provisioning", "a load balancer that never becomes active", async () => {
  const { ns, balancer } = await site();
  Object.assign(balancer, { createdAt: Date.now() - day, activeAt: Date.now() + day });
  const { printed, works } = await shown(ns, "Waiting Provisioning", "for over 15 minutes");
  return {
    printed,
    says: /delete it so that Ballast makes another/,
    follow: ({ commands }) => paste(world, commands[0]),
    async works() {
      await serves(world, ns);
      await works();
    },
  };
});

remedy("ListenersUnreachable", "the user's own security group has lost its rule", async () => {
  const group = world.aws.ec2.addSecurityGroup({ vpcId: world.network.vpc.id, name: "own" });
  const rule = { protocol: "tcp", fromPort: 80, toPort: 80, peer: "10.0.0.0/8" };
  group.ingress.push(rule);
  const { ns } = await site({ "security-groups": group.id });
  expect(await healthOf(ns)).toBe("");
  group.ingress.pop();
  return {
    ...(await shown(ns, "Failed ListenersUnreachable", `${group.id} admits port 80`)),
    says: /Add an inbound rule/,
    follow: () => group.ingress.push(rule),
  };
});

const deleteListener = ({ listenerArns: [arn] }) =>
  paste(world, `aws elbv2 delete-listener --listener-arn ${arn} --region ${world.aws.region}`);

remedy("RouteMissing", "a listener is deleted during a pause", async () => {
  const { ns, balancer } = await site();
  await ns.annotate(ingresses, "web", { "ballast/paused": "true" });
  await deleteListener(balancer);
  const { printed, works } = await shown(ns, "Failed RouteMissing", "someone has deleted what they need");
  return {
    printed,
    says: /Remove the annotation/,
    follow: () => ns.annotate(ingresses, "web", { "ballast/paused": null }),
    async works() {
      expect(balancer.listenerArns).toHaveLength(1);
      await works();
    },
  };
});

remedy("NoHealthyTarget", "the listener in front of a user's own binding is deleted on purpose", async () => {
  const [ns, group] = [await world.namespace(), targetGroup(world)];
  await ns.app("web");
  await bind(ns, "web", { targetGroupARN: group.arn });
  await serves(world, ns);
  const mark = world.mark();
  await eventually(() => expect(mark.calls().filter(({ input }) => group.isMeant(input)).length).toBeGreaterThan(1));
  await deleteListener([...world.aws.elb.loadBalancers.values()].find(({ name }) => name === group.name));
  return {
    ...outageOn(world, ns, "Service"),
    says: /No listener forwards to that group any more/,
    works: async () => expect(await healthOf(ns, "Service")).toBe(""),
    follow: pasteAll(world),
  };
});

test("the deleted target group of a user's own binding shows on its Service", async () => {
  const [ns, group] = [await world.namespace(), targetGroup(world, { attached: false })];
  await ns.app("web");
  await bind(ns, "web", { targetGroupARN: group.arn });
  await reaches(ns, "web");
  world.aws.elb.targetGroups.delete(group.arn);
  await eventually(async () => expect(await healthOf(ns, "Service")).toBe("Failed TargetGroupNotFound"));
  await ns.delete(targetGroupBindings, "web");
  await eventually(async () => expect(await healthOf(ns, "Service")).toBe(""));
});

test("an outage lasts while AWS cannot be read", async () => {
  const old = certificate();
  const { ns } = await site({ "certificate-arn": old.arn });
  old.status = "REVOKED";
  const { printed } = await shown(ns, "Failed CertificateExpired", "has been revoked");
  for (const operation of ["ListCertificates", "DescribeListeners"]) {
    const [mark, fault] = [world.mark(), world.aws.faults.inject({ operation, effect: "deny" })];
    onTestFinished(() => fault.remove());
    await eventually(() =>
      expect(mark.calls().filter((call) => call.operation === operation).length).toBeGreaterThan(1),
    );
    if (operation === "DescribeListeners") await ns.event(ingresses, "web", /^Warning FailedDeployModel/);
    expect(await printed("CertificateExpired")).toBeDefined();
  }
});

test("a load balancer that fails is shown as failed, and one that is deleted is made again", async () => {
  const { ns, balancer } = await site();
  balancer.failure = "No capacity";
  await shown(ns, "Failed LoadBalancerFailed", "AWS could not set up");
  await paste(world, `aws elbv2 delete-load-balancer --load-balancer-arn ${balancer.arn} --region ${world.aws.region}`);
  await eventually(async () => expect(await ns.hostname("web")).not.toBe(balancer.dnsName.toLowerCase()));
  await serves(world, ns);
  await eventually(async () => expect(await healthOf(ns)).toBe(""));
});
