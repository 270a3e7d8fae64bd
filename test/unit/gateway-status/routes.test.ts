import { expect, test } from "vitest";
import { gateway, listener, manifest, route, rule, to } from "../../support/gateways.ts";
import { accepted, type Cluster, condition, foreignCondition, parentsOf, startCluster } from "./cluster.ts";

const entriesOf = (cluster: Cluster, name = "site") => cluster.get("HTTPRoute", name).status?.parents ?? [];
const namesIn = (cluster: Cluster) => entriesOf(cluster).map(({ parentRef }) => parentRef.name);
const attachedTo = (...names: string[]) => route("site", [rule()], { parentRefs: names.map((name) => ({ name })) });
const second = manifest("Gateway", "inner", gateway("ballast").spec);
const foreignEntry = (name: string) => ({
  parentRef: { name },
  controllerName: "example.com/mesh",
  conditions: [foreignCondition],
});
const fallingBack = (reason: string) => ({ ...accepted, "ballast/Programmed": `False ${reason}` });

test("an edit of one route writes that route's status, once", async () => {
  const cluster = await startCluster();
  await cluster.apply(gateway("alb"), ...["a", "b", "c"].map((name) => route(name, [rule(`/${name}`)])));
  expect(await cluster.apply(route("b", [rule("/other")]))).toEqual(["HTTPRoute shop/b status"]);
  expect(entriesOf(cluster, "b")).toMatchObject([
    { controllerName: "gateway.k8s.aws/alb", conditions: [{ observedGeneration: 2 }, { observedGeneration: 2 }] },
  ]);
});

test("each parent has its entry, and one that another controller writes at the same moment survives", async () => {
  const cluster = await startCluster();
  let races = 2;
  cluster.onWrite((write) => {
    if (write.startsWith("HTTPRoute") && races-- > 0)
      cluster.setStatus("HTTPRoute", "site", { parents: [...entriesOf(cluster), foreignEntry(`mesh-${races}`)] });
  });
  await cluster.apply(gateway("alb"), second, attachedTo("edge", "inner"));
  expect(entriesOf(cluster).slice(0, 2)).toEqual([foreignEntry("mesh-1"), foreignEntry("mesh-0")]);
  expect(entriesOf(cluster).slice(2)).toMatchObject([
    { parentRef: { name: "edge" }, controllerName: "gateway.k8s.aws/alb" },
    { parentRef: { name: "inner" }, controllerName: "ballast/gateway" },
  ]);
  expect(parentsOf(cluster, "site").slice(2)).toEqual([accepted, accepted]);
});

test("a list that others have filled is left as it is", async () => {
  const cluster = await startCluster();
  const parents = Array.from({ length: 32 }, (_, index) => foreignEntry(`mesh-${index}`));
  await cluster.apply(gateway("alb"), { ...route("site"), status: { parents } });
  expect(entriesOf(cluster)).toEqual(parents);
});

test("an entry goes with its parentRef, its ListenerSet or its Gateway, also while Ballast is down", async () => {
  const cluster = await startCluster();
  const set = manifest("ListenerSet", "more", { parentRef: { name: "edge" }, listeners: [listener("HTTP:81")] });
  const parentRefs = [{ name: "edge" }, { name: "inner" }, { kind: "ListenerSet", name: "more" }];
  await cluster.apply(
    gateway("alb", ["HTTP:80"], { allowedListeners: { namespaces: { from: "Same" } } }),
    second,
    set,
    {
      ...route("site", [rule()], { parentRefs }),
      status: { parents: [foreignEntry("gone")] },
    },
  );
  expect(namesIn(cluster).sort()).toEqual(["edge", "gone", "inner", "more"]);

  cluster.cluster.remove("Gateway", { namespace: "shop", name: "inner" });
  cluster.deleteObject("ListenerSet", "more");
  cluster.restart();
  await cluster.settle();
  expect(namesIn(cluster)).toEqual(["gone", "edge"]);
  await cluster.apply(attachedTo());
  expect(entriesOf(cluster)).toEqual([foreignEntry("gone")]);
});

