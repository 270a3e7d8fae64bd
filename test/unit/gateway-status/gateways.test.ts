import { expect, test } from "vitest";
import { gateway, listener, manifest, route, rule, to } from "../../support/gateways.ts";
import {
  accepted,
  type Cluster,
  condition,
  configuration,
  foreignCondition,
  gatewayClass,
  parameters,
  parentsOf,
  startCluster,
  summary,
} from "./cluster.ts";

const statusOf = (cluster: Cluster) => cluster.get("Gateway", "edge").status;
const conditionsOf = (cluster: Cluster) => summary(statusOf(cluster)?.conditions);
const balancerOf = (cluster: Cluster) => [...cluster.aws.elb.loadBalancers.values()][0];
const programmed = { Accepted: "True", Programmed: "True" };
const goodListener = { ...accepted, Conflicted: "False NoConflicts", Programmed: "True" };
const configured = (className = "alb") => gateway(className, ["HTTP:80"], { infrastructure: parameters("edge") });
const listenerSet = (name: string, listeners: string[]) =>
  manifest("ListenerSet", name, { parentRef: { name: "edge" }, listeners: listeners.map((one) => listener(one)) });
const withSets = { allowedListeners: { namespaces: { from: "Same" } } };

test("a Gateway shows its address, its ARN and its listeners, and a restart writes nothing", async () => {
  const cluster = await startCluster();
  const named = configuration("LoadBalancer", "edge", { loadBalancerName: "MixedCase" });
  await cluster.apply(named, configured(), route("site"));
  const { arn, dnsName } = balancerOf(cluster);
  expect(statusOf(cluster)).toMatchObject({
    addresses: [{ type: "Hostname", value: dnsName.toLowerCase() }],
    attachedListenerSets: 0,
    listeners: [
      { name: "http", attachedRoutes: 1, supportedKinds: [{ group: "gateway.networking.k8s.io", kind: "HTTPRoute" }] },
    ],
  });
  expect(conditionsOf(cluster)).toEqual(programmed);
  expect(condition(statusOf(cluster), "Programmed").message).toBe(arn);
  expect(summary(statusOf(cluster).listeners[0].conditions)).toEqual(goodListener);
  expect(cluster.events().filter(({ reason }) => reason === "SuccessfullyReconciled")).toHaveLength(1);

  await cluster.clock.advance(3_600_000);
  cluster.restart();
  expect(await cluster.settle()).toEqual([]);
  expect(cluster.events()).toEqual([]);
});

test("it is not programmed while AWS provisions the load balancer, and is polled until then", async () => {
  const cluster = await startCluster();
  cluster.aws.timings.loadBalancerProvisionMs = 3_600_000;
  await cluster.apply(gateway("alb"), route("site"));
  expect(conditionsOf(cluster)).toEqual({ Accepted: "True", Programmed: "Unknown Pending" });
  expect(summary(statusOf(cluster).listeners[0].conditions).Programmed).toBe("False Pending");
  expect(statusOf(cluster).addresses).toHaveLength(1);
  expect((await cluster.round())[0].againInMs).toBeGreaterThan(0);

  balancerOf(cluster).activeAt = 0;
  await cluster.settle();
  expect(conditionsOf(cluster)).toEqual(programmed);
  const calls = cluster.aws.calls.length;
  expect((await cluster.round())[0].againInMs).toBeUndefined();
  expect(cluster.aws.calls).toHaveLength(calls);
});

test("an edit updates every generation, but the time only of a status that changes, and no foreign condition", async () => {
  const cluster = await startCluster();
  await cluster.apply(gateway("alb"));
  cluster.setStatus("Gateway", "edge", {
    ...statusOf(cluster),
    conditions: [foreignCondition, ...statusOf(cluster).conditions],
  });
  const since = condition(statusOf(cluster), "Programmed").lastTransitionTime;
  await cluster.clock.advance(60_000);
  await cluster.apply(gateway("alb", ["HTTP:80", "SCTP:99"]));
  const { conditions, listeners } = statusOf(cluster);
  expect(conditions[0]).toEqual(foreignCondition);
  expect(conditionsOf(cluster)).toMatchObject({ Accepted: "True ListenersNotValid", Programmed: "True" });
  expect(condition(statusOf(cluster), "Accepted").message).toMatch(/^Listener sctp is not valid: .*SCTP/);
  for (const one of [...conditions.slice(1), ...listeners[0].conditions])
    expect(one).toMatchObject({ observedGeneration: 2, lastTransitionTime: since });
  expect(summary(listeners[1].conditions)).toMatchObject({
    Accepted: "False UnsupportedProtocol",
    Programmed: "False UnsupportedProtocol",
  });

  await cluster.apply(gateway("alb", ["SCTP:99"]));
  expect(conditionsOf(cluster).Accepted).toBe("False ListenersNotValid");
  expect(condition(statusOf(cluster), "Accepted").lastTransitionTime).not.toBe(since);
  expect(statusOf(cluster).listeners.map(({ name }) => name)).toEqual(["sctp"]);
});

