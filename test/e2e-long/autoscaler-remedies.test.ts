// The autoscaler's remedies that take kubectl, RBAC or a second Deployment. The others are in test/unit/remedies.
import { expect, onTestFinished } from "vitest";
import { addStandIn } from "../../sandbox/stand-in.ts";
import { deployments } from "../../src/api/resources.ts";
import { addKarpenter } from "../e2e/doctor/faults.ts";
import { findingOn, paste, pasteAll, remedy, warningOn } from "../support/remedies/index.ts";
import { discoveryTag, scalingFlags, useScaling } from "../support/scaling.ts";

const discovery = `--node-group-auto-discovery=asg:tag=${discoveryTag}`;
const s = useScaling({
  start: false,
  prepare: (sandbox) => addStandIn(sandbox, "ballast", ["--controllers=autoscaler", discovery, "--nodes=0:2:capped"]),
});
const { world } = s;
const configMap = (name: string) => ({ kind: "ConfigMap", namespace: "kube-system", name });

async function start(...flags: string[]) {
  await world.controller.start({ flags: scalingFlags(...flags) });
  onTestFinished(() => world.controller.stop());
}

remedy("ASG010", "raise --nodes and the group's own maximum", async () => {
  const group = await s.group("capped", { zones: "a", desired: 2, max: 2 });
  await s.pods(world.root, "busy", { group: "capped", replicas: 2 });
  return {
    printed: findingOn(world, "capped", "--check=node-groups"),
    says: /Raise its maximum to 3 in --nodes/,
    follow: pasteAll(world),
    async works() {
      const { spec } = await world.kube.get(deployments, { namespace: "kube-system", name: "ballast" });
      expect([group.max, spec.template.spec.containers[0].args.at(-1)]).toEqual([3, "--nodes=0:3:capped"]);
    },
  };
});

remedy("ASG006", "stop one autoscaler", async () => {
  await s.group("shared");
  await addStandIn(world, "cluster-autoscaler", [discovery, "--leader-elect=false"]);
  return {
    printed: findingOn(world, "shared", "--check=autoscalers"),
    says: /Stop one of them/,
    follow: pasteAll(world),
    async works() {
      const all = await world.kube.list(deployments, { namespace: "kube-system" });
      expect(all.map(({ metadata, spec }) => `${metadata.name} ${spec.replicas}`)).toEqual([
        "ballast 1",
        "cluster-autoscaler 0",
      ]);
    },
  };
});

remedy("ASG007", "taint the pool", async () => {
  await s.group("beside-karpenter");
  await addKarpenter(world);
  await s.pods(world.root, "anywhere", { requests: { cpu: "10m" } });
  const taint = "s/taints: \\[\\]/taints: [{key: burst, effect: NoSchedule}]/";
  return {
    printed: findingOn(world, "open", "--check=autoscalers"),
    says: /Taint the pool/,
    follow: ({ commands }) => paste(world, commands[0], { KUBE_EDITOR: `sed -i '${taint}'` }),
    works: async () => expect(await world.cluster.kubectl(["get", "nodepool", "open", "-oyaml"])).toContain("burst"),
  };
});

remedy("PriorityConfigMapInvalid", "create the ConfigMap", async () => {
  await s.group("ranked");
  await start("--expander=priority");
  return {
    printed: warningOn(world, configMap("cluster-autoscaler-priority-expander")),
    says: /Create it/,
    follow: pasteAll(world),
    works: async () => expect(await world.controller.metric("ballast_problems", { kind: "ConfigMap" })).toBeFalsy(),
  };
});

remedy("BindingsUnreadable", "grant the verbs", async () => {
  const { kubectl } = world.cluster;
  await kubectl(["delete", "clusterrolebinding", "ballast-load-balancers", "stand-in-ballast"]);
  const { rules } = JSON.parse(await kubectl(["get", "clusterrole", "ballast-autoscaler", "-ojson"]));
  const patch = { rules: rules.filter(({ resources }) => !/^(targetgroupbindings|services)$/.test(resources[0])) };
  await kubectl(["patch", "clusterrole", "ballast-autoscaler", "-p", JSON.stringify(patch)]);
  await start();
  return {
    printed: warningOn(world, configMap("cluster-autoscaler-status")),
    says: /Grant its role (\w+) and (\w+) on (\S+) and on (\w+)/,
    async follow({ named: [list, watch, ...resources] }) {
      await kubectl(["create", "clusterrole", "granted", `--verb=${list},${watch}`, `--resource=${resources}`]);
      await kubectl([
        "create",
        "clusterrolebinding",
        "granted",
        "--clusterrole=granted",
        "--serviceaccount=kube-system:ballast",
      ]);
    },
    // Services are asked for again only slowly, since nothing needs them yet.
    works: async () => expect(await world.controller.metric("ballast_problems", { kind: "ConfigMap" })).toBeFalsy(),
  };
});

remedy("Paused", "run without the flag that holds a plan's launch", async () => {
  await s.group("held", { zones: "a" });
  await s.pods(world.root, "waiting", { group: "held" });
  let flags = "--paused";
  const plan = () => paste(world, `ballast plan --controllers=autoscaler ${flags}`);
  return {
    printed: async () => /held \(Paused\).*\n.*/.exec(await plan())?.[0],
    says: /Ballast runs with --paused\. Remove the flag/,
    follow() {
      flags = "";
    },
    works: async () => expect(await plan()).toMatch(/held.*0 (->|→|to) 1/s),
  };
});
