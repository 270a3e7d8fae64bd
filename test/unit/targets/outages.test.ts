// When an outage is reported. test/e2e-long/health has each cause with its remedy, on a cluster.
import { readFileSync } from "node:fs";
import { Registry } from "prom-client";
import { describe, expect, onTestFinished, test } from "vitest";
import { HealthSignals } from "../../../src/balancing/model/health-signals.ts";
import { trimBackendPod } from "../../../src/balancing/targets/decide/backends.ts";
import { desiredTargetsOf } from "../../../src/balancing/targets/decide/desired-targets.ts";
import { failedCheckCause } from "../../../src/balancing/targets/decide/failed-checks.ts";
import { targetsWithRules } from "../../../src/balancing/targets/decide/required-rules.ts";
import { LiveTargets } from "../../../src/balancing/targets/groups/live.ts";
import { HealthMonitor } from "../../../src/balancing/targets/health/monitor.ts";
import { outageCodes } from "../../../src/changes/reasons/outages.ts";
import { plainText } from "../../../src/common/command.ts";
import { createLogger } from "../../../src/common/log.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { settingsWith } from "../../support/sources.ts";
import { binding, cluster } from "./cluster.ts";

const wrongCode = { State: "unhealthy", Reason: "Target.ResponseCodeMismatch", Description: "These codes: [404]" };

const replicaSet = (replicas: number, labels = { app: "web" }) => ({
  metadata: { name: "web-1", ownerReferences: [{ controller: true, kind: "Deployment", name: "web" }] },
  spec: { replicas, template: { metadata: { labels } } },
});

function rig(bound = binding()) {
  const [world, clock, stop] = [cluster(), new ManualClock(), new AbortController()];
  onTestFinished(() => stop.abort());
  const state = { Pod: [], ReplicaSet: [], StatefulSet: [], health: { State: "healthy" }, calls: 0 };
  const desired = () => desiredTargetsOf(bound, world.caches, true);
  const group = {
    LoadBalancerArns: ["app"],
    HealthCheckProtocol: "HTTP",
    HealthCheckPath: "/",
    Matcher: { HttpCode: "200" },
  };
  async function send() {
    state.calls++;
    const targets = desired().targets.map(({ id, port }) => ({
      Target: { Id: id, Port: port },
      TargetHealth: state.health,
    }));
    return { TargetHealthDescriptions: targets, TargetGroups: [group] };
  }
  const reads = { as: () => ({ elb: { send } }) };
  const deps = {
    ...{ clock, log: createLogger("silent"), metrics: new Registry(), settings: settingsWith({}) },
    ...{ caches: world.caches, health: new HealthSignals(), aws: { backgroundReads: reads } },
    kube: {
      async *pages({ kind }) {
        yield { items: state[kind] };
      },
    },
  };
  const seen: (string | undefined)[] = [undefined];
  let published: object | undefined;
  let live = new LiveTargets(clock);
  const update = () => {
    const health = monitor.update({ desired: desired(), problems: [], gates: [] }, live);
    published = health;
    if (health && health.outage?.code !== seen.at(-1)) seen.push(health.outage?.code);
    return health;
  };
  const monitor = new HealthMonitor(deps, { signal: stop.signal, reporter: { report() {} } }, undefined, () =>
    clock.after(1, update),
  );
  void monitor.run();
  return {
    world,
    state,
    monitor,
    published: () => published,
    /** Each change of what is reported. */
    reported: () => seen.slice(1),
    now: () => new Date(clock.now()).toISOString(),
    async reconcile() {
      live = new LiveTargets(clock);
      await live.read(reads, bound);
      state.calls--;
      return update();
    },
    async pass(seconds: number) {
      for (let passed = 0; passed < seconds; passed += 5) await clock.advance(5000);
    },
  };
}

