// A role from before a feature existed, in a cluster that does not use the feature.
import { expect, onTestFinished, test } from "vitest";
import { Watches } from "../../../src/kube/watches.ts";
import { watchDevices } from "../../../src/scaling/device-caches.ts";
import { watchWorkloads } from "../../../src/scaling/down/workload-caches.ts";
import { observe, stateOf } from "../../support/cluster-state.ts";
import { fromTemplate } from "../../support/devices.ts";
import { eventually } from "../../support/eventually.ts";
import { capturedLog } from "../../support/log.ts";
import { pod } from "../../support/manifests.ts";
import { refuse, stubCluster } from "../kube/stub-server.ts";

async function underOldRole(timing = {}) {
  const asked = { deviceclasses: 0, deployments: 0, poddisruptionbudgets: 0 };
  const refused = new Set(Object.keys(asked));
  const { kube } = await stubCluster(({ url }, response, query) => {
    const name = url.split("?")[0].split("/").at(-1);
    if (name in asked) asked[name] += 1;
    if (refused.has(name)) refuse(response, 403);
    else if (query.has("watch")) response.flushHeaders();
    else response.end(JSON.stringify({ metadata: { resourceVersion: "1" }, items: [] }));
  });
  const { log, lines } = capturedLog();
  const watches = new Watches({ client: kube, log, timing: { backoff: { baseMs: 1, maxMs: 2 }, ...timing } });
  const state = stateOf([]);
  watchDevices(watches, state);
  const workloads = watchWorkloads(watches, state, { minReplicas: 0, replacementMs: 1 });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  watches.start(stop.signal);
  await watches.settled();
  // The budgets are always needed, so their retries show that the others have had their turns.
  const later = asked.poddisruptionbudgets + 10;
  await eventually(() => expect(asked.poddisruptionbudgets).toBeGreaterThan(later));
  const warned = () => lines.filter(({ level }) => level === "warn").map(({ resource }) => resource.split(".")[0]);
  return { asked, refused, state, workloads, warned };
}

test("refused kinds are neither mentioned nor asked for again soon, until something needs them", async () => {
  const { asked, refused, state, workloads, warned } = await underOldRole();
  expect(asked).toMatchObject({ deviceclasses: 1, deployments: 1 });
  expect(warned()).toEqual(["poddisruptionbudgets"]);
  observe(state, pod("job", { spec: fromTemplate() }));
  await eventually(() => expect(warned()).toEqual(["poddisruptionbudgets", "deviceclasses"]));
  expect(workloads.surge.denial("shop")).toContain("Deployments");
  await eventually(() => expect(warned()).toEqual(["poddisruptionbudgets", "deviceclasses", "deployments"]));
  refused.clear();
  await eventually(() =>
    expect([workloads.surge.denial("shop"), state.devices.support.unread]).toEqual([undefined, undefined]),
  );
});

test("a grant is noticed though nothing needs the kind", async () => {
  const { refused, state } = await underOldRole({ unneededRetryMs: 20 });
  refused.clear();
  await eventually(() => expect(state.devices.support.unread).toBeUndefined());
});
