// The remedies of Events that need a cluster: bindings, pods, RBAC, and every printed kubectl command.
import { expect, onTestFinished } from "vitest";
import { parseManifests } from "../../../sandbox/manifests.ts";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import * as kinds from "../../../src/api/resources.ts";
import { addPod, bind, networking, reaches, readyTargets, targetGroup } from "../../e2e/targets/fixture.ts";
import { annotate, answers, nothing, serving, stackIn } from "../../support/balancers.ts";
import { enforcePolicies, renderText } from "../../support/chart.ts";
import { paste, pasteAll, type RemedyCase, remedy, warningOn } from "../../support/remedies/index.ts";
import { behaviourAnnotations, eventually, type Space, useWorld } from "../../support/world.ts";

const flags = [
  "--controllers=load-balancers",
  "--drift-interval=20s",
  "--aws-max-retries=0",
  "--aws-api-throttle=Elastic Load Balancing v2:.=500:500",
  "--webhook-configuration=ballast-webhook",
];
// Some waits become Warnings only after two minutes.
const world = useWorld({ speed: 10, ipv6: true, controller: { flags }, prepare: showWebhooks });

/** The sandbox's configuration has another name than the one that the chart's role names. */
async function showWebhooks({ cluster }) {
  await cluster.kubectl([
    "create",
    "clusterrole",
    "hooks",
    "--verb=list,watch",
    "--resource=mutatingwebhookconfigurations",
  ]);
  await cluster.kubectl([
    "create",
    "clusterrolebinding",
    "hooks",
    "--clusterrole=hooks",
    "--serviceaccount=kube-system:ballast",
  ]);
}

const aws = (line: string) => paste(world, `aws ${line} --region ${world.aws.region}`);
const on = (ns: Space, kind: string, name = "web") => warningOn(world, { kind, namespace: ns.name, name });
const patchBinding = (ns: Space, spec: object, name = "web") => ns.patch(targetGroupBindings, name, { spec });

async function runWith(...more: string[]) {
  await world.controller.restart({ flags: [...flags, ...more] });
  onTestFinished(() => world.controller.restart({ flags }));
}

/** The Warnings that are no active problem: each is printed until `seen` is called. */
function eventsOn(ns: Space, resource, name = "web") {
  const before = new Set();
  const list = async () =>
    (await ns.events(resource, name)).filter(({ metadata }) => !before.has(metadata.resourceVersion));
  return {
    printed: async (code: string) => (await list()).find(({ reason }) => reason === code)?.message,
    async seen() {
      for (const { metadata } of await list()) before.add(metadata.resourceVersion);
    },
  };
}

/** Takes verbs from the chart's roles. The result grants them again, as a user would. */
async function forbid(kind: "role" | "clusterrole", resource: string, verbs: string[]) {
  const { items } = JSON.parse(await world.cluster.kubectl(["get", kind, "-nkube-system", "-ojson"]));
  const roles = items.filter(({ metadata }) => metadata.name.startsWith("ballast"));
  const write = async (edit) => {
    for (const { metadata, rules } of roles)
      await world.cluster.kubectl([
        "patch",
        kind,
        metadata.name,
        "-nkube-system",
        "-p",
        JSON.stringify({ rules: rules.flatMap(edit) }),
      ]);
  };
  await write((rule) => {
    const left = rule.resources.includes(resource) ? rule.verbs.filter((verb) => !verbs.includes(verb)) : rule.verbs;
    return left.length > 0 ? [{ ...rule, verbs: left }] : [];
  });
  const account = "--as=system:serviceaccount:kube-system:ballast";
  await eventually(() =>
    expect(world.cluster.kubectl(["auth", "can-i", verbs[0], resource, "-nkube-system", account])).rejects.toThrow(),
  );
  const grant = () => write((rule) => [rule]);
  onTestFinished(grant);
  return grant;
}

