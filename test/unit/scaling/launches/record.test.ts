import { expect, test } from "vitest";
import { canonicalJson } from "../../../../src/common/digest.ts";
import { readScalingFlags, scaleUpOptionsOf } from "../../../../src/scaling/flags.ts";
import { backOff, backOffWorkload } from "../../../../src/scaling/launches/decide/backoff.ts";
import { emptyLaunchRecord, prune } from "../../../../src/scaling/launches/decide/record.ts";
import { LaunchStore, launchRecordFormat } from "../../../../src/scaling/launches/store.ts";

const policy = scaleUpOptionsOf(readScalingFlags(new Map()));
const minute = 60_000;
const fruitless = { group: "main", revision: "1", demand: "web", why: "", aimless: false, excusable: false };

test("the wait after each fruitless launch grows, and jumps once the budget is spent", () => {
  const record = emptyLaunchRecord();
  const waits = Array.from({ length: 7 }, () => {
    const at = record.strikes[0]?.until ?? 0;
    prune(record, () => "1", at, policy.backoff.resetMs);
    backOffWorkload(record, { ...fruitless, at, openedAt: at }, policy);
    return (record.strikes[0].until - at) / minute;
  });
  expect(waits).toEqual([5, 10, 180, 360, 720, 1440, 1440]);
});

test("launches that were open together count as one fruitless launch", () => {
  const record = emptyLaunchRecord();
  for (const at of [10, 20, 30]) backOffWorkload(record, { ...fruitless, at, openedAt: 0 }, policy);
  expect(record.strikes).toMatchObject([{ count: 1 }]);
});

test("the launch record fits its ConfigMap however much has gone wrong in a large cluster", () => {
  const record = emptyLaunchRecord();
  const long = (index) => String(index).padEnd(140, "x");
  const ids = (count) => Array(count).fill("i-0123456789abcdef0");
  for (let index = 0; index < 1000; index++) {
    const common = { group: long(index), revision: "1", at: 0, why: "x".repeat(5000) };
    backOff(record, { ...common, code: "InsufficientInstanceCapacity", padded: false }, policy.backoff);
    backOffWorkload(record, { ...fruitless, ...common, demand: long(index), openedAt: 0 }, policy);
    const demands = Array(index % 50).fill(long(index));
    const stage = index < 999 ? "filled" : "filling";
    record.launches.push({
      group: "main",
      method: "resize",
      stage,
      cause: long(0),
      demands,
      served: demands,
      instances: [],
    });
  }
  record.launches.at(-1).instances = ids(5000);
  record.rosters.push({ group: "main", instances: ids(5000) });
  prune(record, () => "1", 0, policy.backoff.resetMs);
  expect(record.launches.at(-1).stage).toBe("filling");
  expect(canonicalJson(record).length).toBeLessThan(launchRecordFormat.maxBytes);
});

test("a termination that is recorded while a plan is being made is not lost to the plan's record", () => {
  const store = new LaunchStore({ namespace: "kube-system", owner: "cluster-autoscaler" });
  const basis = store.record;
  const terminations = [{ group: "main", instance: "i-1", at: 0 }];
  const bans = [{ group: "main", actions: [], message: "", until: 1 }];
  store.edit((draft) => Object.assign(draft, { terminations }));
  store.adopt({ ...basis, bans }, basis);
  expect([store.record, basis]).toEqual([{ ...basis, bans, terminations }, emptyLaunchRecord()]);
});
