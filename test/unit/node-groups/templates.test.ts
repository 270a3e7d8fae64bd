import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { describeProblem } from "../../../src/changes/problem.ts";
import { trimPod } from "../../../src/scaling/fit/index.ts";
import { stockPolicy, templateTag } from "../../support/groups.ts";
import { zoneA, zoneB, zoneC } from "./account.ts";
import { daemonSet, gib, mib, startRig } from "./rig.ts";

const startupMs = 15 * 60_000;
const dedicated = { key: "dedicated", value: "batch", effect: "NoSchedule" } as const;
const gpu = "nvidia.com/gpu";
const ebs = "ebs.csi.aws.com";
const tagged = (tags) => Object.fromEntries(Object.entries(tags).map(([key, value]) => [templateTag + key, value]));
const problemsOf = (rig) => rig.groups.templates([]).problems.map(describeProblem);

describe("a template from zero", () => {
  test("exists for each zone, with every zone label its own", async () => {
    const rig = await startRig();
    rig.add("main", { tags: tagged({ "label/topology.ebs.csi.aws.com/zone": zoneA }) });
    const keys = ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone", `topology.${ebs}/zone`];
    const zonal = ({ node }) => [...keys, "topology.k8s.aws/zone-id"].map((key) => node.labels[key]);
    expect((await rig.templates()).map(zonal)).toEqual([
      [zoneA, zoneA, zoneA, "usw2-az1"],
      [zoneB, zoneB, zoneB, "usw2-az2"],
      [zoneC, zoneC, zoneC, "usw2-az3"],
    ]);
  });

  test("never guesses a zone's ID from the order of a listing", async () => {
    const rig = await startRig();
    rig.aws.iam.setPolicy("ballast", stockPolicy());
    rig.add("main", { counts: [1, 0, 0] });
    rig.add("single", { zones: "b" });
    const ids = (await rig.templates()).map(({ node }) => node.labels["topology.k8s.aws/zone-id"]);
    expect(ids).toEqual(["usw2-az1", "usw2-az2", undefined]);
  });

  test("has the labels, taints and resources that only EKS knows, which beat the group's tags", async () => {
    const rig = await startRig();
    rig.addManaged("main", {
      ...{ type: "m6g.large", spot: true, labels: { team: "batch" } },
      taints: [{ key: "bare", effect: "NO_EXECUTE" }],
      tags: tagged({ "label/team": "old", "taint/dedicated": "batch:NoSchedule" }),
      nodegroupTags: tagged({ "resources/example.com/dongle": "2" }),
    });
    expect((await rig.templates())[0].node).toMatchObject({
      labels: {
        ...{ team: "batch", "beta.kubernetes.io/arch": "arm64", "kubernetes.io/arch": "arm64" },
        ...{ "eks.amazonaws.com/nodegroup": "main", "eks.amazonaws.com/capacityType": "SPOT" },
      },
      taints: [dedicated, { key: "bare", effect: "NoExecute" }],
      allocatable: { "example.com/dongle": 2 },
    });
  });

  test("is never larger than the node that arrives, within a tenth of it, and hopes for no less", async () => {
    const rig = await startRig();
    const types = [...rig.sim.launchCatalog.state.types.keys()];
    for (const type of types) rig.add(type, { type, desired: 1, zones: "a" });
    await rig.refresh();
    const { byGroup } = rig.groups.templates([]);
    for (const type of types) {
      const [real] = rig.join(type);
      const [{ node, variants }] = byGroup.get(type);
      const { allocatable } = node;
      expect(variants[0].node.allocatable.memory, type).toBeGreaterThanOrEqual(real.allocatable.memory);
      expect(Object.keys(allocatable).sort(), type).toEqual(Object.keys(real.allocatable).sort());
      for (const [name, amount] of Object.entries(real.allocatable)) {
        expect(allocatable[name], `${name} of ${type}`).toBeLessThanOrEqual(amount);
        expect(allocatable[name], `${name} of ${type}`).toBeGreaterThan(amount * 0.9);
      }
    }
    expect(byGroup.get("m5.large")[0].node).toMatchObject({
      allocatable: { cpu: 1930, pods: 29 },
      volumeLimits: { [ebs]: 25 },
    });
    expect(byGroup.get("m7i.large")[0].node.volumeLimits).toEqual({ [ebs]: 31 });
  });

  test("takes ephemeral storage from the launch settings or the image, and a tag overrides it", async () => {
    const rig = await startRig();
    rig.add("template", { diskGiB: 100 });
    rig.add("configuration", { diskGiB: 100, launchConfiguration: true });
    rig.add("image", { imageId: rig.sim.launchCatalog.addImage({ diskGiB: 100 }).id });
    rig.add("tag", { diskGiB: 100, tags: tagged({ "resources/ephemeral-storage": "600Gi" }) });
    rig.add("bottlerocket", { diskGiB: 4, userData: "[settings.kubernetes]\nmax-pods = 58" });
    rig.sim.editTemplate("bottlerocket", {
      BlockDeviceMappings: [{ DeviceName: "/dev/xvdb", Ebs: { VolumeSize: 100 } }],
    });
    const storage = async (name) =>
      Math.floor((await rig.templates(name))[0].node.allocatable["ephemeral-storage"] / gib);
    for (const name of ["template", "configuration", "image", "bottlerocket"]) expect(await storage(name)).toBe(88);
    expect(await storage("tag")).toBe(600);
  });

  test("takes the pod limit from user data, compressed or not, and knows Windows", async () => {
    const rig = await startRig();
    rig.add("main");
    rig.sim.editTemplate("main", { UserData: gzipSync("kubelet:\n  config:\n    maxPods: 110").toString("base64") });
    rig.add("windows", { imageId: rig.sim.launchCatalog.addImage({ windows: true }).id });
    expect((await rig.templates())[0].node.allocatable.pods).toBe(110);
    expect((await rig.templates("windows"))[0].node).toMatchObject({
      labels: { "kubernetes.io/os": "windows" },
      allocatable: { pods: 9 },
    });
  });

  test("reserves memory by the interfaces whatever the pod limit, but on Bottlerocket by that limit", async () => {
    const rig = await startRig();
    rig.add("plain");
    rig.add("prefixes", { userData: "maxPods: 110" });
    rig.add("bottlerocket", { userData: "[settings.kubernetes]\nmax-pods = 110" });
    rig.addManaged("capped", { type: "m5.4xlarge" });
    const reserved = async (name) => {
      const [{ capacity, node }] = await rig.templates(name);
      return (capacity.memory - node.allocatable.memory) / mib - 100;
    };
    for (const [name, amount] of Object.entries({ plain: 574, prefixes: 574, bottlerocket: 1465, capped: 2829 })) {
      expect(await reserved(name), name).toBe(amount);
    }
  });

  test("carries the DaemonSets that would run there, but none that could never fit", async () => {
    const rig = await startRig();
    const tags = tagged({
      "taint/dedicated": "batch:NoSchedule",
      "taint/node.cilium.io/agent-not-ready": ":NoExecute",
    });
    rig.add("main", { tags });
    const tolerations = [{ key: "dedicated", operator: "Exists" }];
    const templates = await rig.templates("main", [
      daemonSet("everywhere", { cpu: "100m" }, { tolerations }),
      daemonSet("intolerant", { cpu: "100m" }),
      daemonSet("huge", { cpu: "8" }, { tolerations }),
      daemonSet("zonal", {}, { tolerations, nodeSelector: { "topology.kubernetes.io/zone": zoneB } }),
    ]);
    const running = templates.map(({ daemons }) => daemons.map(({ name }) => name).join());
    expect(running).toEqual(["everywhere", "everywhere,zonal", "everywhere"]);
  });

  test.each([
    { types: ["m5.xlarge", "c5.xlarge", "r5.large"] },
    {
      requirements: {
        VCpuCount: { Min: 2, Max: 4 },
        MemoryMiB: { Min: 8192 },
        AllowedInstanceTypes: ["c5.*", "r5.l*"],
      },
    },
  ])("of a mixed group is the least of its types: %j", async (options) => {
    const rig = await startRig();
    rig.add("main", options);
    const [{ node, variants, instanceType }] = await rig.templates();
    const of = (type) => variants.find((variant) => variant.instanceType === type).node.allocatable;
    expect(node.allocatable).toMatchObject({ cpu: of("r5.large").cpu, memory: of("c5.xlarge").memory, pods: 29 });
    expect(of("r5.large").memory).toBeGreaterThan(12 * gib);
    expect([instanceType, node.labels["node.kubernetes.io/instance-type"]]).toEqual([undefined, undefined]);
  });
});

