import { expect } from "vitest";
import type { LoggedChange } from "../../../sandbox/controller.ts";
import { plannedSecurityGroupId } from "../../../src/balancing/stacks/decide/forecast.ts";
import type { PlannedChange } from "../../../src/diagnosis/plan/section.ts";
import { ballast } from "../../support/command.ts";
import { eventually, type World } from "../../support/world.ts";

/** The changes of a plan that has some, and could read everything. */
export async function changesPlanned(world: World, args: readonly string[], input?: string): Promise<PlannedChange[]> {
  const { code, stdout, stderr } = await ballast(world, ["plan", ...args, "-ojson"], { input });
  expect(code, stderr + stdout).toBe(2);
  const plan = JSON.parse(stdout);
  expect(plan).toMatchObject({ kind: "Plan", version: 1, unread: [] });
  return plan.sections.flatMap((section: { changes: PlannedChange[] }) => section.changes);
}

/** Bindings are written to Kubernetes, and so are not among the controller's writes to AWS. */
function writesIn(changes: readonly (PlannedChange | LoggedChange)[]) {
  return changes
    .filter(({ operation }) => !operation.endsWith("Binding"))
    .map(({ action, operation, resource, differences }) =>
      [
        operation,
        action,
        resource,
        ...differences.map(({ field, from = "", to = "" }) => `${field}: ${from} -> ${to}`),
      ].join(" | "),
    );
}

export interface Comparison {
  /** For the plan that must be clean afterwards. */
  readonly flags?: readonly string[];
  /** Blanks what the plan calls provisional. */
  readonly provisional?: RegExp;
}

/** Holds the controller to exactly these writes, values included, once `act` has been done. */
export async function expectRunToMake(
  world: World,
  changes: readonly PlannedChange[],
  act: () => Promise<unknown>,
  { flags = [], provisional }: Comparison = {},
) {
  const mark = world.mark();
  const blanked = (text: string) => (provisional ? text.replace(provisional, "") : text);
  // A plan names a security group that is yet to be made, where the write has its ID.
  const withIds = (write: string) =>
    [...world.aws.ec2.securityGroups.values()].reduce(
      (text, { id, name }) => text.replaceAll(blanked(plannedSecurityGroupId(name)), id),
      blanked(write),
    );
  const comparable = (some: readonly (PlannedChange | LoggedChange)[]) => writesIn(some).map(withIds).sort();
  await act();
  await eventually(() => expect(comparable(mark.changes())).toEqual(comparable(changes)));
  await eventually(async () =>
    expect(await ballast(world, ["plan", ...flags])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("No changes."),
    }),
  );
  expect(comparable(mark.changes())).toEqual(comparable(changes));
  // The log is the controller's word. AWS must have been asked for the same, and nothing more.
  const operations = (some: readonly { operation: string }[]) => some.map(({ operation }) => operation).sort();
  expect(operations(mark.writes().filter(({ error }) => !error))).toEqual(operations(mark.changes()));
}
