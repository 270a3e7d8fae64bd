import { describe, expect, test } from "vitest";
import { delayNewPod } from "../../../src/balancing/targets/pre-stop-webhook.ts";

const drains = [
  { selector: { app: "web" }, balancerType: "application", seconds: () => 30 },
  { selector: { app: "web", "rollouts-pod-template-hash": "old" }, seconds: () => 60 },
  { selector: { app: "batch" }, seconds: () => 600 },
  { selector: undefined, seconds: () => 5 },
];

async function admit({
  app = "web",
  annotation = undefined,
  injection = "enabled",
  spec = {},
  groups = drains,
  operation = "CREATE",
  owner = "ReplicaSet",
} = {}) {
  const annotations = annotation === undefined ? null : { "ballast/pre-stop": annotation };
  const metadata = { labels: { app }, annotations, ownerReferences: [{ kind: owner }] };
  const object = { metadata, spec: { containers: [{ name: "web" }], ...spec } };
  const facts = {
    injectionIn: () => injection,
    delaysIn: () => groups,
    siblingSleep: () => undefined,
    canSurge: async () => true,
  };
  const { patch, warnings } = await delayNewPod(facts, { uid: "1", operation, namespace: "shop", object });
  return {
    ...Object.fromEntries((patch ?? []).map(({ path, value }) => [path.replace("/spec/", ""), value])),
    warnings,
  };
}

const sleep = (seconds: number) => ({ sleep: { seconds } });

describe("the preStop sleep", () => {
  const group = (balancerType, seconds = () => expect.fail("It was asked.")) => ({
    selector: { app: "web" },
    balancerType,
    seconds,
  });

  test.each([
    [["application"], 70],
    [["network"], 180],
    [["network", "application"], 180],
  ])("with no label, suits load balancers of type %j, and needs no call to AWS", async (types, seconds) => {
    expect(await admit({ injection: "default", groups: types.map((type) => group(type)) })).toEqual({
      "containers/0/lifecycle": { preStop: sleep(seconds) },
      terminationGracePeriodSeconds: seconds + 30,
    });
  });

  const standby = {
    app: "green",
    injection: "default",
    groups: [{ ...drains[0], alternates: () => [{ app: "green" }] }],
  };

  test("goes to a pod that one edit would make a target", async () => {
    expect((await admit(standby))["containers/0/lifecycle"]).toEqual({ preStop: sleep(70) });
  });

  test.each([
    ["a StatefulSet", { owner: "StatefulSet" }],
    ["a volume", { spec: { volumes: [{ persistentVolumeClaim: { claimName: "data" } }] } }],
    ["a GPU", { spec: { containers: [{ resources: { limits: { "nvidia.com/gpu": "1" } } }] } }],
    [
      "anti-affinity",
      { spec: { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{}] } } } },
    ],
    ["a host port", { spec: { containers: [{ ports: [{ hostPort: 80 }] }] } }],
  ])("does not go to such a pod if %s would make its successor wait", async (_name, options) => {
    expect(await admit({ ...standby, ...options })).toEqual({});
  });

  test("outlasts an NLB's new connections, however short its deregistration delay", async () => {
    expect((await admit({ groups: [group("network", () => 45)] }))["containers/0/lifecycle"]).toEqual({
      preStop: sleep(180),
    });
  });

  test("reaches a sidecar that was injected later, without extending the grace period again", async () => {
    const containers = [{ lifecycle: { preStop: sleep(75) } }, { name: "proxy" }];
    expect(await admit({ spec: { containers, terminationGracePeriodSeconds: 105 } })).toEqual({
      "containers/1/lifecycle": { preStop: sleep(75) },
      terminationGracePeriodSeconds: 105,
    });
  });

  test("outlasts the longest drain of the pod's groups, and leaves the pod all of its own grace", async () => {
    expect(await admit({ spec: { terminationGracePeriodSeconds: 10 } })).toEqual({
      "containers/0/lifecycle": { preStop: sleep(75) },
      terminationGracePeriodSeconds: 85,
    });
  });

  test("does not depend on a group that the pod is no target of, whose delay may cost a call to AWS", async () => {
    const unrelated = { selector: { app: "batch" }, seconds: () => expect.fail("It was asked.") };
    expect((await admit({ groups: [drains[0], unrelated] })).terminationGracePeriodSeconds).toBe(75);
  });

  test("goes to every container but those with a hook of their own", async () => {
    const own = { lifecycle: { preStop: { exec: { command: ["quit"] } } } };
    expect(await admit({ spec: { containers: [own, { lifecycle: { postStart: sleep(1) } }, {}] } })).toEqual({
      "containers/1/lifecycle/preStop": sleep(75),
      "containers/2/lifecycle": { preStop: sleep(75) },
      terminationGracePeriodSeconds: 105,
    });
    expect(await admit({ spec: { containers: [own] } })).toEqual({});
  });

  test.each([
    ["a namespace that opts out", { injection: "disabled" }],
    ["a pod that is no target, by default", { app: "worker", injection: "default" }],
    ["a pod that opts out", { annotation: "False" }],
    ["a pod that is no target", { app: "worker" }],
    ["an update", { operation: "UPDATE" }],
  ])("is not added for %s", async (_name, options) => {
    expect(await admit(options)).toEqual({});
  });

  test("is sized for the namespace's groups, or AWS's default, when a pod that is no target yet asks for it", async () => {
    const asking = { app: "worker", annotation: "true", injection: "disabled" };
    expect((await admit(asking)).terminationGracePeriodSeconds).toBe(645);
    expect((await admit({ ...asking, groups: [] })).terminationGracePeriodSeconds).toBe(345);
  });

  test("follows the namespace, with a warning, when the annotation is unreadable", async () => {
    expect(await admit({ annotation: "30s" })).toMatchObject({
      terminationGracePeriodSeconds: 105,
      warnings: [expect.stringContaining('"30s" is neither true nor false')],
    });
  });
});
