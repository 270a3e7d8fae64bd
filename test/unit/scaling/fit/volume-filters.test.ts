import { describe, expect, test } from "vitest";
import { FirstFit, trimPod } from "../../../../src/scaling/fit/index.ts";
import { stateOf } from "../../../support/cluster-state.ts";
import {
  attachLimit,
  boundClaim,
  claim,
  inZones,
  mounting,
  node,
  pod,
  volume,
  zoneKey,
} from "../../../support/manifests.ts";
import { verdicts } from "./failures.ts";

const nodes = [node("a1"), node("b1", { zone: "b" })];
const user = pod("p", { spec: mounting("data") });
const storageClass = (rest = {}) => ({
  kind: "StorageClass",
  metadata: { name: "disk" },
  provisioner: "ebs.csi.aws.com",
  volumeBindingMode: "WaitForFirstConsumer",
  ...rest,
});
const waiting = (name = "data", metadata = {}) => claim(name, { storageClassName: "disk" }, metadata);

describe("bound claims", () => {
  test("a volume's affinity or zone label picks the zone", () => {
    expect(verdicts(user, nodes, boundClaim("data", { spec: { nodeAffinity: inZones("b") } }))).toEqual([
      "volumeAffinity",
      "fits",
    ]);
    const labels = { "failure-domain.beta.kubernetes.io/zone": "b__c" };
    expect(verdicts(user, nodes, boundClaim("data", { labels }))).toEqual(["volumeZone", "fits"]);
  });

  test("a ReadWriteOncePod claim in use blocks every node", () => {
    const exclusive = boundClaim("data", { accessModes: ["ReadWriteOncePod"] });
    expect(verdicts(user, nodes, exclusive)).toEqual(["fits", "fits"]);
    expect(verdicts(user, nodes, exclusive, pod("x", { on: "a1", spec: mounting("data") }))).toEqual([
      "claim",
      "claim",
    ]);
  });
});

test.each([
  ["is missing", []],
  ["is being deleted", [storageClass(), waiting("data", { deletionTimestamp: "2026-01-01T00:00:00Z" })]],
  ["binds at once but has not", [storageClass({ volumeBindingMode: "Immediate" }), waiting()]],
  ["has lost its volume", [boundClaim("data")[0]]],
])("no node helps when the claim %s", (_name, objects) => {
  expect(verdicts(user, nodes, objects)).toEqual(["claim", "claim"]);
});

describe("claims that wait for a pod", () => {
  const unprovisioned = storageClass({ provisioner: "kubernetes.io/no-provisioner" });
  const free = volume("free", { storageClassName: "disk", nodeAffinity: inZones("b") });

  test("are provisioned within the allowed topologies, or on the node already chosen", () => {
    const allowedTopologies = [{ matchLabelExpressions: [{ key: zoneKey, values: ["a"] }] }];
    expect(verdicts(user, nodes, storageClass({ allowedTopologies }), waiting())).toEqual(["fits", "volumeTopology"]);
    const chosen = waiting("data", { annotations: { "volume.kubernetes.io/selected-node": "b1" } });
    expect(verdicts(user, nodes, storageClass(), chosen)).toEqual(["claimPinned", "fits"]);
  });

  test("need storage capacity where the driver reports it", () => {
    const driver = { kind: "CSIDriver", metadata: { name: "ebs.csi.aws.com" }, spec: { storageCapacity: true } };
    const room = (zone, capacity) => ({
      kind: "CSIStorageCapacity",
      metadata: { name: zone },
      storageClassName: "disk",
      nodeTopology: { matchLabels: { [zoneKey]: zone } },
      capacity,
    });
    expect(verdicts(user, nodes, storageClass(), waiting(), driver, room("a", "1023Mi"), room("b", "1Gi"))).toEqual([
      "storageCapacity",
      "fits",
    ]);
  });

  test("take a free volume, which a second pod then cannot have", async () => {
    expect(verdicts(user, nodes, unprovisioned, waiting(), free)).toEqual(["noVolume", "fits"]);
    const state = stateOf([...nodes, unprovisioned, waiting(), waiting("more"), free]);
    const placeBoth = () => {
      const homes = new FirstFit(state, state.nodes.values());
      return [user, pod("q", { spec: mounting("more") })].map((each) => homes.place(trimPod(each))?.name);
    };
    expect(await state.whatIf(placeBoth)).toEqual(["b1", undefined]);
    expect(await state.whatIf(placeBoth)).toEqual(["b1", undefined]);
  });

  test("an ephemeral volume's claim must be the pod's own", () => {
    const scratch = pod("p", { spec: { volumes: [{ name: "scratch", ephemeral: {} }] } });
    const ownedBy = (uid) => waiting("p-scratch", { ownerReferences: [{ uid, controller: true }] });
    expect(verdicts(scratch, node("n"), storageClass(), ownedBy("uid-pod-p"))).toEqual(["fits"]);
    expect(verdicts(scratch, node("n"), storageClass(), ownedBy("another"))).toEqual(["claim"]);
  });
});

describe("attach limits", () => {
  const cluster = [nodes, boundClaim("used"), pod("x", { on: "a1", spec: mounting("used") }), attachLimit("a1", 1)];

  test("count distinct volumes, made or yet to be made, and a node with no CSINode has none", () => {
    expect(verdicts(user, cluster, boundClaim("data"))).toEqual(["attachLimit", "fits"]);
    expect(verdicts(user, cluster, storageClass(), waiting())).toEqual(["attachLimit", "fits"]);
    expect(verdicts(pod("p", { spec: mounting("used") }), cluster)).toEqual(["fits", "fits"]);
  });

  test("count an attachment that outlives its pod", () => {
    const spec = { attacher: "ebs.csi.aws.com", nodeName: "n", source: { persistentVolumeName: "old" } };
    const lingering = { kind: "VolumeAttachment", metadata: { name: "old" }, spec };
    expect(verdicts(user, node("n"), attachLimit("n", 1), boundClaim("data"), volume("old"), lingering)).toEqual([
      "attachLimit",
    ]);
  });
});

test("two pods on a node cannot share an inline EBS disk", () => {
  const spec = { volumes: [{ name: "disk", awsElasticBlockStore: { volumeID: "vol-1", readOnly: true } }] };
  expect(verdicts(pod("p", { spec }), nodes, pod("x", { on: "a1", spec }))).toEqual(["diskConflict", "fits"]);
});
