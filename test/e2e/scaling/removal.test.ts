import { describe, expect, test } from "vitest";
import { nodes } from "../../../src/api/resources.ts";
import { AwsError } from "../../../src/aws/errors.ts";
import { useControlPlane } from "../../support/cluster.ts";
import { eventually } from "../../support/eventually.ts";
import { Rig } from "./removal-rig.ts";

const cluster = useControlPlane();
const prefix = "cluster-autoscaler.kubernetes.io/";
const web = { owner: "ReplicaSet/web", labels: { app: "web" } };
const delayed = { annotations: { [`delay-deletion.${prefix}backup`]: "" } };
const awsFailure = (name, httpStatusCode) =>
  new AwsError("autoscaling", "TerminateInstanceInAutoScalingGroup", { name, $metadata: { httpStatusCode } });

/** Each scenario starts with node `x` in the group. */
const scenario = (name, body, nodeOptions = {}) =>
  test.concurrent(name, async ({ onTestFinished }) => {
    const rig = await Rig.create(cluster, onTestFinished);
    await rig.addNode("x", nodeOptions);
    await body(rig);
  });

async function expectReopened(rig, name, event) {
  await rig.until(async () => {
    expect(rig.events).toContainEqual(expect.stringMatching(event));
    expect(await rig.isFenced(name)).toBe(false);
  });
  const { spec, metadata } = await rig.node(name);
  expect(spec.unschedulable).toBeUndefined();
  expect(metadata.annotations ?? {}).not.toHaveProperty(["ballast/removal"]);
  expect(rig.terminated).not.toContain(name);
}

describe("a drain", () => {
  scenario("evicts by tier with capped grace periods, then DaemonSets, and terminates once", async (rig) => {
    await rig.addPod("low", "x", { grace: 900 });
    await rig.kube.apply({
      apiVersion: "scheduling.k8s.io/v1",
      kind: "PriorityClass",
      metadata: { name: "high" },
      value: 1000,
    });
    await rig.addPod("high", "x", { grace: 15, spec: { priorityClassName: "high" } });
    await rig.addPod("proxy", "x", { grace: 30, owner: "DaemonSet/proxy" });
    await rig.addPod("logs", "x", {
      owner: "DaemonSet/logs",
      annotations: { [`${prefix}enable-ds-eviction`]: "false" },
    });
    await rig.lead("--drain-priority-config=0:60,1000:20");
    for (const [name, grace, left] of [
      ["low", 60, ["high", "logs", "proxy"]],
      ["high", 15, ["logs", "proxy"]],
      ["proxy", 30, ["logs"]],
    ]) {
      await rig.until(async () => expect((await rig.pod(name)).metadata.deletionGracePeriodSeconds).toBe(grace));
      expect(await rig.running()).toEqual(left);
      expect(rig.terminated).toEqual([]);
      await rig.finish(name);
    }
    await rig.scaleDown.idle();
    await rig.pass();
    expect(rig.terminated).toEqual(["x"]);
    expect((await rig.node("x")).spec).toMatchObject({
      unschedulable: true,
      taints: [{ key: "ToBeDeletedByClusterAutoscaler" }],
    });
    expect(await rig.metrics.metrics()).toMatch(/scaled_down_nodes_total\{reason="underutilized".*\} 1/);
  });

  scenario("evicts the second of two replicas only once the first one's replacement is Ready", async (rig) => {
    for (const name of ["web-1", "web-2"]) await rig.addPod(name, "x", web);
    await rig.lead();
    await rig.until(async () => expect(await rig.running()).toHaveLength(1));
    await rig.addPod("starting", "home", { ...web, ready: false });
    expect(await rig.running()).toHaveLength(2);
    await rig.addPod("serving", "home", web);
    await rig.until(() => expect(rig.terminated).toEqual(["x"]));
    expect(await rig.running()).toEqual(["serving", "starting"]);
  });

  scenario("spares the last replica, across nodes too, when no replacement comes", async (rig) => {
    await rig.addNode("y");
    await rig.addPod("web-1", "x", web);
    await rig.addPod("web-2", "y", web);
    await rig.lead("--max-drain-parallelism=2", "--replacement-wait-time=1s");
    await rig.pass();
    expect(await rig.running()).toHaveLength(1);
    expect(rig.terminated).toHaveLength(1);
    await expectReopened(rig, rig.terminated[0] === "x" ? "y" : "x", /ScaleDownAbandoned.*only Ready replica/);
  });

  scenario("stops at a budget that runs out, while an empty node is still removed", async (rig) => {
    for (const name of ["web-1", "web-2"]) await rig.addPod(name, "x", web);
    await rig.addPod("web-3", "home", web);
    await rig.allowDisruptions("web", 1);
    await rig.lead("--max-pod-eviction-time=1s");
    await expectReopened(rig, "x", /Warning ScaleDownFailed.*could not be evicted in 1s.*disruption budget/);
    expect(await rig.running()).toHaveLength(2);
    await rig.addNode("empty");
    await rig.until(() => expect(rig.terminated).toEqual(["empty"]));
  });

  scenario("continues as a budget recovers", async (rig) => {
    for (const name of ["web-1", "web-2"]) await rig.addPod(name, "x", web);
    await rig.addPod("web-3", "home", web);
    await rig.allowDisruptions("web", 1);
    await rig.lead("--max-pod-eviction-time=12s");
    await rig.until(async () => expect(await rig.running()).toHaveLength(2));
    await rig.allowDisruptions("web", 1);
    await rig.until(() => expect(rig.terminated).toEqual(["x"]));
  });

  scenario(
    "does not wait for ever on a dead kubelet",
    async (rig) => {
      await rig.addPod("stuck", "x", { grace: 30, ready: false });
      await rig.lead("--scale-down-unready-time=0");
      await rig.until(async () => expect(await rig.running()).toEqual([]));
      await rig.until(() => {
        rig.skippedMs += 5000;
        expect(rig.terminated).toEqual(["x"]);
      });
      expect(rig.skippedMs).toBeGreaterThan(30_000);
    },
    { ready: false },
  );

  scenario("is not held up by a replacement that tolerates the taint and comes back", async (rig) => {
    const tolerant = { ...web, spec: { tolerations: [{ operator: "Exists" }] } };
    await rig.addPod("web-1", "x", { ...tolerant, grace: 30 });
    await rig.lead();
    await rig.until(async () => expect(await rig.running()).toEqual([]));
    await rig.addPod("web-2", "x", tolerant);
    await rig.finish("web-1");
    await rig.until(() => expect(rig.terminated).toEqual(["x"]));
    expect(await rig.running()).toEqual([]);
  });
});

