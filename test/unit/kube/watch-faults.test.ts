import type { ServerResponse } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { namespaces, nodes } from "../../../src/api/resources.ts";
import type { WatchTiming } from "../../../src/kube/reflector.ts";
import { Watches } from "../../../src/kube/watches.ts";
import { eventually } from "../../support/eventually.ts";
import { capturedLog } from "../../support/log.ts";
import { refuse, stubCluster } from "./stub-server.ts";

type Step = (response: ServerResponse) => unknown;

const node = (name: string, resourceVersion = "1", uid = name) => ({ metadata: { name, uid, resourceVersion } });
const line = (type: string, object: object) => `${JSON.stringify({ type, object })}\n`;
const page =
  (resourceVersion: string, items: object[], token?: string): Step =>
  (response) =>
    response.end(JSON.stringify({ metadata: { resourceVersion, continue: token }, items }));
const expired: Step = (response) => response.end(line("ERROR", { code: 410, message: "too old" }));

/** Answers the cache's requests with these steps in turn, and then with a watch on which nothing happens. */
async function follow(steps: Step[], timing: Partial<WatchTiming> = {}) {
  const asked: string[] = [];
  const total = steps.length;
  const { kube } = await stubCluster((_, response, query) => {
    asked.push(query.has("watch") ? `watch ${query.get("resourceVersion")}` : "list");
    (steps.shift() ?? (() => response.flushHeaders()))(response);
  });
  const { log, said } = capturedLog();
  const watches = new Watches({ client: kube, log, timing: { backoff: { baseMs: 1, maxMs: 2 }, ...timing } });
  const trim = ({ metadata }: { metadata: { name: string; uid?: string } }) => {
    if (metadata.uid === "garbled") throw new Error("garbled");
    return metadata.name;
  };
  const cache = watches.cache(nodes, { trim });
  const changes: string[] = [];
  cache.onChange((now, _, key) => changes.push(`${now ? "+" : "-"}${key}`));
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  watches.start(stop.signal);
  await eventually(() => expect(asked.length > total && cache.fresh).toBe(true));
  return { cache, changes, asked, said };
}

test("a 410 in the stream leads to a list, which reports only what differs", async () => {
  const { changes, asked } = await follow([
    page("5", [node("kept"), node("gone"), node("reborn")]),
    expired,
    page("9", [node("kept"), node("new"), node("reborn", "8", "another-uid")]),
  ]);
  expect(asked).toEqual(["list", "watch 5", "list", "watch 9"]);
  expect(changes.slice(3)).toEqual(["+new", "-reborn", "+reborn", "-gone"]);
});

test("a list that breaks off half way removes nothing", async () => {
  const { changes } = await follow([
    page("5", [node("a"), node("b")]),
    (response) => refuse(response, 410),
    page("7", [node("a")], "more"),
    (response) => refuse(response, 410),
    page("9", [], "more"),
    page("9", [node("a"), node("b")]),
  ]);
  expect(changes).toEqual(["+a", "+b"]);
});

test("a watch that is cut in mid-line resumes after the last whole event, without a list", async () => {
  const { changes, asked } = await follow([
    page("5", []),
    (response) => response.write(`${line("ADDED", node("a", "6"))}{"type":"ADD`, () => response.socket?.end()),
    (response) => response.end(line("BOOKMARK", { metadata: { resourceVersion: "20" } })),
  ]);
  expect(asked).toEqual(["list", "watch 5", "watch 6", "watch 20"]);
  expect(changes).toEqual(["+a"]);
});

test("a connection that falls silent is given up and opened again", async () => {
  const silent: Step = (response) => response.flushHeaders();
  const { asked } = await follow([page("5", []), silent], { watchSeconds: 0, graceMs: 150 });
  expect(asked.slice(0, 3)).toEqual(["list", "watch 5", "watch 5"]);
});

test("lasting failure warns once, keeps what was seen, and ends in a new list", async () => {
  const failures = Array<Step>(8).fill((response) => refuse(response, 500));
  const { changes, said, asked } = await follow([page("5", [node("a")]), ...failures, page("9", [node("a")])]);
  expect(asked.slice(-3)).toEqual(["watch 5", "list", "watch 9"]);
  expect(changes).toEqual(["+a"]);
  expect(said("warn")).toEqual([expect.stringContaining("Cannot follow nodes")]);
});

test("an object that cannot be read holds up no other", async () => {
  const { cache } = await follow([page("5", [node("a", "1", "garbled"), node("b")])]);
  expect(cache.keys()).toEqual(["b"]);
  expect([...cache.unreadable]).toEqual([["a", "garbled"]]);
});

test("a cache that waits for another kind asks for nothing, and holds nothing up, until that kind is served", async () => {
  const asked = new Set<string>();
  let isServed = false;
  const { kube } = await stubCluster(({ url }, response, query) => {
    asked.add(url.split("?")[0]);
    if (!isServed) refuse(response, 404);
    else if (query.has("watch")) response.flushHeaders();
    else page("1", [node("a")])(response);
  });
  const watches = new Watches({ client: kube, log: capturedLog().log, timing: { backoff: { baseMs: 1, maxMs: 2 } } });
  const options = { trim: ({ metadata }) => metadata.name, optional: true };
  const later = watches.cache(namespaces, { ...options, after: watches.cache(nodes, options) });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  watches.start(stop.signal);
  expect([await watches.synced(), later.state, [...asked], watches.problems()]).toEqual([
    true,
    "idle",
    ["/api/v1/nodes"],
    [],
  ]);
  isServed = true;
  await eventually(() => expect([later.state, later.values()]).toEqual(["live", ["a"]]));
});
