// Mistakes in a TargetGroupBinding, and what keeps Ballast from acting on one.
import { expect } from "vitest";
import { KubeError } from "../../../src/kube/errors.ts";
import { paste } from "../../support/remedies/index.ts";
import { bindingRemedy, httpPort, named } from "./bindings.ts";

bindingRemedy("InvalidBinding", "name a target group", (world) => {
  const arn = world.group();
  world.bind({ targetGroupARN: undefined });
  return { says: /Set spec\.(\w+)\./, follow: ({ named }) => world.edit({ [named[0]]: arn }) };
});

bindingRemedy("InvalidBinding", "write the whole ARN", (world) => {
  world.bind({ targetGroupARN: world.group().split(":").at(-1) });
  return { says: /Create the binding again with the group's whole ARN/, follow: () => world.rebind() };
});

bindingRemedy("InvalidBinding", "remove the node selector of ip targets", (world) => {
  world.group();
  world.bind({ nodeSelector: { matchLabels: { team: "web" } } });
  return { says: /Remove spec\.(\w+)\./, follow: ({ named }) => world.edit({ [named[0]]: null }) };
});

bindingRemedy("InvalidBinding", "write an expression that can match", (world) => {
  const selecting = (operator) => ({ nodeSelector: { matchExpressions: [{ key: "kubernetes.io/os", operator }] } });
  world.group("instance");
  world.bind(selecting("In"));
  return { says: /or (\w+) or DoesNotExist without/, follow: ({ named }) => world.edit(selecting(named[0])) };
});

bindingRemedy("InvalidBinding", "bind a group that takes pods, in place of one of load balancers", (world) => {
  world.bind({ targetGroupARN: world.group("alb", "TCP") });
  const follow = ({ named }) => world.rebind({ targetGroupARN: world.group(named[0]) });
  return { says: /takes alb targets\. Bind a group of type (\w+)/, follow };
});

bindingRemedy("InvalidBinding", "bind a group that is not QUIC", (world) => {
  const group = world.aws.elb.targetGroups.get(world.group("ip", "UDP"));
  group.protocol = "QUIC";
  world.bind();
  const follow = () => world.rebind({ targetGroupARN: world.group("ip", "TCP") });
  return { says: /Bind a group of another protocol/, follow };
});

bindingRemedy("InvalidAnnotation", "write false on a binding", (world) => {
  world.group();
  world.bind({}, "web", { "ballast/paused": "nope" });
  const follow = ({ named: [key, value] }) =>
    world.cluster.patch("TargetGroupBinding", named("web"), { metadata: { annotations: { [key]: value } } });
  return { says: /(\S+) is neither true nor false.* Write true or (\w+)/, follow };
});

bindingRemedy("BackendNotFound", "take the quotes off a port number", (world) => {
  world.group();
  world.bind({ serviceRef: { name: "web", port: "80" } });
  return { says: /spec.serviceRef.port without quotes/, follow: () => world.edit({ serviceRef: { port: 80 } }) };
});

async function twins(world) {
  world.group();
  world.bind();
  await world.serves();
  world.bind({}, "twin");
  await world.until(() => world.printed("TargetGroupAlreadyBound"));
}

bindingRemedy("TargetGroupAlreadyBound", "share the group", async (world) => {
  await twins(world);
  const follow = ({ named }) => ["web", "twin"].map((name) => world.edit({ [named[0]]: true }, name));
  return { says: /Set spec\.(\w+) on both/, follow };
});

for (const [title, follow] of [
  ["edit the binding that is left", (world) => world.edit({ serviceRef: { port: "http" } }, "twin")],
  ["create the binding that is left again", (world) => world.unbind("twin").then(() => world.bind({}, "twin"))],
]) {
  bindingRemedy("TargetGroupAlreadyBound", title, async (world) => {
    await twins(world);
    await world.unbind();
    return { says: /edit its spec, or create it again/, follow: () => follow(world) };
  });
}

bindingRemedy("TargetsKept", "correct the node selector", async (world) => {
  world.group("instance");
  world.bind();
  await world.serves();
  const selecting = (os) => ({ nodeSelector: { matchLabels: { "kubernetes.io/os": os } } });
  world.edit(selecting("linus"));
  return { says: /Check spec.nodeSelector/, follow: () => world.edit(selecting("linux")) };
});

bindingRemedy("InvalidPort", "give TCP and UDP one target port", (world) => {
  const udp = { ...httpPort, name: "udp", protocol: "UDP" };
  world.service({ ports: [httpPort, { ...udp, targetPort: 9090 }] });
  world.group("ip", "TCP_UDP");
  world.bind();
  return { says: /Give both entries the same targetPort/, follow: () => world.service({ ports: [httpPort, udp] }) };
});

bindingRemedy("Paused", "run without --paused, for a binding's rules", (world) => {
  world.group();
  world.bind({ networking: { ingress: [{ from: [{ securityGroup: { groupID: world.source } }], ports: [{}] }] } });
  world.start({}, true);
  const works = () => expect(world.network.nodeSecurityGroup.ingress.map(({ peer }) => peer)).toContain(world.source);
  return { says: /Run Ballast without --paused/, follow: () => world.start(), works };
});

bindingRemedy("FailedReconcile", "mend an admission webhook", (world) => {
  const { patch } = world.kube;
  world.kube.patch = () => Promise.reject(new KubeError(500, "InternalError", "failed calling webhook"));
  world.group();
  world.bind();
  const follow = () => Object.assign(world.kube, { patch });
  return { says: /check the API server and its admission webhooks/, follow };
});

for (const [title, follow] of [
  ["deregister someone else's target", (_world, undo) => undo()],
  ["let Ballast repair targets", (world, _undo, [flag, value]) => world.start({ [flag]: value })],
]) {
  bindingRemedy("DriftDetected", title, async (world) => {
    const targets = `--target-group-arn ${world.group()} --targets Id=${world.instances[1].privateIp},Port=80`;
    const send = (verb) => paste(world, `aws elbv2 ${verb}-targets ${targets} --region ${world.aws.region}`);
    world.bind();
    world.start({ "drift-repair": "report" });
    await world.serves();
    await send("register");
    return {
      says: /Undo that, or run Ballast with --([\w-]+)=(\w+)/,
      follow: ({ named }) => follow(world, () => send("deregister"), named),
      works: () => expect(world.healthy().map(({ port }) => port)).toEqual([8080]),
    };
  });
}

bindingRemedy("TargetRefused", "replace a pod whose address AWS refuses", (world) => {
  const match = ({ Targets }) => Targets.some(({ Id }) => Id === world.instances[0].privateIp);
  world.aws.faults.inject({ operation: "RegisterTargets", match, effect: { error: "InvalidTarget", status: 400 } });
  world.group();
  world.bind();
  return {
    says: /AWS refuses .* The other targets are not affected/,
    follow: () => world.pod({ on: world.instances[1] }),
  };
});

bindingRemedy("InvalidBinding", "bind pods, where the group is in another account", (world) => {
  const { arn: iamRoleArnToAssume } = world.aws.iam.addRole({ name: "targets" });
  world.group("instance");
  world.bind({ iamRoleArnToAssume, targetType: "instance" });
  return {
    says: /cannot hold this cluster's instances\. Bind a group of type (\w+)/,
    follow: ({ named: [type] }) => world.rebind({ targetGroupARN: world.group(type) }),
  };
});