test("a shard leaves the entry of a Gateway that it cannot see, or whose name it does not answer to", async () => {
  const cluster = await startCluster({ flags: { "watch-namespace": "shop" }, gates: { NLBGatewayAPI: "false" } });
  const parentRefs = [{ name: "edge", namespace: "infra" }, { name: "edge" }];
  const parents = ["gateway.k8s.aws/alb", "gateway.k8s.aws/nlb"].map((controllerName, index) => ({
    ...foreignEntry(""),
    parentRef: parentRefs[index],
    controllerName,
  }));
  await cluster.apply({ ...route("site", [rule()], { parentRefs }), status: { parents } });
  expect(entriesOf(cluster)).toEqual(parents);
});

test("a Gateway's move to another of Ballast's names renames its entries, and keeps their times", async () => {
  const cluster = await startCluster();
  await cluster.apply(gateway("alb"), route("site"));
  const [before] = entriesOf(cluster);
  await cluster.clock.advance(60_000);
  await cluster.apply(gateway("ballast"));
  expect(entriesOf(cluster)).toEqual([{ ...before, controllerName: "ballast/gateway" }]);
});

test("a new route whose rule AWS refuses is not accepted, and its neighbour is not written", async () => {
  const cluster = await startCluster();
  await cluster.apply(gateway("alb"), route("site"));
  const fault = cluster.aws.faults.inject({ operation: "CreateRule", effect: { error: "ValidationError" } });
  expect(await cluster.apply(route("new", [rule("/new")]))).not.toContain("HTTPRoute shop/site status");
  expect(parentsOf(cluster, "new")).toEqual([{ ...accepted, Accepted: "False FailedDeployModel" }]);
  expect(condition(entriesOf(cluster, "new")[0], "Accepted").message).toMatch(/Correct the value that AWS names/);
  expect(condition(cluster.get("Gateway", "edge").status, "Accepted").status).toBe("True");

  fault.remove();
  await cluster.apply(route("new", [rule("/newer")]));
  expect(parentsOf(cluster, "new")).toEqual([accepted]);
});

test("a route that serves stays accepted through an edit that AWS refuses, and says so", async () => {
  const cluster = await startCluster();
  await cluster.apply(gateway("alb"), route("site", [rule("/a")]), route("other"));
  const fault = cluster.aws.faults.inject({ operation: "CreateRule", effect: { error: "ValidationError" } });
  await cluster.apply(route("site", [rule("/a"), rule("/b")]));
  expect(parentsOf(cluster, "site")).toEqual([fallingBack("FailedDeployModel")]);
  fault.remove();
  await cluster.apply(route("site", [rule("/a")]));
  expect(parentsOf(cluster, "site")).toEqual([accepted]);
});

test("an unsupported filter refuses a new route, and makes one that serves fall back", async () => {
  const cluster = await startCluster();
  const mirrored = (name: string) => route(name, [rule(`/${name}`, { filters: [{ type: "RequestMirror" }] })]);
  await cluster.apply(gateway("ballast"), route("site", [rule("/site")]), mirrored("new"));
  await cluster.apply(mirrored("site"));
  expect(parentsOf(cluster, "new")).toEqual([{ ...accepted, Accepted: "False UnsupportedValue" }]);
  expect(parentsOf(cluster, "site")).toEqual([
    { ...fallingBack("UnsupportedValue"), PartiallyInvalid: "True UnsupportedValue" },
  ]);
  expect(condition(entriesOf(cluster)[0], "PartiallyInvalid").message).toMatch(/^Fall Back: .*RequestMirror/);
  cluster.restart();
  expect(await cluster.settle()).toEqual([]);
  await cluster.apply(route("site", [rule("/site")]));
  expect(parentsOf(cluster, "site")).toEqual([accepted]);
});

test("a route that its Gateway no longer admits is not accepted, but one on a mistyped listener still serves", async () => {
  const cluster = await startCluster();
  await cluster.apply(gateway("alb"), route("site", [rule()], { hostnames: ["site.example.com"] }));
  await cluster.apply(gateway("alb", [listener("HTTP:80", { protocol: "HTPP" })]));
  expect(parentsOf(cluster, "site")[0]).toMatchObject({ Accepted: "True", "ballast/Programmed": expect.anything() });
  await cluster.apply(gateway("alb", ["HTTP:80:other.example.com"]));
  expect(parentsOf(cluster, "site")).toEqual([{ ...accepted, Accepted: "False NoMatchingListenerHostname" }]);
});

