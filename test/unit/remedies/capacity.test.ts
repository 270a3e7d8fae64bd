// What CapacityBuffers, ProvisioningRequests and CapacityQuotas are told when they cannot be carried out.
import { expect } from "vitest";
import { KubeError } from "../../../src/kube/errors.ts";
import { atomic, buffer, check, consuming, podTemplate, quota, request } from "../../support/capacity.ts";
import { allFlags, conditions, named } from "../scaling/capacity/world.ts";
import { restart, runs, scalingRemedy } from "./autoscaler.ts";

/** One group, and the PodTemplate `chunk`. */
function prepare(world, ...manifests) {
  world.flags = allFlags;
  world.group("main", { zones: "a" });
  world.cluster.put(podTemplate("chunk"), ...manifests);
}

const hasNodes = (world, count: number) => () => expect(world.desired("main")).toBe(count);

const web = { apiGroup: "apps", kind: "Deployment", name: "web" };
const deployment = {
  kind: "Deployment",
  metadata: { namespace: "shop", name: "web" },
  spec: { replicas: 1, ...podTemplate("web") },
};
const spare = (spec) => buffer("it", { replicas: 1, ...spec });
const job = (name = atomic, counts = { chunk: 1 }, parameters?) => request("it", name, counts, parameters);
const zoneIn = (operator, values) => ({ matchExpressions: [{ key: "group", operator, values }] });

// A bad object, what it is told, and what is applied for that. It ends up with one node.
for (const [bad, says, ...good] of [
  [spare({ podTemplateRef: { name: "gone" } }), /no PodTemplate "gone"\. Create that/, podTemplate("gone")],
  [spare({ podTemplateRef: undefined }), /neither podTemplateRef nor scalableRef\. Set one/, spare({})],
  [spare({ replicas: undefined, percentage: 10 }), /no size\. Set replicas/, spare({})],
  [
    spare({ limits: { "requests.cpu": 2 } }),
    /no resource that its pod requests\. Limit cpu/,
    spare({ limits: { cpu: 2 } }),
  ],
  [spare({ limits: { cpu: "-2" } }), /is "-2"\. Write a quantity/, spare({ limits: { cpu: 2 } })],
  [spare({ replicas: 2 ** 31 - 1 }), /more than 10,000 pods.* Ask for fewer/, spare({})],
  [spare({ provisioningStrategy: "active" }), /strategy "active"\. Set provisioningStrategy/, spare({})],
  [spare({ scalableRef: web }), /no Deployment "web"\. Create that/, deployment],
  [
    spare({ scalableRef: { ...web, apiGroup: "" } }),
    /write kind Deployment and apiGroup "apps"/,
    deployment,
    spare({ scalableRef: web }),
  ],
  [job("atomic"), /its class "atomic"\. Create it again with best-effort/, job()],
  [job(check, { chunk: 1 }, { processorInstance: "blue" }), /"blue"\. Create it again without/, job()],
  [
    job(atomic, { chunk: 11 }, { ValidUntilSeconds: "5m" }),
    /"5m", and is ignored.* a number of seconds/,
    job(atomic, { chunk: 1 }, { ValidUntilSeconds: "300" }),
  ],
]) {
  scalingRemedy("InvalidCapacityResource", `follow ${says.source}`, (world) => {
    prepare(world, bad);
    return { takes: "3m", says, follow: () => world.cluster.put(...good), works: hasNodes(world, 1) };
  });
}

for (const [bad, says, good] of [
  [
    quota("it", { nodes: 1 }, zoneIn("in", ["main"])),
    /operator "in" with values.* Write In/,
    quota("it", { nodes: 1 }, zoneIn("In", ["main"])),
  ],
  [
    quota("it", { nodes: 1 }, { matchLabels: { group: "main,gpu" } }),
    /"main,gpu".* under the operator In/,
    quota("it", { nodes: 1 }, zoneIn("In", ["main", "gpu"])),
  ],
  [quota("it", { memory: "8GB" }), /"8GB"\. Write a quantity/, quota("it", { memory: "8Gi" })],
  [quota("it", { "limits.cpu": 2 }), /"limits.cpu", so that limit has no effect\. Write cpu/, quota("it", { cpu: 2 })],
]) {
  scalingRemedy("InvalidCapacityResource", `follow ${says.source}`, (world) => {
    prepare(world, bad);
    function follow() {
      world.cluster.put(good);
      world.deploy("web", 3);
    }
    return { says, follow, works: hasNodes(world, 1) };
  });
}