describe("a Service with no pods", () => {
  test.each([
    ["nothing", [], ["NoPodsSelected"]],
    ["a Deployment at zero", [replicaSet(0)], []],
    ["another Deployment at zero", [replicaSet(0, { app: "api" })], ["NoPodsSelected"]],
    [
      "only a former ReplicaSet of a running Deployment",
      [replicaSet(0), replicaSet(2, { app: "v2" })],
      ["NoPodsSelected"],
    ],
    ["a Deployment that has made none", [replicaSet(0), replicaSet(2)], ["NoReadyPods"]],
  ])("behind which there is %s", async (_, replicaSets, expected) => {
    const { state, reconcile, pass, reported } = rig();
    state.ReplicaSet = replicaSets;
    await reconcile();
    await pass(25);
    expect(reported()).toEqual([]);
    await pass(10);
    expect(reported()).toEqual(expected);
    await pass(200);
    expect([reported(), state.calls]).toEqual([expected, expected.length]);
  });

  test.each([
    ["a Recreate rollout", "2", ["NoReadyPods"]],
    ["a scale to zero", "0", []],
  ])("but for one that is stuck terminating in %s", async (_, desired, expected) => {
    const { state, reconcile, pass, reported, now } = rig();
    const annotations = { "deployment.kubernetes.io/desired-replicas": desired };
    state.ReplicaSet = [{ ...replicaSet(0), metadata: { ...replicaSet(0).metadata, annotations } }];
    state.Pod = [{ metadata: { deletionTimestamp: now() } }];
    await pass(60);
    await reconcile();
    await pass(35);
    expect(reported()).toEqual(expected);
  });

  test("is an outage although its nodes pass their health checks", async () => {
    const { reconcile, pass, reported } = rig(binding({ targetType: "instance" }));
    await reconcile();
    await pass(35);
    expect(reported()).toEqual(["NoPodsSelected"]);
  });
});

test.each([
  ["Pending", {}, 300],
  ["failing to pull its image", { containerStatuses: [{ state: { waiting: { reason: "ImagePullBackOff" } } }] }, 30],
])("a new pod that is %s is given its time", async (_, status, seconds) => {
  const { state, reconcile, pass, reported, now } = rig();
  state.Pod = [{ metadata: { creationTimestamp: now() }, status }];
  await reconcile();
  await pass(seconds - 5);
  expect(reported()).toEqual([]);
  await pass(25);
  expect(reported()).toEqual(["NoReadyPods"]);
});

describe("targets", () => {
  test("that are healthy cost no call, until their health check is changed", async () => {
    const { world, state, monitor, reconcile, pass, reported } = rig();
    world.pod("p", "10.0.0.1");
    await reconcile();
    state.health = wrongCode;
    await pass(600);
    expect(state.calls).toBe(0);
    monitor.recheck(binding());
    state.health = { State: "healthy" };
    await reconcile();
    state.health = wrongCode;
    await pass(45);
    expect(reported()).toEqual(["HealthCheckMismatch"]);
  });

  test("that fail briefly are no outage, and a lasting one is read once a minute until it ends", async () => {
    const { world, state, reconcile, pass, reported } = rig();
    world.pod("p", "10.0.0.1");
    state.health = wrongCode;
    await reconcile();
    await pass(25);
    state.health = { State: "healthy" };
    await pass(60);
    expect(reported()).toEqual([]);

    state.health = wrongCode;
    await reconcile();
    await pass(1200);
    state.calls = 0;
    await pass(300);
    expect(state.calls).toBeLessThanOrEqual(6);
    state.health = { State: "healthy" };
    await pass(65);
    expect(reported()).toEqual(["HealthCheckMismatch", undefined]);
  });

  test("are given ten minutes for their first health checks", async () => {
    const { world, state, reconcile, pass, reported } = rig();
    world.pod("p", "10.0.0.1");
    state.health = { State: "initial" };
    await reconcile();
    await pass(600);
    expect(reported()).toEqual([]);
    await pass(90);
    expect(reported()).toEqual(["NoHealthyTarget"]);
  });
});

