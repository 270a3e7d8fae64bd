import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { groupBy } from "../../src/common/collections.ts";
import { messageOf, UserError } from "../../src/common/errors.ts";
import { alignedTable } from "../support/table.ts";
import { traceNames } from "./inputs.ts";
import { type Reading, readingSchema } from "./meter.ts";
import { scoringStrategies, sideNames, sides } from "./sides.ts";

export const runKinds = ["replay", "steps", "live"] as const;

const outcomeSchema = z.object({
  measured: readingSchema,
  /** The second hour of steady demand. */
  steady: readingSchema.optional(),
  /** Whatever may make the figures unfair or untrue. */
  doubts: z.array(z.string()),
});
export type Outcome = z.infer<typeof outcomeSchema>;

const resultSchema = outcomeSchema.extend({
  kind: z.enum(runKinds),
  side: z.enum(sideNames),
  trace: z.enum(traceNames),
  isSeeded: z.boolean(),
  day: z.number(),
  from: z.number(),
  to: z.number(),
  scoring: z.enum(scoringStrategies),
  flags: z.array(z.string()),
  speed: z.number().optional(),
  realSeconds: z.number(),
});
export type Result = z.infer<typeof resultSchema>;

/** A later run of the same side on the same input replaces the file. */
export function saveResult(folder: string, result: Result): void {
  const { kind, trace, isSeeded, day, from, to, scoring, side } = result;
  const name = [kind, trace, `${isSeeded ? "seed" : "day"}${day}`, `${from}to${to}`, scoring, side].join("-");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, `${name}.json`), `${JSON.stringify(result, undefined, 2)}\n`);
}

export function readResults(folder: string): Result[] {
  const paths = readdirSync(folder).flatMap((file) => (file.endsWith(".json") ? [join(folder, file)] : []));
  if (paths.length === 0) throw new UserError(`${folder} holds no results. Make a run with --results first.`);
  return paths.map((path) => {
    try {
      return resultSchema.parse(JSON.parse(readFileSync(path, "utf8")));
    } catch (error) {
      throw new UserError(`${path} is not the result of a run. Move it away. ${messageOf(error)}`);
    }
  });
}

const whole = (value: number): string => Math.round(value).toLocaleString("en-US");
const meanWait = ({ waitSeconds, newPods }: Reading): string => `${(waitSeconds / (newPods || 1)).toFixed(1)} s`;

function rowOf({ kind, side, flags, isSeeded, day, measured, steady }: Result): string[] {
  // In steps, time stands for nothing.
  const times = kind === "steps" ? [] : [meanWait(measured), `${whole(measured.loneDownSeconds)} s`];
  return [
    `${isSeeded ? "Seed " : ""}${day}`,
    [sides[side].title, ...flags].join(" "),
    `$${measured.bill.toFixed(2)}`,
    (measured.bill / measured.bound).toFixed(3),
    ...[measured.launches, measured.evictions, measured.stranded].map(whole),
    ...times,
    steady ? `${steady.launches}, ${steady.evictions}` : "",
  ];
}

/** One table for each set of runs that can be compared. */
export function tabulate(results: readonly Result[]): string {
  const titleOf = ({ kind, trace, from, to, scoring }: Result): string =>
    `${kind}: ${trace}, hours ${from} to ${to}, ${scoring}`;
  const inOrder = results.toSorted((a, b) => a.day - b.day || sideNames.indexOf(a.side) - sideNames.indexOf(b.side));
  const tables = [...groupBy(inOrder, titleOf)].map(([title, runs]) => {
    const times = runs[0]?.kind === "steps" ? [] : ["Wait", "Lone replicas down"];
    const counts = ["Launches", "Evictions", "Stranded"];
    const heading = ["Day", "Side", "Bill", "÷ bound", ...counts, ...times, "Steady: launches, evictions"];
    const doubts = runs.flatMap(({ side, day, doubts }) => doubts.map((doubt) => `- ${side}, day ${day}: ${doubt}\n`));
    return `${title}\n\n${alignedTable(heading, runs.map(rowOf))}${doubts.join("")}`;
  });
  return tables.sort().join("\n");
}