test("a status that says the same in other words and another order is left as it is", async () => {
  const cluster = await startCluster();
  const listeners = [listener("HTTP:80"), listener("HTTP:81", { name: "other" })];
  await cluster.apply(gateway("alb", listeners, withSets), listenerSet("more", ["HTTP:82"]), route("site"));
  const reworded = (conditions) =>
    conditions.map((one) => (one.message.startsWith("arn:") ? one : { ...one, message: "Fine." })).reverse();
  for (const [kind, name] of [
    ["Gateway", "edge"],
    ["ListenerSet", "more"],
    ["GatewayClass", "alb"],
  ]) {
    const { status } = cluster.get(kind, name);
    const theirs = status.listeners?.map((one) => ({ ...one, conditions: reworded(one.conditions) })).reverse();
    cluster.setStatus(kind, name, { ...status, conditions: reworded(status.conditions), listeners: theirs });
  }
  const [entry] = cluster.get("HTTPRoute", "site").status.parents;
  cluster.setStatus("HTTPRoute", "site", { parents: [{ ...entry, conditions: reworded(entry.conditions) }] });
  cluster.restart();
  expect(await cluster.settle()).toEqual([]);
});

test("a load balancer that AWS refuses is in the conditions, and so is the wait of its routes", async () => {
  const cluster = await startCluster();
  const fault = cluster.aws.faults.inject({ operation: "CreateLoadBalancer", effect: { error: "AccessDenied" } });
  await cluster.apply(gateway("alb"), route("site"));
  expect(conditionsOf(cluster)).toEqual({ Accepted: "False Invalid", Programmed: "False Invalid" });
  expect(condition(statusOf(cluster), "Programmed").message).toMatch(/Allow \S+CreateLoadBalancer in the IAM policy/);
  expect(parentsOf(cluster, "site")).toEqual([{ ...accepted, Accepted: "Unknown Pending" }]);
  expect(JSON.stringify(cluster.get("HTTPRoute", "site").status)).toMatch(/CreateLoadBalancer in the IAM policy/);

  fault.remove();
  await cluster.settle();
  expect(conditionsOf(cluster)).toEqual(programmed);
  expect(parentsOf(cluster, "site")).toEqual([accepted]);
});

test("a Gateway that serves keeps its ARN through a failure, and its routes are not written", async () => {
  const cluster = await startCluster();
  await cluster.apply(gateway("ballast"), route("site", [rule()], { parentRefs: [{ name: "edge", port: 80 }] }));
  const fault = cluster.aws.faults.inject({ operation: "CreateListener", effect: { error: "ExpiredToken" } });
  const writes = await cluster.apply(gateway("ballast", ["HTTP:80", listener("HTTP:81", { name: "other" })]));
  expect(writes).toEqual(["Gateway shop/edge status"]);
  expect(conditionsOf(cluster)).toEqual({ ...programmed, "ballast/Programmed": "Unknown FailedDeployModel" });
  expect(condition(statusOf(cluster), "Programmed").message).toBe(balancerOf(cluster).arn);
  expect(statusOf(cluster).listeners.map((one) => summary(one.conditions).Programmed)).toEqual([
    "True",
    "False Pending",
  ]);

  fault.remove();
  await cluster.settle();
  expect(conditionsOf(cluster)).toEqual(programmed);
});

test("while AWS cannot be read, a new Gateway says why and one that serves is left as it is", async () => {
  const cluster = await startCluster();
  await cluster.apply(gateway("alb"));
  cluster.aws.faults.inject({ operation: "DescribeLoadBalancers", effect: { error: "ExpiredToken" } });
  cluster.restart();
  expect(await cluster.apply(manifest("Gateway", "new", gateway("alb").spec))).toEqual(["Gateway shop/new status"]);
  const { status } = cluster.get("Gateway", "new");
  expect(summary(status.conditions)).toEqual({ Accepted: "Unknown Pending", Programmed: "Unknown Pending" });
  expect(condition(status, "Programmed").message).toMatch(/check its credentials/);
});

test("a held replacement is stated beside the ARN of the load balancer that stays", async () => {
  const cluster = await startCluster();
  const named = (scheme: string) => configuration("LoadBalancer", "edge", { loadBalancerName: "fixed", scheme });
  await cluster.apply(named("internal"), configured(), route("site"));
  await cluster.apply(named("internet-facing"));
  expect(conditionsOf(cluster)).toEqual({ ...programmed, "ballast/Programmed": "False ReplacementHeld" });
  expect(parentsOf(cluster, "site")[0].Accepted).toBe("True");
});

test("a listener of an NLB that has no route yet is programmed", async () => {
  const cluster = await startCluster();
  await cluster.apply(
    gateway("nlb", ["TCP:80", listener("TCP:81", { name: "idle" })]),
    route("db", [{ backendRefs: [to("web")] }], { kind: "TCPRoute", parentRefs: [{ name: "edge", port: 80 }] }),
  );
  expect(cluster.aws.elb.listeners.size).toBe(1);
  expect(statusOf(cluster).listeners.map((one) => summary(one.conditions))).toEqual([goodListener, goodListener]);
  expect(parentsOf(cluster, "db", "TCPRoute")).toEqual([accepted]);
});