describe("a removal is abandoned", () => {
  scenario("for a pod that the cache has not shown", async (rig) => {
    rig.unseen.add("late");
    await rig.addPod("late", "x", { annotations: { [`${prefix}safe-to-evict`]: "false" } });
    await rig.lead();
    await expectReopened(rig, "x", /Normal ScaleDownAbandoned.*late arrived on it/);
    await rig.until(async () => expect(await rig.verdict("x")).toMatch(/^kept: its removal was given up/));
    expect(await rig.running()).toEqual(["late"]);
  });

  const lastMoment = {
    "arrived on it": (rig) => rig.addPod("late", "x"),
    "annotated ballast/paused": (rig) =>
      rig.patchNode("x", { metadata: { annotations: { "ballast/paused": "true" } } }),
    "below its minimum size": (rig) => Object.assign(rig.group, { minSize: 1 }),
    "an instance refresh": (rig) => Object.assign(rig.group, { hold: "an instance refresh is under way" }),
  };
  for (const [reason, happen] of Object.entries(lastMoment)) {
    scenario(
      `just before the termination: ${reason}`,
      async (rig) => {
        await rig.lead();
        await rig.until(async () => expect(await rig.isFenced("x")).toBe(true));
        await happen(rig);
        await rig.scaleDown.run(rig.managed);
        await rig.patchNode("x", { metadata: { annotations: { [`delay-deletion.${prefix}backup`]: null } } });
        await expectReopened(rig, "x", new RegExp(`ScaleDownAbandoned.*${reason}`));
      },
      delayed,
    );
  }

  scenario("when reads go stale in the middle of it, and stay so", async (rig) => {
    await rig.addPod("web-1", "x", { grace: 30 });
    await rig.lead();
    await rig.until(async () => expect(await rig.running()).toEqual([]));
    rig.hold = "AWS is throttling";
    await rig.scaleDown.run(rig.managed);
    await rig.finish("web-1");
    await rig.until(async () => {
      rig.skippedMs += 10_000;
      expect(await rig.removing()).toBe(0);
    });
    await expectReopened(rig, "x", /ScaleDownAbandoned.*AWS is throttling/);
  });

  scenario("when the loop stops running", async (rig) => {
    await rig.addPod("web-1", "x", { grace: 30 });
    await rig.lead();
    await rig.until(async () => expect(await rig.running()).toEqual([]));
    await eventually(async () => {
      rig.skippedMs += 61_000;
      expect(await rig.removing()).toBe(0);
    });
    expect(rig.events).toContainEqual(expect.stringContaining("has not completed a recent loop iteration"));
    expect(rig.terminated).toEqual([]);
  });

  scenario("when the termination is denied, but an operator's cordon stays", async (rig) => {
    await rig.addNode("cordoned", { spec: { unschedulable: true } });
    rig.beforeTermination = () => Promise.reject(awsFailure("AccessDenied", 403));
    await rig.lead();
    await rig.pass();
    await expectReopened(rig, "x", /Warning ScaleDownFailed.*Allow autoscaling:TerminateInstanceInAutoScalingGroup/);
    expect((await rig.node("cordoned")).spec).toEqual({ unschedulable: true });
  });
});