/** The result allows the action that a message names. */
function deny(action: string) {
  const most = { Effect: "Allow", NotAction: action, Resource: "*" };
  world.aws.iam.setPolicy("ballast", { Statement: [most] });
  onTestFinished(() => enforcePolicies(world));
  return ({ named: Action }) =>
    world.aws.iam.setPolicy("ballast", { Statement: [most, { Effect: "Allow", Action, Resource: "*" }] });
}

interface Bound {
  readonly ns: Space;
  readonly group: ReturnType<typeof targetGroup>;
  /** Creates the binding `web`. */
  bound(spec?: object, annotations?: Record<string, string>): Promise<void>;
  /** Waits until the binding is Ready, and the group holds just the two pods. */
  isFilled(): Promise<void>;
}

/** Two pods of `web` run, and the group is not bound yet. Unless the case says otherwise, it must end up filled. */
function bindingRemedy(
  code: string,
  title: string,
  cause: (given: Bound) => Promise<Partial<RemedyCase>>,
  options = {},
) {
  remedy(code, title, async () => {
    const ns = await world.namespace({ labels: { "elbv2.k8s.aws/pod-readiness-gate-inject": "disabled" } });
    const group = targetGroup(world, options);
    await ns.app("web");
    await ns.readyPods("web");
    const bound = (spec = {}, annotations = undefined) =>
      bind(ns, "web", { targetGroupARN: group.arn, ...spec }, annotations);
    const isFilled = async () => {
      await reaches(ns, "web");
      await group.holds(await readyTargets(ns));
    };
    return { printed: on(ns, "TargetGroupBinding"), works: isFilled, ...(await cause({ ns, group, bound, isFilled })) };
  });
}

async function bindAgain(ns: Space, spec: object) {
  await ns.delete(targetGroupBindings, "web");
  await ns.gone(targetGroupBindings, "web");
  await bind(ns, "web", spec);
}

bindingRemedy("AddressFamilyMismatch", "bind a group of the Service's family", async ({ ns, group, bound }) => {
  const input = {
    Name: "six",
    VpcId: world.network.vpc.id,
    Port: 80,
    Protocol: "HTTP",
    TargetType: "ip",
    IpAddressType: "ipv6",
  };
  await bound({ targetGroupARN: world.aws.elb.addTargetGroup(input).arn });
  return {
    says: /Bind a target group of the Service's family/,
    follow: () => bindAgain(ns, { targetGroupARN: group.arn }),
  };
});

bindingRemedy("BackendNotFound", "remove a binding whose Service does not exist", async ({ ns, bound }) => {
  await bound({ serviceRef: { name: "gone", port: 80 } });
  return { says: /remove the binding/, follow: pasteAll(world), works: () => ns.gone(targetGroupBindings, "web") };
});

bindingRemedy("BackendNotFound", "name a port that it offers", async ({ ns, bound }) => {
  await bound({ serviceRef: { name: "web", port: 8080 } });
  return {
    says: /Set spec.serviceRef.port to (\d+)/,
    follow: ({ named: [port] }) => patchBinding(ns, { serviceRef: { port: Number(port) } }),
  };
});

bindingRemedy("FailedCleanup", "allow the action", async ({ ns, group, bound, isFilled }) => {
  await bound();
  await isFilled();
  const follow = deny("elasticloadbalancing:DeregisterTargets");
  await ns.delete(targetGroupBindings, "web");
  return {
    says: /Allow (\S+) in the IAM policy/,
    follow,
    works: () => Promise.all([ns.gone(targetGroupBindings, "web"), group.holds([])]),
  };
});

bindingRemedy("FailedNetworkReconcile", "write the source as it shows", async ({ ns, group, bound }) => {
  await bound({ networking: networking(group.name, 8080) });
  return {
    says: /Write securityGroup.groupID as in sg-/,
    follow: () => patchBinding(ns, { networking: networking(group.source, 8080) }),
    works: () => group.opens("8080-8080"),
  };
});

