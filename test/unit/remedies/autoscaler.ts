// What the remedies of the autoscaler are tried with: the whole of it in memory, on a manual clock.
import { expect } from "vitest";
import { runChecks } from "../../../src/diagnosis/doctor/run-checks.ts";
import { planScaling } from "../../../src/scaling/plan.ts";
import { pasteAll, remedy } from "../../support/remedies/index.ts";
import { rig } from "../scaling/up/rig.ts";

const nameOf = (flag: string) => flag.replace(/=.*/s, "");

export async function restart(world, ...flags: string[]) {
  await world.stop();
  world.flags = [...world.flags.filter((flag) => !flags.map(nameOf).includes(nameOf(flag))), ...flags];
}

/** Matches the two ways in which a missing permission is named, for `grant`. */
export const permission = /(?:Allow (\w+:\w+) in the IAM policy|IAM policy of Ballast's role: (\{.*\}))/;

/** Adds what the message names to the Cluster Autoscaler's policy, of which the role lacked `minus`. */
export function grant(world, [action, statement]: readonly string[], minus: string[] = []) {
  const plus = statement ? JSON.parse(statement).Action : [action];
  world.stockRole({ plus, minus: minus.filter((one) => !plus.includes(one)) });
}

export const runs =
  (world, workload: string, replicas = 1) =>
  () =>
    expect(world.running(workload)).toBe(replicas);

export async function active(world, code: string) {
  const gauge = await world.process.context.metrics.getSingleMetric("ballast_problems").get();
  return gauge.values.some(({ labels }) => labels.code === code) ? world.said(code).at(-1) : undefined;
}

/** Doctor's findings, and those of the running controller's state alone. */
export async function findings(world, ...only) {
  const { autoscaler, context } = world.process;
  const found = { ...(await planScaling(autoscaler)), autoscaler: { ...autoscaler, unread: [] } };
  const session = { aws: async () => context.aws, installationOf: () => undefined };
  const options = { now: world.clock.now() };
  const checks = await runChecks(
    { session, options, scaling: async () => found, isUpstream: () => world.isUpstream } as never,
    {
      only,
      region: world.aws.region,
    },
  );
  expect(checks.flatMap(({ reasons }) => reasons)).toEqual([]);
  return checks.flatMap((check) => check.findings);
}

async function finding(world, code: string, check: string) {
  const found = (await findings(world, check)).find((one) => one.code === code);
  return found && [found.evidence, found.fix, ...found.commands].join("\n");
}

/**
 * A case gives `says`, `works`, and `follow`, which by default pastes the commands. `takes` is how long the problem
 * takes to show, and `clears` how long to go. With `check` it is doctor's. With `again` it is a Warning of a single
 * failure, and that function repeats what led to it.
 */
export function scalingRemedy(code: string, title: string, cause, flags: string[] = []) {
  remedy(code, title, async () => {
    const world = await rig(...flags);
    const { takes = "20s", clears = "2m", check, again, says, works, follow = pasteAll(world) } = await cause(world);
    await world.run(takes);
    return {
      printed: () => (check ? finding(world, code, check) : again ? world.said(code).at(-1) : active(world, code)),
      says,
      works,
      async follow(printed) {
        await follow(printed);
        if (again) world.events.length = 0;
        await again?.();
        await world.run(clears);
      },
    };
  });
}