scenario("a throttled termination is tried again", async (rig) => {
  const failures = [awsFailure("Throttling", 400)];
  rig.beforeTermination = () => (failures.length > 0 ? Promise.reject(failures.pop()) : undefined);
  await rig.lead();
  await rig.pass();
  expect(rig.terminated).toEqual(["x"]);
});

scenario(
  "a delay-deletion annotation is waited for only so long",
  async (rig) => {
    await rig.lead("--node-deletion-delay-timeout=1s");
    await rig.pass();
    expect(rig.terminated).toEqual(["x"]);
  },
  delayed,
);

describe("after a crash in the middle of a drain", () => {
  async function crashMidDrain(rig) {
    await rig.addPod("web-1", "x", { grace: 30 });
    await rig.lead();
    await rig.until(async () => expect(await rig.running()).toEqual([]));
    await rig.crash();
    expect(await rig.isFenced("x")).toBe(true);
  }

  scenario("the next leader finishes it, without starting the timers anew", async (rig) => {
    await crashMidDrain(rig);
    await rig.lead("--scale-down-unneeded-time=1h");
    await rig.scaleDown.run(rig.managed);
    expect(await rig.removing()).toBe(1);
    await rig.finish("web-1");
    await rig.until(() => expect(rig.terminated).toEqual(["x"]));
  });

  for (const flag of ["--paused", "--scale-down-enabled=false"]) {
    scenario(`the next leader undoes it under ${flag}`, async (rig) => {
      await crashMidDrain(rig);
      await rig.lead(flag);
      await expectReopened(rig, "x", /ClusterAutoscalerCleanup/);
    });
  }

  scenario("of Cluster Autoscaler, its taint and cordon are lifted, but not an operator's cordon", async (rig) => {
    const spec = {
      unschedulable: true,
      taints: [{ key: "ToBeDeletedByClusterAutoscaler", value: "1", effect: "NoSchedule" }],
    };
    await rig.kube.apply(
      { apiVersion: "v1", kind: "Node", metadata: { name: rig.nodeName("x") }, spec },
      { fieldManager: "cluster-autoscaler" },
    );
    await rig.addNode("cordoned", { spec });
    await rig.lead("--scale-down-unneeded-time=1h");
    await rig.pass();
    await expectReopened(rig, "x", /ClusterAutoscalerCleanup.*cordoned: .*kubectl uncordon/);
    expect((await rig.node("cordoned")).spec.unschedulable).toBe(true);
    expect(await rig.isFenced("cordoned")).toBe(false);
  });
});