bindingRemedy("FailedReconcile", "allow the action", async ({ bound }) => {
  const follow = deny("elasticloadbalancing:RegisterTargets");
  await bound();
  return { says: /Allow (\S+) in the IAM policy/, follow };
});

bindingRemedy("FailedUpdateCheckpoint", "allow the patch in the ClusterRole", async ({ ns, bound, isFilled }) => {
  await bound();
  await isFilled();
  await ns.annotate(targetGroupBindings, "web", { "elbv2.k8s.aws/checkpoint": "left/by-upstream" });
  const follow = await forbid("clusterrole", "targetgroupbindings", ["patch"]);
  await ns.delete(kinds.pods, (await ns.list(kinds.pods))[0].metadata.name);
  const checkpoint = async () =>
    (await ns.get(targetGroupBindings, "web")).metadata.annotations["elbv2.k8s.aws/checkpoint"];
  return {
    says: /cannot patch.* Allow this in Ballast's ClusterRole/,
    follow,
    works: async () => expect(await checkpoint()).toBeFalsy(),
  };
});

bindingRemedy("InvalidBinding", "create it again without the field", async ({ ns, group, bound }) => {
  const spec = { targetGroupARN: group.arn, targetType: "instance" };
  await bound(spec);
  return {
    says: /Create the binding again without spec\.(\w+)/,
    follow: ({ named: [field] }) => bindAgain(ns, { ...spec, [field]: undefined }),
  };
});

for (const spec of [
  { type: "ClusterIP" },
  { type: "LoadBalancer", loadBalancerClass: "example.com/other", allocateLoadBalancerNodePorts: false },
]) {
  const giveNodePorts = async ({ ns, group, bound }: Bound) => {
    await ns.patch(kinds.services, "web", { spec });
    await bound();
    async function works() {
      expect(group.targets()).not.toEqual([]);
      expect((await ns.get(kinds.services, "web")).spec.type).toBe(spec.type.replace("ClusterIP", "NodePort"));
    }
    return { says: /give it node ports/, follow: pasteAll(world), works };
  };
  bindingRemedy("NoNodePort", `give node ports to a ${spec.type}`, giveNodePorts, { type: "instance" });
}

bindingRemedy("Paused", "remove a binding's annotation", async ({ ns, group, bound, isFilled }) => {
  await bound();
  await isFilled();
  await ns.patch(targetGroupBindings, "web", {
    metadata: { annotations: { "ballast/paused": "true" } },
    spec: { networking: networking(group.source, 8080) },
  });
  return { says: /Remove the annotation/, follow: pasteAll(world), works: () => group.opens("8080-8080") };
});

bindingRemedy("TargetGroupAlreadyBound", "remove the second binding", async ({ ns, group, bound, isFilled }) => {
  await bound();
  await isFilled();
  await bind(ns, "twin", { targetGroupARN: group.arn });
  return { printed: on(ns, "TargetGroupBinding", "twin"), says: /or remove this one/, follow: pasteAll(world) };
});

bindingRemedy("TargetGroupChanged", "bind the former group again", async ({ ns, group, bound, isFilled }) => {
  // As under upstream's CRD, which lets the ARN change.
  const crd = ["patch", "crd", "targetgroupbindings.elbv2.k8s.aws", "--type=json", "-p"];
  const { spec } = JSON.parse(await world.cluster.kubectl(["get", "crd", crd[2], "-ojson"]));
  const setVersions = (value) =>
    world.cluster.kubectl([...crd, JSON.stringify([{ op: "replace", path: "/spec/versions", value }])]);
  await setVersions(
    JSON.parse(JSON.stringify(spec.versions, (key, value) => (key === "x-kubernetes-validations" ? undefined : value))),
  );
  onTestFinished(() => setVersions(spec.versions));
  await bound();
  await isFilled();
  const other = targetGroup(world);
  await eventually(() => patchBinding(ns, { targetGroupARN: other.arn }));
  const { printed, seen } = eventsOn(ns, targetGroupBindings);
  return {
    printed,
    says: /bind that group again/,
    async follow() {
      await seen();
      await bind(ns, "former", { targetGroupARN: group.arn });
      await reaches(ns, "former");
      await ns.delete(kinds.pods, (await ns.list(kinds.pods))[0].metadata.name);
    },
  };
});

