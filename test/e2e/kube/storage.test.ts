import { Registry } from "prom-client";
import { describe, expect, type TestContext, test } from "vitest";
import { z } from "zod";
import { configMaps, defineResource, events, secrets } from "../../../src/api/resources.ts";
import type { ConfigMap } from "../../../src/api/wire.ts";
import { Journal, readJournals } from "../../../src/changes/journal.ts";
import { systemClock } from "../../../src/common/clock.ts";
import { connect, type KubeClient } from "../../../src/kube/client.ts";
import { EventRecorder } from "../../../src/kube/events.ts";
import { addFinalizer, removeFinalizer } from "../../../src/kube/finalizers.ts";
import { StateRecord, StateRefusedError, StateStore } from "../../../src/kube/state.ts";
import { Watches } from "../../../src/kube/watches.ts";
import { someChange } from "../../support/change.ts";
import { eventually } from "../../support/eventually.ts";
import { capturedLog } from "../../support/log.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { useCluster } from "./support.ts";

const { plane, freshSpace } = useCluster();
const freshPlace = async () => ({ ...(await freshSpace()), owner: "leader" });

describe.concurrent("state", () => {
  const format = { name: "counts", version: 2, schema: z.object({ count: z.number() }) };

  test("records outlive their writer, under any key, and shards do not see each other's", async () => {
    const place = await freshPlace();
    const keys = ["shop/web", "shop-web", "__proto__", "語", "x".repeat(300), ""];
    const writer = new StateStore(place, format);
    await Promise.all(keys.map((key, count) => writer.write(key, { count })));
    await new StateStore({ ...place, owner: "shard" }, format).write("shop/web", { count: 99 });
    expect(await new StateStore(place, format).list()).toEqual(
      new Map(keys.map((key, count) => [key, { state: "read", value: { count } }])),
    );
    await writer.delete("shop/web");
    expect(await writer.read("shop/web")).toEqual({ state: "absent" });
  });

  test("writes take effect in order, and an unchanged value is not sent, even after a restart", async () => {
    const place = await freshPlace();
    const record = new StateRecord(place, format);
    await Promise.all([1, 2, 3].map((count) => record.write({ count })));
    const fenced = new StateRecord({ ...place, kube: place.kube.guarded(() => false) }, format);
    await fenced.write({ count: 3 });
    await expect(fenced.write({ count: 4 })).rejects.toThrow("not the leader");
  });

  test("a newer version is neither replaced nor deleted, even one that appeared since the last read", async () => {
    const place = await freshPlace();
    const older = new StateRecord(place, format);
    const newer = new StateRecord(place, { ...format, version: 3 });
    await older.write({ count: 1 });
    await newer.write({ count: 2 });
    await expect(older.write({ count: 3 })).rejects.toThrow(StateRefusedError);
    await expect(older.delete()).rejects.toThrow("has format version 3");
    expect(await older.read()).toMatchObject({ state: "newer" });
    expect(await newer.read()).toEqual({ state: "read", value: { count: 2 } });
  });

  test("an older version is upgraded where the format says how, and is otherwise lost", async () => {
    const place = await freshPlace();
    await new StateRecord(place, { name: "counts", version: 1, schema: z.number() }).write(7);
    const upgrading = new StateRecord(place, { ...format, upgrade: (_, count) => ({ count }) });
    expect(await upgrading.read()).toEqual({ state: "read", value: { count: 7 } });
    expect(await new StateRecord(place, format).read()).toMatchObject({ state: "lost" });
  });

  test.each([{ value: "{" }, { value: '{"count":"many"}' }, { version: "two" }])(
    "damage such as %j is reported as a loss, and the next write repairs it",
    async (data) => {
      const place = await freshPlace();
      const record = new StateRecord(place, format);
      await record.write({ count: 1 });
      const [{ metadata }] = await place.kube.list(configMaps, { ...place, labelSelector: "ballast/state" });
      await place.kube.patch(configMaps, metadata, { data });
      expect(await record.read()).toEqual({ state: "lost", reason: expect.stringContaining(metadata.name) });
      await record.write({ count: 1 });
      await place.kube.delete(configMaps, metadata);
      await record.write({ count: 2 });
      expect(await record.read()).toEqual({ state: "read", value: { count: 2 } });
    },
  );

  test("a value past the limit is refused, and the stored one kept", async () => {
    const record = new StateRecord(await freshPlace(), { name: "text", version: 1, schema: z.string(), maxBytes: 10 });
    await record.write("short");
    await expect(record.write("語語語")).rejects.toThrow("11 bytes, and its limit is 10");
    expect(await record.read()).toEqual({ state: "read", value: "short" });
  });
});