describe("what nodes show", () => {
  const versions = async (rig) =>
    (await rig.kube.list(nodes, { labelSelector: `rig=${rig.namespace}` })).map(
      ({ metadata }) => metadata.resourceVersion,
    );

  scenario("is the status and the soft taint, written once and kept through a restart", async (rig) => {
    const flags = ["--scale-down-unneeded-time=1h", "--node-deletion-candidate-ttl=1h"];
    await rig.addNode("y");
    await rig.addPod("bare", "y", { owner: null });
    await rig.lead(...flags);
    await rig.pass();
    expect(await rig.verdict("x")).toMatch(/^unneeded since \d{4}-.*Z, but it has not yet been so for 1h$/);
    expect(await rig.taints("x")).toEqual(["DeletionCandidateOfClusterAutoscaler"]);
    expect(await cluster.kubectl(["describe", "node", rig.nodeName("y")])).toContain("/bare has no controller");

    const settled = await versions(rig);
    await rig.crash();
    rig.skippedMs += 30 * 60_000;
    await rig.lead(...flags);
    await rig.pass();
    await rig.pass();
    expect(await versions(rig)).toEqual(settled);
    expect(rig.events).toEqual([]);

    await rig.addPod("work", "x", { cpu: "3" });
    await rig.until(async () => expect(await rig.verdict("x")).toMatch(/^kept: its pods request more than 50%/));
    expect(await rig.taints("x")).toEqual([]);
  });

  scenario("is not reworded for every pod that comes, but is at once for an operator's annotation", async (rig) => {
    await rig.addPod("bare", "x", { owner: null });
    await rig.lead();
    await rig.pass();
    await rig.addPod("large", "x", { cpu: "3" });
    const seen = {
      reason: { code: "NotUnderutilized" },
      node: { annotations: { "ballast/scale-down": expect.any(String) } },
    };
    await eventually(async () => expect((await rig.assess()).kept).toMatchObject([seen]));
    await rig.pass();
    expect(await rig.verdict("x")).toContain("bare");
    rig.skippedMs += 5 * 60_000;
    await rig.until(async () => expect(await rig.verdict("x")).toContain("more than 50%"));
    await rig.patchNode("x", { metadata: { annotations: { "ballast/paused": "true" } } });
    await rig.until(async () => expect(await rig.verdict("x")).toBe("kept: it is annotated ballast/paused"));
  });

  scenario("is a lack of room, which is looked into again after a tenth of the timer", async (rig) => {
    await rig.addPod("picky", "x", { spec: { nodeSelector: { "kubernetes.io/hostname": "elsewhere" } } });
    await rig.lead("--scale-down-unneeded-time=50m");
    await rig.pass();
    expect(await rig.verdict("x")).toMatch(/picky has nowhere else to go: it needs a node with .*=elsewhere$/);
    await rig.patchNode("home", { metadata: { labels: { "kubernetes.io/hostname": "elsewhere" } } });
    await rig.until(async () => expect((await rig.assess()).waiting).toHaveLength(1));
    expect((await rig.scaleDown.run(rig.managed)).candidates.size).toBe(0);
    rig.skippedMs += 5 * 60_000;
    expect((await rig.scaleDown.run(rig.managed)).candidates.get("main")).toBe(1);
  });

  scenario("comes off with the soft taint once the group is not managed, by its own shard alone", async (rig) => {
    const marks = async () => [(await rig.node("x")).metadata.annotations ?? {}, await rig.taints("x")];
    const leadAs = async (lease) => {
      await rig.crash();
      rig.lease = lease;
      await rig.lead("--scale-down-unneeded-time=50m");
      await rig.pass();
    };
    await leadAs("first");
    const marked = await marks();
    expect(marked[1]).toEqual(["DeletionCandidateOfClusterAutoscaler"]);
    rig.group.members = [];
    await leadAs("second");
    rig.hold = "AWS cannot be read";
    await leadAs("first");
    expect(await marks()).toEqual(marked);
    rig.hold = undefined;
    await rig.pass();
    expect(await marks()).toEqual([{}, []]);
  });

  scenario("is the pause under --paused, which removes and taints nothing", async (rig) => {
    await rig.lead("--paused");
    await rig.pass();
    expect(await rig.verdict("x")).toContain("but Ballast runs with --paused");
    expect([...rig.terminated, ...(await rig.taints("x"))]).toEqual([]);
  });

  scenario("is untouched by a dry run, which names the termination, as an assessment does", async (rig) => {
    const before = await versions(rig);
    await rig.lead("--dry-run");
    await rig.pass();
    expect(rig.previews).toMatchObject([
      { operation: "TerminateInstanceInAutoScalingGroup", resource: "instance x of node group main" },
    ]);
    expect((await rig.assess()).due).toHaveLength(1);
    expect(await versions(rig)).toEqual(before);
    expect(rig.terminated).toEqual([]);
  });
});