bindingRemedy("TargetGroupContested", "mark the group as shared", async ({ ns, group, bound, isFilled }) => {
  await bound();
  await isFilled();
  const register = () => aws(`elbv2 register-targets --target-group-arn ${group.arn} --targets Id=10.0.64.250,Port=80`);
  for (let round = 0; round < 2; round++) {
    await register();
    await isFilled();
  }
  return {
    says: /set spec\.(\w+) in every cluster's binding/,
    async follow({ named: [field] }) {
      await patchBinding(ns, { [field]: true });
      await reaches(ns, "web", "TargetListForbidden");
      await register();
      await ns.patch(kinds.deployments, "web", { spec: { replicas: 1 } });
    },
    works: async () => group.holds([...(await readyTargets(ns, 1)), "10.0.64.250:80"]),
  };
});

bindingRemedy("TargetGroupNameIgnored", "create another binding", async ({ ns, bound }) => {
  const other = targetGroup(world);
  await bound({ targetGroupName: other.name });
  return {
    says: /Remove spec\.(\w+)\. For the other target group, create another binding/,
    async follow({ named: [field] }) {
      await patchBinding(ns, { [field]: null });
      await bind(ns, "other", { targetGroupName: other.name });
    },
    works: async () => other.holds(await readyTargets(ns)),
  };
});

bindingRemedy(
  "TargetGroupNotFound",
  "remove the binding",
  async ({ ns, group, bound }) => {
    await aws(`elbv2 delete-target-group --target-group-arn ${group.arn}`);
    await bound();
    return { says: /remove it/, follow: pasteAll(world), works: () => ns.gone(targetGroupBindings, "web") };
  },
  { attached: false },
);

bindingRemedy("TargetLimitReached", "raise the flag", async ({ bound }) => {
  await runWith("--max-targets-per-target-group=1");
  await bound();
  return {
    says: /Raise (--[\w-]+)/,
    follow: ({ named: [flag] }) => world.controller.restart({ flags: [...flags, `${flag}=2`] }),
  };
});

bindingRemedy("TargetListForbidden", "add the namespace to the chart's value", async ({ ns, bound }) => {
  await bound({ multiClusterTargetGroup: true });
  return {
    says: /Add (\S+) to the chart's rbac\.(\w+),/,
    async follow({ named: [namespace, value] }) {
      const rendered = parseManifests(await renderText({ rbac: { [value]: [namespace] } }));
      await ns.apply(...rendered.filter(({ metadata }) => metadata.namespace === ns.name));
    },
    works: async () =>
      expect((await ns.get(kinds.configMaps, "aws-lbc-targets-web")).data.targets.split(",")).toHaveLength(2),
  };
});

bindingRemedy("TargetRefused", "raise the quota", async ({ bound }) => {
  const { quotas } = world.aws;
  const before = { ...quotas };
  quotas.targetsPerTargetGroup = 1;
  await bound();
  return { says: /raise the quota behind TooManyTargets/, follow: () => Object.assign(quotas, before) };
});

bindingRemedy("TargetsKept", "correct the Service's name", async ({ ns, bound, isFilled }) => {
  await bound();
  await isFilled();
  await ns.service("wbe");
  await patchBinding(ns, { serviceRef: { name: "wbe" } });
  return { says: /Check spec.serviceRef/, follow: () => patchBinding(ns, { serviceRef: { name: "web" } }) };
});

