import { type Measurement, meetsTarget } from "./benchmark.ts";

const figure = (value: number, unit: string): string =>
  `${value.toLocaleString("en-US", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 })} ${unit}`.trim();

function cellsOf(measurement: Measurement): string[] {
  const { measure, value, unit, target, peer } = measurement;
  const cells = [measure, figure(value, unit), "", "", peer === undefined ? "" : figure(peer, unit)];
  if (!target) return cells;
  const bound = "atMost" in target ? `<= ${figure(target.atMost, unit)}` : `>= ${figure(target.atLeast, unit)}`;
  return cells.toSpliced(2, 2, bound, meetsTarget(measurement) ? "yes" : "NO");
}

export function formatTable(measurements: readonly Measurement[]): string {
  const hasPeer = measurements.some(({ peer }) => peer !== undefined);
  const heading = ["Measure", "Result", "Target", "Met", ...(hasPeer ? ["Upstream"] : [])];
  return alignedTable(heading, measurements.map(cellsOf));
}

/** Markdown, aligned so that it also reads in a terminal. */
export function alignedTable(heading: readonly string[], rows: readonly (readonly string[])[]): string {
  const widths = heading.map((title, at) => Math.max(title.length, ...rows.map((row) => row[at]?.length ?? 0)));
  return [heading, widths.map((width) => "-".repeat(width)), ...rows]
    .map((row) => `| ${widths.map((width, at) => (row[at] ?? "").padEnd(width)).join(" | ")} |\n`)
    .join("");
}