// A request that has failed stays so, and its Warning is raised once.
for (const [bad, says, ...good] of [
  [job(atomic, { chunk: 2 ** 31 - 1 }), /the limit is 10,000\. Replace it by smaller/, job()],
  [
    job(atomic, { gone: 1 }),
    /no PodTemplate "gone"\. Create that, and then/,
    podTemplate("gone"),
    job(atomic, { gone: 1 }),
  ],
]) {
  scalingRemedy("InvalidCapacityResource", `follow ${says.source}`, (world) => {
    prepare(world, bad);
    function follow() {
      expect(conditions(world, "it").at(-1)).toBe("Failed=True FailedToCreatePods");
      world.cluster.put(...good);
    }
    return { takes: "3m", again() {}, says, follow, works: hasNodes(world, 1) };
  });
}

scalingRemedy("InvalidCapacityResource", "switch the buffer controller on", (world) => {
  prepare(world, spare({}));
  world.flags = ["--capacity-buffer-pod-injection-enabled"];
  return {
    takes: "3m",
    says: /Set (--\S+)\./,
    follow: ({ named }) => restart(world, named[0]),
    works: hasNodes(world, 1),
  };
});

scalingRemedy("InvalidCapacityResource", "correct a pod that admission refuses", (world) => {
  prepare(world, podTemplate("chunk", "1", { priorityClassName: "typo" }), spare({}));
  world.cluster.refuses = (_, { spec }) =>
    spec?.priorityClassName && new KubeError(403, "Forbidden", "no PriorityClass typo");
  const follow = () => world.cluster.put(podTemplate("chunk"));
  return {
    says: /would refuse its pod: no PriorityClass typo\. Correct the pod template/,
    follow,
    works: hasNodes(world, 1),
  };
});

scalingRemedy("CapacityReadFailed", "switch dry runs off", (world) => {
  prepare(world, spare({}));
  world.cluster.refuses = ({ kind }) =>
    kind === "Pod" && new KubeError(403, "Forbidden", 'cannot create resource "pods"');
  return { says: /or set (--\S+)\./, follow: ({ named }) => restart(world, named[0]), works: hasNodes(world, 1) };
});

scalingRemedy("CapacityReadFailed", "let Ballast get a scalable object", (world) => {
  prepare(world, deployment, spare({ scalableRef: web }));
  world.cluster.refuses = ({ kind }) => kind === "Deployment" && new KubeError(403, "Forbidden", "forbidden");
  const follow = () => Object.assign(world.cluster, { refuses: undefined });
  return { says: /Let Ballast get that kind/, follow, works: hasNodes(world, 1) };
});

scalingRemedy("CapacityReadFailed", "let Ballast watch quotas, without which pods still get nodes", async (world) => {
  prepare(world);
  await world.pass();
  world.cluster.setWatchState("CapacityQuota", "forbidden");
  world.deploy("web");
  function follow() {
    expect(world.desired("main")).toBe(1);
    world.cluster.setWatchState("CapacityQuota", "live");
  }
  return { says: /Launches may exceed CapacityQuotas\. Grant/, follow, works: runs(world, "web") };
});

scalingRemedy("StatusNotWritten", "let Ballast write a request's status", (world) => {
  prepare(world, job());
  world.cluster.forbidden = /^it$/;
  const follow = () => Object.assign(world.cluster, { forbidden: undefined });
  const works = () => expect(conditions(world, "it").at(-1)).toMatch(/^Provisioned=True/);
  return { says: /cannot be brought up to date.* Allow this in Ballast's RBAC/, follow, works };
});

scalingRemedy("NotTriggerScaleUp", "raise a CapacityQuota, far enough for all pods", (world) => {
  prepare(world, quota("it", { cpu: 2, nodes: 2 }));
  world.deploy("web", 4);
  function follow({ named: [patch] }) {
    world.cluster.patch("CapacityQuota", named(world, "it").metadata, JSON.parse(patch));
  }
  return { says: /kubectl patch capacityquota it --type=merge -p '(.*)'/, follow, works: runs(world, "web", 4) };
});

scalingRemedy("NotTriggerScaleUp", "create the request that a pod consumes", (world) => {
  prepare(world);
  world.deploy("worker", 1, { annotations: consuming("it") });
  return {
    says: /"it" does not exist\. Create the request/,
    follow: () => world.cluster.put(job()),
    works: runs(world, "worker"),
  };
});
