import { describe, expect, test } from "vitest";
import { delayNewPod } from "../../../src/balancing/targets/pre-stop-webhook.ts";

const drains = [
  { selector: { app: "web" }, balancerType: "application", seconds: () => 30 },
  { selector: { app: "web", "rollouts-pod-template-hash": "old" }, seconds: () => 60 },
  { selector: { app: "batch" }, seconds: () => 600 },
  { selector: undefined, seconds: () => 5 },
];

function admit({
  app = "web",
  wish = undefined,
  injection = "enabled",
  spec = {},
  groups = drains,
  operation = "CREATE",
  owner = "ReplicaSet",
} = {}) {
  const annotations = wish === undefined ? null : { "ballast/pre-stop": wish };
  const metadata = { labels: { app }, annotations, ownerReferences: [{ kind: owner }] };
  const object = { metadata, spec: { containers: [{ name: "web" }], ...spec } };
  const facts = { injectionIn: () => injection, delaysIn: () => groups, siblingSleep: () => undefined };
  const { patch, warnings } = delayNewPod(facts, { uid: "1", operation, namespace: "shop", object });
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
  ])("with no label, suits load balancers of type %j, and needs no call to AWS", (types, seconds) => {
    expect(admit({ injection: "default", groups: types.map((type) => group(type)) })).toEqual({
      "containers/0/lifecycle": { preStop: sleep(seconds) },
      terminationGracePeriodSeconds: seconds + 30,
    });
  });

  const standby = {
    app: "green",
    injection: "default",
    groups: [{ ...drains[0], alternates: () => [{ app: "green" }] }],
  };

  test("goes to a pod that one edit would make a target", () => {
    expect(admit(standby)["containers/0/lifecycle"]).toEqual({ preStop: sleep(70) });
  });

  test.each([
    ["a StatefulSet", { owner: "StatefulSet" }],
    ["a volume", { spec: { volumes: [{ persistentVolumeClaim: { claimName: "data" } }] } }],
    ["a host port", { spec: { containers: [{ ports: [{ hostPort: 80 }] }] } }],
  ])("does not go to such a pod if %s would make its successor wait", (_name, options) => {
    expect(admit({ ...standby, ...options })).toEqual({});
  });

  test("outlasts an NLB's new connections, however short its deregistration delay", () => {
    expect(admit({ groups: [group("network", () => 45)] })["containers/0/lifecycle"]).toEqual({ preStop: sleep(180) });
  });

  test("reaches a sidecar that was injected later, without extending the grace period again", () => {
    const containers = [{ lifecycle: { preStop: sleep(75) } }, { name: "proxy" }];
    expect(admit({ spec: { containers, terminationGracePeriodSeconds: 105 } })).toEqual({
      "containers/1/lifecycle": { preStop: sleep(75) },
      terminationGracePeriodSeconds: 105,
    });
  });

  test("outlasts the longest drain of the pod's groups, and leaves the pod all of its own grace", () => {
    expect(admit({ spec: { terminationGracePeriodSeconds: 10 } })).toEqual({
      "containers/0/lifecycle": { preStop: sleep(75) },
      terminationGracePeriodSeconds: 85,
    });
  });

  test("does not depend on a group that the pod is no target of, whose delay may cost a call to AWS", () => {
    const unrelated = { selector: { app: "batch" }, seconds: () => expect.fail("It was asked.") };
    expect(admit({ groups: [drains[0], unrelated] }).terminationGracePeriodSeconds).toBe(75);
  });

  test("goes to every container but those with a hook of their own", () => {
    const own = { lifecycle: { preStop: { exec: { command: ["quit"] } } } };
    expect(admit({ spec: { containers: [own, { lifecycle: { postStart: sleep(1) } }, {}] } })).toEqual({
      "containers/1/lifecycle/preStop": sleep(75),
      "containers/2/lifecycle": { preStop: sleep(75) },
      terminationGracePeriodSeconds: 105,
    });
    expect(admit({ spec: { containers: [own] } })).toEqual({});
  });

  test.each([
    ["a namespace that opts out", { injection: "disabled" }],
    ["a pod that is no target, by default", { app: "worker", injection: "default" }],
    ["a pod that opts out", { wish: "False" }],
    ["a pod that is no target", { app: "worker" }],
    ["an update", { operation: "UPDATE" }],
  ])("is not added for %s", (_name, options) => {
    expect(admit(options)).toEqual({});
  });

  test("is sized for the namespace's groups, or AWS's default, when a pod that is no target yet asks for it", () => {
    const asking = { app: "worker", wish: "true", injection: "disabled" };
    expect(admit(asking).terminationGracePeriodSeconds).toBe(645);
    expect(admit({ ...asking, groups: [] }).terminationGracePeriodSeconds).toBe(345);
  });

  test("follows the namespace, with a warning, when the annotation is unreadable", () => {
    expect(admit({ wish: "30s" })).toMatchObject({
      terminationGracePeriodSeconds: 105,
      warnings: [expect.stringContaining('"30s" is neither true nor false')],
    });
  });
});