bindingRemedy(
  "ZoneNotServed",
  "add a subnet of that zone",
  async ({ ns, group, bound }) => {
    const subnets = world.network.privateSubnets;
    await addPod(ns, "far", { nodeSelector: { "topology.kubernetes.io/zone": subnets[2].zone } });
    await bound({ networking: networking(group.source, 8080) });
    const { arn } = [...world.aws.elb.loadBalancers.values()].find(({ name }) => name === group.name);
    return {
      says: /Pods in (\S+) get no traffic.* Add a subnet of that zone/,
      follow({ named: [zone] }) {
        const ids = subnets.filter((one, index) => index < 2 || one.zone === zone).map(({ id }) => id);
        return aws(`elbv2 set-subnets --load-balancer-arn ${arn} --subnets ${ids.join(" ")}`);
      },
      works: () => expect(group.healthy()).toHaveLength(3),
    };
  },
  { zones: 2 },
);

async function gated(gates: boolean) {
  const ns = await world.namespace({ gates });
  const group = targetGroup(world);
  await ns.service("web");
  await bind(ns, "web", { targetGroupARN: group.arn, networking: networking(group.source, 8080) });
  return { ns, group, binding: await reaches(ns, "web") };
}

remedy("ReadinessGateMissed", "delete the pod", async () => {
  const { ns, binding } = await gated(true);
  await world.controller.stop();
  // Ages are kept to the second.
  await eventually(() => expect(Date.now()).toBeGreaterThan(Date.parse(binding.metadata.creationTimestamp) + 1000));
  await ns.deployment("web", { replicas: 1 });
  const [pod] = await ns.readyPods("web", 1);
  await world.controller.start();
  return {
    printed: on(ns, "Pod", pod.metadata.name),
    says: /Delete it/,
    follow: pasteAll(world),
    works: async () => expect((await ns.readyPods("web", 1))[0].spec.readinessGates).toHaveLength(1),
  };
});

remedy("ReadinessGateOpenedEarly", "make the pod pass its health check", async () => {
  const { ns, group } = await gated(false);
  await addPod(ns, "web", { annotations: { [behaviourAnnotations.healthy]: "false" } });
  const { printed, seen } = eventsOn(ns, kinds.pods);
  return {
    printed,
    says: /Health checks failed/,
    async follow() {
      await ns.annotate(kinds.pods, "web", { [behaviourAnnotations.healthy]: "true" });
      await eventually(() => expect(group.healthy()).toHaveLength(1));
      await seen();
    },
    works: () => ns.readyPods("web", 1),
  };
});

async function unmutatedService() {
  const name = "ballast-webhook";
  const { webhooks } = await world.root.get(kinds.mutatingWebhookConfigurations, name);
  const rules = [{ apiGroups: [""], apiVersions: ["v1"], resources: ["services"], operations: ["CREATE"] }];
  // It is never called, as when no replica answers.
  const missed = {
    ...webhooks[0],
    name: "mservice.elbv2.k8s.aws",
    rules,
    namespaceSelector: {},
    matchConditions: [{ name: "never", expression: "false" }],
  };
  await world.root.patch(kinds.mutatingWebhookConfigurations, name, { webhooks: [...webhooks, missed] });
  onTestFinished(() => world.root.patch(kinds.mutatingWebhookConfigurations, name, { webhooks }));
  const ns = await world.namespace();
  await ns.service("web", { serviceType: "LoadBalancer" });
  return ns;
}

remedy("ServiceClassMissed", "create the Service again with the class", async () => {
  const ns = await unmutatedService();
  return {
    printed: on(ns, "Service"),
    says: /create the Service again with (\w+): (\S+)\. /,
    async follow({ named: [field, value] }) {
      const { spec } = await ns.get(kinds.services, "web");
      await ns.delete(kinds.services, "web");
      await ns.apply({
        apiVersion: "v1",
        kind: "Service",
        metadata: { name: "web" },
        spec: { type: spec.type, ports: [{ port: 80 }], selector: spec.selector, [field]: value },
      });
    },
    works: () => ns.hostname("web", kinds.services),
  };
});