test("a paused route says that it is held once it is edited", async () => {
  const cluster = await startCluster();
  const paused = (path: string) => {
    const { spec } = route("site", [rule(path)]);
    return manifest("HTTPRoute", "site", spec, { annotations: { "ballast/paused": "true" } });
  };
  await cluster.apply(gateway("alb"), route("site", [rule("/a")]));
  expect(await cluster.apply(paused("/a"))).toEqual([]);
  await cluster.apply(paused("/b"));
  expect(parentsOf(cluster, "site")).toEqual([fallingBack("Paused")]);
});

test("a switch that waits for a healthy target says so from its start", async () => {
  const cluster = await startCluster();
  await cluster.apply(gateway("alb"), route("site"));
  const existing = new Set(cluster.aws.elb.targetGroups.keys());
  cluster.setHealth((arn) => existing.has(arn));
  await cluster.apply(route("site", [rule("/", { backendRefs: [to("api")] })]));
  expect(parentsOf(cluster, "site")).toEqual([{ ...accepted, "ballast/Programmed": "Unknown BackendNotHealthy" }]);
  cluster.setHealth(() => true);
  await cluster.settle();
  expect(parentsOf(cluster, "site")).toEqual([accepted]);
});

test("a route whose targets cannot serve says so, for as long as its binding does", async () => {
  const cluster = await startCluster();
  await cluster.apply(gateway("alb"), route("site"));
  const [binding] = cluster.cluster.all("TargetGroupBinding");
  const down = (type: string) => ({ type, status: "False", reason: "NoReadyPods", message: "No pod is ready." });
  cluster.cluster.put({ ...binding, status: { conditions: [down("Ready"), down("Serving")] } });
  await cluster.settle();
  expect(parentsOf(cluster, "site")).toEqual([{ ...accepted, "ballast/Serving": "False NoReadyPods" }]);
  cluster.cluster.put(binding);
  await cluster.settle();
  expect(parentsOf(cluster, "site")).toEqual([accepted]);
});

test("a refused write of one route's status holds up neither AWS nor the other objects, and is tried again", async () => {
  const cluster = await startCluster();
  cluster.refuse(/HTTPRoute shop\/a /);
  await cluster.apply(gateway("alb"), route("a", [rule("/a")]), route("b", [rule("/b")]));
  const [{ problems, error }] = await cluster.round();
  expect(problems.map(({ code, subject }) => `${code} ${subject.name}`)).toEqual(["FailedUpdateStatus a"]);
  expect(error).toBeDefined();
  expect(
    cluster.aws.elb.route({
      loadBalancer: cluster.get("Gateway", "edge").status.addresses[0].value,
      port: 80,
      path: "/a",
    }).targetGroups,
  ).toHaveLength(1);
  expect(parentsOf(cluster, "b")).toEqual([accepted]);
  cluster.onWrite();
  expect(await cluster.settle()).toEqual(["HTTPRoute shop/a status"]);
});

test("a message that is too long keeps its start and its remedy", async () => {
  const cluster = await startCluster();
  await cluster.apply(gateway("alb"), route("other"));
  const effect = { error: "ValidationError", message: "😀".repeat(20_000) };
  cluster.aws.faults.inject({ operation: "CreateRule", effect });
  await cluster.apply(route("site", [rule("/new")]));
  const { message } = condition(entriesOf(cluster)[0], "Accepted");
  expect(message).toMatch(/^Could not create .*😀\.\.\.😀.* Correct the value that AWS names\.$/u);
  expect([message.length <= 2048, message.isWellFormed()]).toEqual([true, true]);
});

test("a parent with the empty group, which upstream accepts, keeps its entry", async () => {
  const cluster = await startCluster();
  const site = route("site", [rule()], { parentRefs: [{ group: "", name: "edge" }] });
  await cluster.apply(gateway("alb"), site);
  expect([await cluster.apply(site), namesIn(cluster)]).toEqual([[], ["edge"]]);
});
