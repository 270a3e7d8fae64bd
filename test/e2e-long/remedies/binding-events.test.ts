// The remedies of a TargetGroupBinding's Events that need a cluster.
import { expect, onTestFinished } from "vitest";
import { parseManifests } from "../../../sandbox/manifests.ts";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import * as kinds from "../../../src/api/resources.ts";
import { addPod, bind, networking, reaches, readyTargets, targetGroup } from "../../e2e/targets/fixture.ts";
import { renderText } from "../../support/chart.ts";
import { pasteAll, type RemedyCase, remedy } from "../../support/remedies/index.ts";
import { eventually, type Space } from "../../support/world.ts";
import { flags, useEvents } from "./events.ts";

const { world, aws, on, patchBinding, runWith, eventsOn, forbid, deny } = useEvents();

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