remedy("ServiceClassMissed", "leave it to the cloud provider", async () => {
  const ns = await unmutatedService();
  return {
    printed: on(ns, "Service"),
    says: /annotate it (\S+)=(\w+)/,
    follow: ({ named: [key, value] }) => ns.annotate(kinds.services, "web", { [key]: value }),
    works: () => expect(stackIn(world, `${ns.name}/web`)).toEqual(nothing),
  };
});

remedy("Unsupported", "remove a namespace's label", async () => {
  const ns = await world.namespace({ labels: { "elbv2.k8s.aws/quic-server-id-inject": "enabled" } });
  const labels = async () => Object.keys((await ns.get(kinds.namespaces, ns.name)).metadata.labels);
  return {
    printed: warningOn(world, { kind: "Namespace", name: ns.name }),
    says: /remove the label/,
    follow: pasteAll(world),
    works: async () => expect(await labels()).toEqual(["kubernetes.io/metadata.name"]),
  };
});

async function site(annotations = {}) {
  const ns = await world.namespace();
  await ns.app("web");
  await ns.ingress("web", { annotations });
  const hostname = await serving(world, ns, "web");
  const isGone = async () => {
    await ns.gone(kinds.ingresses, "web");
    expect(stackIn(world, `${ns.name}/web`)).toEqual(nothing);
  };
  return { ns, hostname, isGone, printed: on(ns, "Ingress") };
}

remedy("Paused", "remove an Ingress's annotation", async () => {
  const { ns, hostname, printed } = await site();
  await annotate(ns, "web", { "ballast/paused": "true", "listen-ports": '[{"HTTP": 8080}]' });
  return {
    printed,
    says: /Remove the annotation/,
    follow: pasteAll(world),
    works: () => answers(world, hostname, { port: 8080 }, "web-web"),
  };
});

remedy("DeletionHeld", "confirm a deletion of a burst, over an annotation that says false", async () => {
  await runWith("--max-deletion-burst=1");
  const [first, second] = await Promise.all([site(), site({ "ballast/confirm-deletion": "false" })]);
  await first.ns.delete(kinds.ingresses, "web");
  await eventually(first.isGone);
  await second.ns.delete(kinds.ingresses, "web");
  return { printed: second.printed, says: /confirm that/, follow: pasteAll(world), works: second.isGone };
});

remedy("BindingNotDeleted", "describe the binding, and remove what holds it", async () => {
  const { ns, printed, isGone } = await site();
  const [{ metadata }] = await ns.list(targetGroupBindings);
  await ns.patch(targetGroupBindings, metadata.name, {
    metadata: { finalizers: [...metadata.finalizers, "example.com/backup"] },
  });
  await ns.delete(kinds.ingresses, "web");
  return {
    printed,
    says: /See why/,
    async follow({ commands: [describe] }) {
      expect(await paste(world, describe)).toContain("example.com/backup");
      await ns.patch(targetGroupBindings, metadata.name, { metadata: { finalizers: null } });
    },
    works: isGone,
  };
});

remedy("StateNotStored", "let Ballast write ConfigMaps", async () => {
  const follow = await forbid("role", "configmaps", ["create", "update"]);
  const { ns, printed } = await site();
  const records = async () => JSON.stringify(await world.kube.list(kinds.configMaps, { namespace: "kube-system" }));
  return {
    printed,
    says: /Let Ballast create, update and delete ConfigMaps/,
    follow,
    works: async () => expect(await records()).toContain(`ingress:${ns.name}/web`),
  };
});

remedy("NoNodePort", "paste the command from the Event of a generated binding's Ingress", async () => {
  const ns = await world.namespace();
  await ns.app("web", { serviceType: "NodePort" });
  await ns.ingress("web", { annotations: { "target-type": "instance" } });
  const hostname = await serving(world, ns, "web");
  await ns.patch(kinds.services, "web", { spec: { type: "ClusterIP" } });
  return {
    printed: on(ns, "Ingress"),
    says: /give it node ports/,
    follow: pasteAll(world),
    works: () => answers(world, hostname, {}, "web-web"),
  };
});