describe("a remedy for failed checks does no harm", () => {
  function causeOf(health, containers) {
    const world = cluster();
    world.pod("p", "10.0.0.1");
    const desired = desiredTargetsOf(binding(), world.caches, true);
    const healthCheck = { protocol: "HTTP", port: "traffic-port", path: "/", successCodes: "200" };
    const facts = {
      group: { healthCheck, balancerArns: [] },
      pods: [trimBackendPod({ metadata: {}, spec: { containers } })],
    };
    const failing = [{ target: desired.targets[0], health: { state: "unhealthy", ...health } }];
    return failedCheckCause({ desired, problems: [] }, failing, world.caches.service("shop/web"), facts);
  }

  test("the codes that pods pass with today stay accepted", () => {
    const { remedy } = causeOf({ reason: wrongCode.Reason, description: wrongCode.Description }, []);
    expect(plainText(remedy)).toContain('{"HttpCode":"200,404"}');
  });

  test("a sidecar's port is not taken for the program's", () => {
    const [refused, sidecar] = [{ reason: "Target.FailedHealthChecks" }, { ports: [{ containerPort: 15090 }] }];
    expect(causeOf(refused, [{}, sidecar]).code).toBe("NoHealthyTarget");
    expect(causeOf(refused, [sidecar]).code).toBe("TargetPortMismatch");
  });
});

test("a new leader neither clears an outage nor waits to confirm it again", async () => {
  const conditions = [{ type: "Serving", status: "False", reason: "NoPodsSelected" }];
  const { reconcile, pass, reported } = rig(binding({}, {}, { conditions }));
  expect(await reconcile()).toBeUndefined();
  await pass(5);
  expect(reported()).toEqual(["NoPodsSelected"]);
});

test("an outage ends when its group is meant to be unused", async () => {
  const annotations = { "ballast/readiness-gate": "false" };
  const conditions = [{ type: "Serving", status: "False", reason: "NoHealthyTarget" }];
  const { world, state, reconcile, pass, published } = rig(binding({}, { annotations }, { conditions }));
  world.pod("p", "10.0.0.1");
  state.health = { State: "unused", Reason: "Target.NotInUse" };
  await reconcile();
  await pass(5);
  expect(published()).toEqual({});
});

describe("an endpoint that is an address", () => {
  const networking = { ingress: [{ from: [{ securityGroup: { groupID: "sg-1" } }], ports: [{ port: 8080 }] }] };
  const applied = { observedGeneration: 1 };
  test.each([
    ["of a new binding is a target", {}, ["192.168.0.7"], []],
    ["of one that has served without it is held", { status: applied }, [], ["EndpointNotRegistered"]],
    [
      "of one that an earlier release held is held",
      { status: { conditions: [{ type: "Ready" }] } },
      [],
      ["EndpointNotRegistered"],
    ],
    ["is a target on request", { asked: "true", status: applied }, ["192.168.0.7"], []],
    ["is left out on request", { asked: "false" }, [], []],
    ["of a Service with a selector is none", { selector: { app: "web" } }, [], []],
  ])("%s", (_, { selector, asked, status }, targets, problems) => {
    const annotations = asked && { "ballast/address-targets": asked };
    const { caches, service } = cluster();
    service({ selector }, "web", annotations);
    const metadata = { namespace: "shop", name: "own", labels: { "kubernetes.io/service-name": "web" } };
    const endpoints = [{ addresses: ["192.168.0.7"] }, { addresses: ["192.168.0.8"], conditions: { ready: false } }];
    caches.slices.put("shop/own", { metadata, addressType: "IPv4", ports: [{ name: "http", port: 8080 }], endpoints });
    const desired = desiredTargetsOf(binding({ networking }, {}, status), caches, true);
    expect([desired.targets.map(({ id }) => id), desired.problems.map(({ code }) => code)]).toEqual([
      targets,
      problems,
    ]);
    expect(targetsWithRules(desired)).toEqual([]);
  });
});

test("the alert selects every outage", () => {
  const rules = readFileSync(new URL("../../../charts/ballast/files/alerts.yaml", import.meta.url), "utf8");
  const selected = /BallastOutage\n.*code=~"(.*?)"/.exec(rules)?.[1].split("|");
  expect(selected).toEqual(outageCodes.toSorted());
});
