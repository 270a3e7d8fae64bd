import { expect, test } from "vitest";
import { describeLoss, describeViolation } from "../../sandbox/checker/index.ts";
import { ballast } from "../../sandbox/checker/sequence/controllers.ts";
import { generate } from "../../sandbox/checker/sequence/operations.ts";
import { runSequence } from "../../sandbox/checker/sequence/run.ts";
import { balancerFlags, optedIn, quickTimings } from "../e2e/traffic/quick.ts";

// The fast profile, with every wait cut to match. `npm run bench -- requests` keeps the defaults.
const flags = [
  ...balancerFlags,
  "--replacement-overlap=40s",
  "--scan-interval=1s",
  "--scale-down-unneeded-time=1s",
  "--scale-down-delay-after-add=1s",
  "--scale-down-delay-after-failure=1s",
  "--unremovable-node-recheck-timeout=1s",
  "--node-delete-delay-after-taint=500ms",
  "--node-group-refresh-interval=1s",
  "--target-deregistration-margin=0",
  "--interruption-poll-interval=1s",
];
const pace = {
  sandbox: { aws: { timings: quickTimings }, kubelets: { timeScale: 0.2 } },
  timeoutMs: 180_000,
  narrowingMs: 20_000,
  mistakeMs: 3000,
  spotNoticeMs: 24_000,
  failoverMs: 0,
};

async function expectNoLoss(sequence) {
  const { losses, violations, stalls } = await runSequence(sequence, ballast(flags, optedIn), { pace });
  expect(losses.map((loss) => `${describeLoss(loss)} (during ${loss.during})`)).toEqual([]);
  expect(violations.map((one) => `${describeViolation(one)} (during ${one.during})`)).toEqual([]);
  expect(stalls).toEqual([]);
}

test("a random sequence of edits, deploys, node changes and a crash loses no request, and widens no access", {
  timeout: 500_000,
}, async () => {
  const sequence = generate({ seed: "2638", apps: 4, length: 28, eventPercent: 15 });
  const names = sequence.operations.map(({ name }) => name);
  expect(names).toEqual(expect.arrayContaining(["deploy", "group", "scale-down", "interruption", "restart"]));
  expect(names).toEqual(
    expect.arrayContaining(["scheme and clients", "authentication", "empty value", "mistyped backend"]),
  );
  await expectNoLoss(sequence);
});

test("nor does one with retirements and a consolidation", { timeout: 500_000 }, async () => {
  const sequence = generate({ seed: "20", apps: 3, length: 8, eventPercent: 40, moves: true });
  const names = sequence.operations.map(({ name }) => name);
  expect(names).toEqual(expect.arrayContaining(["retirement", "consolidation", "deploy", "restart"]));
  await expectNoLoss(sequence);
});