describe("real nodes", () => {
  test("correct the template of every zone at once, and are remembered at zero", async () => {
    const rig = await startRig();
    const labels = { pool: "undeclared", "topology.example.com/zone": zoneA };
    const node = { labels, allocatable: { memory: "5Gi", pods: "12" } };
    rig.add("main", { desired: 1, node, tags: tagged({ "resources/memory": "8Gi" }) });
    expect((await rig.templates())[1]).toMatchObject({ basis: "estimate", node: { allocatable: { memory: 8 * gib } } });
    const [{ name }] = rig.join();
    rig.state.observe.csiNode({ name, limits: { [ebs]: 5 }, migratesEbs: true });
    const spec = { nodeName: name, containers: [{ name: "proxy", resources: { requests: { cpu: "100m" } } }] };
    const metadata = { namespace: "kube-system", name: "proxy", annotations: { "kubernetes.io/config.mirror": "1" } };
    rig.state.observe.pod(trimPod({ metadata, spec }));
    const corrected = await rig.templates();
    expect(corrected[1]).toMatchObject({
      basis: "real nodes",
      variants: [],
      node: {
        labels: { pool: "undeclared", "topology.example.com/zone": zoneB },
        allocatable: { memory: 5 * gib, pods: 11, cpu: 1830 },
        volumeLimits: { [ebs]: 5 },
      },
    });
    await rig.resize("main", 0);
    expect(await rig.templates()).toEqual(corrected);
  });

  test("are outranked by later settings, and a taint put on one by hand is never the group's", async () => {
    const rig = await startRig();
    rig.add("main");
    const [before] = await rig.templates();
    await rig.resize("main", 1);
    rig.edit(rig.join()[0], { taints: [dedicated] });
    await rig.clock.advance(startupMs);
    expect((await rig.templates())[0].node.taints).toEqual([]);
    await rig.resize("main", 0);

    rig.sim.launchCatalog.addType({ name: "m9.xlarge", cpus: 4, memoryMiB: 32_768 });
    rig.sim.editTemplate("main", { InstanceType: "m9.xlarge" });
    rig.sim.group("main").tags[`${templateTag}label/team`] = "batch";
    await rig.clock.advance(60_000);
    const [after] = await rig.templates();
    expect(after.node).toMatchObject({ labels: { team: "batch" }, taints: [], allocatable: { cpu: 3920 } });
    expect(after.revision).not.toBe(before.revision);
  });

  test("from an older launch template still supply the labels that nothing declares", async () => {
    const rig = await startRig();
    rig.add("main", { desired: 1, node: { labels: { pool: "web" } } });
    rig.join();
    rig.sim.editTemplate("main", { BlockDeviceMappings: [{ DeviceName: "/dev/xvda", Ebs: { VolumeSize: 100 } }] });
    const [{ node }] = await rig.templates();
    expect([node.labels.pool, node.allocatable.memory]).toEqual(["web", 7067 * mib]);
    expect(node.allocatable["ephemeral-storage"]).toBeGreaterThan(80 * gib);
  });

  test("show a taint that they all have, but not while they may still be starting", async () => {
    const rig = await startRig();
    rig.add("main", { desired: 2, node: { taints: [dedicated] } });
    rig.join();
    expect((await rig.templates())[0].node.taints).toEqual([]);
    await rig.clock.advance(startupMs);
    expect((await rig.templates())[0].node.taints).toEqual([dedicated]);
  });

  test("are awaited until their GPU appears and their agent's taint is lifted", async () => {
    const rig = await startRig();
    const agent = { key: "example.com/agent", effect: "NoSchedule" } as const;
    rig.add("main", { type: "g4dn.xlarge", node: { taints: [agent], capacity: { [gpu]: "0" } } });
    await rig.templates();
    await rig.resize("main", 1);
    let [node] = rig.join();
    await rig.clock.advance(3 * 60_000);
    expect((await rig.templates())[0].node).toMatchObject({ taints: [], allocatable: { [gpu]: 1 } });
    expect(rig.groups.awaited(node)).toMatch(/still has the taint example.com\/agent/);
    node = rig.edit(node, { taints: [] });
    expect(rig.groups.awaited(node)).toBe("it does not offer nvidia.com/gpu yet");
    node = rig.edit(node, { allocatable: { ...node.allocatable, [gpu]: 1 }, taints: [dedicated] });
    expect(rig.groups.awaited(node)).toBeUndefined();
    expect(rig.groups.awaited(rig.edit(node, { ready: false }))).toBeUndefined();
  });

  test("that never become what was promised bar the promise, until an edit or a day has passed", async () => {
    const rig = await startRig();
    const node = { taints: [dedicated], capacity: { [gpu]: "0" } };
    const group = rig.add("main", { type: "g4dn.xlarge", keepsPromises: false, node });
    const promise = async () => {
      const [{ node: template }] = await rig.templates();
      return [template.labels.group, template.allocatable[gpu], template.taints];
    };
    const breakPromise = async () => {
      await rig.resize("main", 1);
      const [real] = rig.join();
      await rig.templates();
      await rig.clock.advance(startupMs);
      expect(await promise()).toEqual([undefined, undefined, [dedicated]]);
      expect(rig.groups.awaited(real)).toBeUndefined();
      await rig.resize("main", 0);
      expect(await promise()).toEqual([undefined, undefined, [dedicated]]);
    };
    expect(await promise()).toEqual(["main", 1, []]);
    await breakPromise();
    expect(problemsOf(rig)).toEqual([
      expect.stringMatching(/undeclared taint dedicated=batch:NoSchedule.*--startup-taint=dedicated.*create-or-update/),
      expect.stringMatching(/do not have the declared label group/),
      expect.stringMatching(/never came to offer nvidia.com\/gpu/),
    ]);
    await rig.clock.advance(24 * 3_600_000);
    expect(await promise()).toEqual(["main", 1, []]);

    await breakPromise();
    group.tags[`${templateTag}label/group`] = "mended";
    expect([await promise(), problemsOf(rig)]).toEqual([["mended", 1, []], []]);
  });

  test("do not pass on what marks one node's state", async () => {
    const flags = [
      "--nodes=0:9:main",
      "--status-taint=mine/busy",
      "--startup-taint-prefix=boot.",
      "--ignore-taint=old",
    ];
    const rig = await startRig(flags);
    const keys = ["ToBeDeletedByClusterAutoscaler", "node.kubernetes.io/disk-pressure", "mine/busy", "boot.x", "old"];
    rig.add("main", { desired: 2 });
    const taints = keys.map((key) => ({ key, effect: "NoSchedule" }));
    for (const node of rig.join()) rig.edit(node, { taints, unschedulable: true });
    await rig.clock.advance(startupMs);
    const [{ node }] = await rig.templates();
    expect([node.taints, node.unschedulable, problemsOf(rig)]).toEqual([[], undefined, []]);
  });
});
