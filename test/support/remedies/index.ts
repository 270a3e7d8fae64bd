// Tests that a remedy works. docs/contribute/testing.md says how to write a case.
import { expect, test } from "vitest";
import type { Controller } from "../../../sandbox/controller.ts";
import { keyOf } from "../../../src/api/ref.ts";
import { ballast } from "../command.ts";
import { eventually } from "../eventually.ts";
import type { World } from "../world.ts";
import { commandsIn } from "./shell.ts";

export { commandsIn, paste, pasteAll } from "./shell.ts";

export interface Printed {
  readonly text: string;
  readonly commands: readonly string[];
  /** What `says` captured, so that a case acts on the names and values in the message. */
  readonly named: readonly string[];
}

export interface RemedyCase {
  /** What Ballast says of the problem now, or undefined when it has none. */
  printed(code: string): string | undefined | Promise<string | undefined>;
  /** The advice that `follow` takes. Line breaks count as spaces. */
  readonly says: RegExp;
  follow(printed: Printed): unknown;
  /** Asserts that what the user wanted now works. It is repeated until it passes. */
  works(): unknown;
}

/**
 * `cause` brings the problem about. Write the code as a literal: test/unit/remedies/complete.test.ts looks for it in
 * the calls of every function whose name ends in "remedy".
 */
export function remedy(code: string, title: string, cause: () => RemedyCase | Promise<RemedyCase>): void {
  test(`${code}: ${title}`, async () => {
    const { printed, says, follow, works } = await cause();
    const [text, match] = await eventually(async () => {
      const text = (await printed(code)) ?? expect.fail(`${code} is not reported.`);
      return [text, says.exec(text.replace(/\s*\n\s*/g, " ")) ?? expect.fail(`${says} is not in: ${text}`)] as const;
    });
    const commands = commandsIn(text);
    for (const line of commands)
      expect(line, "A command ends its line, and has no blank").not.toMatch(/\.$| (?!HTTPS?\b)[A-Z]{4,}([ /]|$)/);
    await follow({ text, commands, named: match.slice(1) });
    await eventually(async () => expect(await printed(code)).toBeUndefined());
    await eventually(works);
  });
}

/** A `printed` for a running controller: the object's newest Events, for as long as `ballast_problems` has the problem. */
export function warningOn(
  world: World,
  { kind, namespace, name }: { kind: string; namespace?: string; name: string },
  controller: Controller = world.controller,
) {
  return async (code: string) => {
    const count = await controller.metric("ballast_problems", { code, kind, namespace: namespace ?? "", name });
    if (!count) return undefined;
    const isIt = (one) => one.kind === kind && keyOf(one) === keyOf({ namespace, name });
    const events = (await world.events()).filter(
      ({ reason, involvedObject }) => reason === code && isIt(involvedObject),
    );
    // Older Events tell of what the problem was before.
    const newest = events
      .sort((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion))
      .slice(-count);
    return newest.map(({ message }) => message).join("\n");
  };
}

/** A `printed` for doctor: its findings on `subject` (`name` or `namespace/name`), as a terminal shows them. */
export function findingOn(world: World, subject: string | RegExp, ...flags: string[]) {
  return async (code: string) => {
    const { stdout, stderr } = await ballast(world, ["doctor", "--patience=0s", ...flags]);
    expect(stdout, stderr).toMatch(/ passed, .* 0 not checked\.$/m);
    const findings = [...stdout.matchAll(/^\S+ +(\w+) {2}\w+ (\S+) .*(?:\n {6}.*)+/gm)].filter(
      ([, found, name]) => found === code && (typeof subject === "string" ? name === subject : subject.test(name)),
    );
    return findings.map(([all]) => all).join("\n") || undefined;
  };
}