describe.concurrent("the journal", () => {
  test("saves a burst after a pause, and the next leader adds to it", async () => {
    const place = await freshPlace();
    const clock = new ManualClock();
    const { log } = capturedLog();
    const read = async () => (await readJournals(place.kube, place.namespace)).entries;
    const first = new Journal(place, { clock, log });
    first.record(someChange());
    first.record(someChange({ differences: Array(900).fill({ field: "target", to: "x".repeat(900) }) }), "denied");
    expect(await read()).toEqual([]);
    await clock.advance(2000);
    await eventually(async () => expect(await read()).toHaveLength(2));
    const second = new Journal(place, { clock, log });
    second.record(someChange({ action: "delete" }));
    await second.close();
    const entries = await read();
    expect(entries).toMatchObject([someChange(), { failure: "denied" }, { action: "delete" }]);
    expect(entries[1].differences.at(-1)).toEqual({ field: "further differences", to: "880" });
  });

  test("keeps what it could not save, warns once, and tries again", async () => {
    const place = await freshPlace();
    let isAllowed = false;
    const clock = new ManualClock();
    const { log, said } = capturedLog();
    const journal = new Journal({ ...place, kube: place.kube.guarded(() => isAllowed) }, { clock, log });
    journal.record(someChange());
    await journal.flush();
    await journal.flush();
    isAllowed = true;
    await clock.advance(30_000);
    await eventually(async () => expect((await readJournals(place.kube, place.namespace)).entries).toHaveLength(1));
    expect(said("warn")).toHaveLength(1);
  });
});

test.concurrent("a repeated Event is counted, is made anew once it has expired, and shows in kubectl describe", async () => {
  const { kube, namespace } = await freshSpace();
  const { metadata } = await kube.create(configMaps, { metadata: { namespace, name: "web.v1" } });
  const subject = { apiVersion: "v1", kind: "ConfigMap", ...metadata };
  const { signal } = new AbortController();
  const { log } = capturedLog();
  const recorder = new EventRecorder({
    kube,
    component: "lb",
    clock: systemClock,
    log,
    metrics: new Registry(),
    signal,
  });
  const raise = async (times: number) => {
    for (let count = 0; count < times; count++) recorder.record(subject, "Warning", "Trouble", "Mend it.");
    await recorder.flush();
    return kube.list(events, { namespace });
  };
  await raise(2);
  const raised = await raise(1);
  expect(raised).toMatchObject([{ count: 3 }]);
  await kube.delete(events, raised[0].metadata);
  expect(await raise(1)).toMatchObject([{ count: 1 }]);
  expect(await plane.kubectl(["describe", "configmap", "-n", namespace, "web.v1"])).toMatch(/Trouble .* lb +Mend it/);

  recorder.record({ apiVersion: "v1", kind: "Node", name: namespace }, "Normal", "Kept", "x".repeat(1e6));
  await recorder.flush();
  const [ofNode] = await kube.list(events, { namespace: "default", fieldSelector: `involvedObject.name=${namespace}` });
  expect(ofNode.message).toHaveLength(4000);
});

test.concurrent("finalizers are edited without losing others', and never on a successor", async () => {
  const { kube, namespace } = await freshSpace();
  const { metadata } = await kube.create(configMaps, { metadata: { namespace, name: "web" } });
  await Promise.all(["a", "b", "c"].map((name) => addFinalizer(kube, configMaps, metadata, `test/${name}`)));
  await removeFinalizer(kube, configMaps, metadata, "test/b");
  expect(await addFinalizer(kube, configMaps, { ...metadata, uid: "predecessor" }, "test/d")).toBe(false);
  expect(await kube.delete(configMaps, metadata, { uid: "predecessor" })).toBe(false);
  expect((await kube.get(configMaps, metadata))?.metadata.finalizers?.toSorted()).toEqual(["test/a", "test/c"]);
});