test("ListenerSets are counted, refused and reset with their Gateway", async () => {
  const cluster = await startCluster();
  const ofSet = (name: string) => summary(cluster.get("ListenerSet", name).status.conditions);
  await cluster.apply(
    gateway("alb", ["HTTP:80:example.com"], withSets),
    listenerSet("more", ["HTTP:81"]),
    listenerSet("clash", ["HTTP:80:example.com"]),
  );
  expect(statusOf(cluster).attachedListenerSets).toBe(1);
  expect(conditionsOf(cluster)).toEqual(programmed);
  expect(ofSet("more")).toEqual(programmed);
  expect(ofSet("clash")).toEqual({ Accepted: "False ListenersNotValid", Programmed: "False ListenersNotValid" });
  expect(summary(cluster.get("ListenerSet", "clash").status.listeners[0].conditions)).toMatchObject({
    Accepted: "False HostnameConflict",
    Conflicted: "True HostnameConflict",
    Programmed: "False HostnameConflict",
  });

  await cluster.apply(gateway("alb"));
  expect(ofSet("more")).toEqual({ Accepted: "False NotAllowed", Programmed: "False NotAllowed" });
  expect(cluster.get("ListenerSet", "more").status.listeners).toBeUndefined();

  await cluster.apply(gateway("alb", ["HTTP:80"], withSets));
  cluster.deleteObject("Gateway", "edge");
  await cluster.settle();
  expect(ofSet("more")).toEqual({ Accepted: "Unknown Pending", Programmed: "Unknown Pending" });
});

test("a Gateway that moves to another controller's class loses Ballast's status, and keeps what others wrote", async () => {
  const cluster = await startCluster();
  await cluster.apply(gatewayClass("mesh", "example.com/mesh"), gateway("alb"), route("site"));
  cluster.setStatus("Gateway", "edge", {
    ...statusOf(cluster),
    conditions: [...statusOf(cluster).conditions, foreignCondition],
  });
  await cluster.apply(gateway("mesh"));
  expect(statusOf(cluster)).toEqual({ conditions: [foreignCondition] });
  expect(parentsOf(cluster, "site")).toEqual([]);
});

test("a Gateway whose class is mistyped says that it is held, and its routes stay accepted", async () => {
  const cluster = await startCluster();
  await cluster.apply(gateway("alb"), route("site"));
  await cluster.apply(gateway("abl"));
  expect(conditionsOf(cluster)).toEqual({ ...programmed, "ballast/Programmed": "False DeletionHeld" });
  for (const one of statusOf(cluster).conditions) expect(one.observedGeneration).toBe(2);
  expect(parentsOf(cluster, "site")[0].Accepted).toBe("True");
});

test.each([
  ["--dry-run", { dryRun: true }],
  ["--paused", { paused: true }],
])("%s writes nothing", async (_flag, options) => {
  const cluster = await startCluster(options);
  expect(await cluster.apply(configuration("LoadBalancer", "edge"), configured(), route("site"))).toEqual([]);
});

test.each(["ballast/paused", "gateway.k8s.aws/dry-run"])("a new Gateway with %s is left alone", async (key) => {
  const cluster = await startCluster();
  await cluster.settle();
  const annotated = manifest("Gateway", "edge", gateway("alb").spec, { annotations: { [key]: "true" } });
  expect(await cluster.apply(annotated, route("site"))).toEqual([]);
  expect(balancerOf(cluster)).toBeUndefined();
});

test("an add-on is recorded before it is applied, and forgotten only once it is undone", async () => {
  const cluster = await startCluster();
  const key = "gateway.k8s.aws.addon.shield";
  const recorded = () => cluster.get("Gateway", "edge").metadata.annotations?.[key];
  const hasCalled = (name: string) => cluster.aws.calls.some(({ operation }) => operation === name);
  cluster.aws.shield.subscribed = true;
  const protectedWhenRecorded = [];
  cluster.onWrite((_write, patch) => {
    if (patch.metadata.annotations?.[key] === "true") protectedWhenRecorded.push(hasCalled("CreateProtection"));
  });
  await cluster.apply(configuration("LoadBalancer", "edge", { shieldConfiguration: { enabled: true } }), configured());
  expect([protectedWhenRecorded, recorded(), cluster.aws.shield.protections.size]).toEqual([[false], "true", 1]);

  const fault = cluster.aws.faults.inject({ operation: "DeleteProtection", effect: { error: "AccessDenied" } });
  await cluster.apply(configuration("LoadBalancer", "edge"));
  expect(recorded()).toBe("true");
  fault.remove();
  cluster.restart();
  await cluster.settle();
  expect([recorded(), cluster.aws.shield.protections.size]).toEqual(["false", 0]);
});

test("a Gateway whose only listener has no certificate is neither accepted nor programmed", async () => {
  const cluster = await startCluster();
  await cluster.apply(gateway("ballast", [listener("HTTPS:443", { tls: { certificateRefs: [{ name: "absent" }] } })]));
  expect(conditionsOf(cluster)).toEqual({ Accepted: "False ListenersNotValid", Programmed: "False Invalid" });
});