describe("caches", () => {
  const trim = ({ metadata, data }: ConfigMap) => ({ name: metadata.name, team: data?.team ?? "" });

  function watchesOf(client: KubeClient, { onTestFinished }: TestContext) {
    const metrics = new Registry();
    const { log, said } = capturedLog();
    const watches = new Watches({ client, log, metrics, timing: { backoff: { baseMs: 20, maxMs: 200 } } });
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    watches.start(stop.signal);
    return { watches, metrics, said };
  }

  test.concurrent("page, trim, index and share one list, and are silent on what they do not keep", async (context) => {
    const { kube, namespace } = await freshSpace();
    const made = Array.from({ length: 101 }, (_, at) => ({
      metadata: { namespace, name: `c${at}` },
      data: { team: "a" },
    }));
    await Promise.all(made.map((object) => kube.create(configMaps, object)));
    const { watches, metrics } = watchesOf(kube, context);
    const cache = watches.cache(configMaps, { namespace, trim });
    const names = watches.part().cache(configMaps, { namespace, trim: ({ metadata }) => metadata.name });
    const byTeam = cache.index(({ team }) => [team]);
    expect(cache.synced).toBe(false);
    await watches.synced();
    expect([cache.size, names.size]).toEqual([101, 101]);
    expect(await metrics.metrics()).toContain('ballast_kube_lists_total{resource="configmaps"} 1');

    const changed: string[] = [];
    cache.onChange(() => Promise.reject(new Error("a faulty neighbour")));
    cache.onChange((_now, _before, key) => changed.push(key));
    await kube.patch(configMaps, { namespace, name: "c1" }, { data: { unrelated: "edit" } });
    const { metadata } = await kube.patch(configMaps, { namespace, name: "c2" }, { data: { team: "b" } });
    expect(await cache.seen(metadata.resourceVersion, 60_000)).toBe(true);
    expect(changed).toEqual([`${namespace}/c2`]);
    expect([byTeam.get("a").length, byTeam.get("b")]).toEqual([100, [{ name: "c2", team: "b" }]]);
  });

  test.concurrent("pick up a kind whose definition arrives late", async (context) => {
    const { kube } = await freshSpace();
    const widgets = defineResource({
      apiVersion: "test.example/v1",
      kind: "Widget",
      plural: "widgets",
      namespaced: false,
    });
    const { watches, said } = watchesOf(kube, context);
    const cache = watches.cache(widgets, { trim: ({ metadata }) => metadata.name, optional: true });
    await watches.synced();
    expect([cache.state, cache.synced, said("warn")]).toEqual(["not-served", false, []]);
    await kube.apply({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: "widgets.test.example" },
      spec: {
        group: "test.example",
        scope: "Cluster",
        names: { kind: "Widget", plural: "widgets" },
        versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
      },
    });
    await eventually(() => expect(cache.fresh).toBe(true));
    await kube.create(widgets, { metadata: { name: "first" } });
    await eventually(() => expect(cache.values()).toEqual(["first"]));
  });

  test.concurrent("that are forbidden say so, hold up only their own part, and recover", async (context) => {
    const { namespace } = await freshSpace();
    const limited = await connect({ kubeconfig: await plane.kubeconfigFor({ namespace, name: "limited" }) });
    context.onTestFinished(() => limited.close());
    const grant = async (resource: string) => {
      await plane.kubectl(["-n", namespace, "create", "role", resource, "--verb=list,watch", `--resource=${resource}`]);
      const binding = ["rolebinding", resource, `--role=${resource}`, `--serviceaccount=${namespace}:limited`];
      await plane.kubectl(["-n", namespace, "create", ...binding]);
    };
    await grant("configmaps");
    const { watches } = watchesOf(limited, context);
    const [allowed, denied] = [watches.part(), watches.part()];
    allowed.cache(configMaps, { namespace, trim });
    const cache = denied.cache(secrets, { namespace, trim });
    await Promise.all([allowed.synced(), cache.settled()]);
    expect([cache.state, cache.synced, allowed.problems()]).toEqual(["forbidden", false, []]);
    expect(denied.problems()).toEqual([expect.stringMatching(/^Not allowed to read secrets.*Grant/)]);
    await grant("secrets");
    expect(await denied.synced()).toBe(true);
  });

  test("keep their objects while the API server is down, and catch up after it", async (context) => {
    const { kube, namespace } = await freshSpace();
    const create = (name: string) => kube.create(configMaps, { metadata: { namespace, name } });
    await Promise.all(["kept", "reborn"].map(create));
    const { watches } = watchesOf(kube, context);
    const cache = watches.cache(configMaps, { namespace, trim });
    await watches.synced();
    const changes: string[] = [];
    cache.onChange((now, before) => changes.push(now ? `+${now.name}` : `-${before?.name}`));
    await plane.restartApiServer(async () => {
      await eventually(() => expect(cache.state).toBe("interrupted"));
      expect([cache.size, cache.synced]).toEqual([2, true]);
    });
    await kube.delete(configMaps, { namespace, name: "reborn" });
    await create("reborn");
    await eventually(() => expect(changes).toEqual(["-reborn", "+reborn"]));
  });
});
