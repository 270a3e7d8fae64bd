import type { Resources } from "../../fit/objects.ts";

export interface BoundOffer {
  readonly hourly: number;
  /** What one node leaves for pods: its allocatable resources, less its DaemonSets. */
  readonly room: Resources;
}

export interface Bound {
  /** No set of whole nodes that holds the demand costs less. */
  readonly hourly: number;
  /** What one more unit of each resource would add. Zero for a resource that there is more of than is asked for. */
  readonly unitPrices: Resources;
}

const tolerance = 1e-12;

/** One constraint or the objective: `value` less the weighted sum of the variables that are now zero. */
interface Row {
  variable: number;
  value: number;
  weights: number[];
}

/** Exchanges the row's variable with the column's, in every row. */
function pivot(rows: readonly Row[], chosen: Row, column: number): void {
  const divisor = chosen.weights[column] ?? 1;
  chosen.value /= divisor;
  chosen.weights = chosen.weights.map((weight, at) => (at === column ? 1 : weight) / divisor);
  for (const row of rows) {
    if (row === chosen) continue;
    const factor = row.weights[column] ?? 0;
    row.value -= factor * chosen.value;
    row.weights = row.weights.map((weight, at) => (at === column ? 0 : weight) - factor * (chosen.weights[at] ?? 0));
  }
}

/** The constraint that first stops the column's variable from growing. Ties go to the lowest variable. */
function tightest(rows: readonly Row[], column: number): Row | undefined {
  const limit = (row: Row): number => row.value / (row.weights[column] ?? 0);
  return rows
    .filter(({ weights }) => (weights[column] ?? 0) > tolerance)
    .toSorted((a, b) => limit(a) - limit(b) || a.variable - b.variable)[0];
}

/**
 * The least that fractions of instances cost whose room covers the demand, which includes `pods`. It ignores whole
 * nodes, boot time and placement rules. Undefined when no offer has one of the resources.
 *
 * This solves the dual problem by the simplex method: the unit prices that make the demand worth most, while no
 * offer's room is worth more than its price. Bland's rule, the lowest variable first, keeps it from cycling.
 */
export function linearBound(offers: readonly BoundOffer[], demand: Resources): Bound | undefined {
  const wanted = Object.entries(demand).filter(([, amount]) => amount > 0);
  // Each resource is measured in whole demands, which puts bytes and millicores on one scale.
  const rows = offers.map(({ hourly, room }, at): Row => {
    const weights = wanted.map(([name, amount]) => Math.max(0, room[name] ?? 0) / amount);
    return { variable: wanted.length + at, value: hourly, weights };
  });
  const objective: Row = { variable: -1, value: 0, weights: wanted.map(() => -1) };
  const columns = wanted.map((_, at) => at);
  for (;;) {
    const improving = columns.filter((_, at) => (objective.weights[at] ?? 0) < -tolerance);
    if (improving.length === 0) break;
    const entering = Math.min(...improving);
    const column = columns.indexOf(entering);
    const row = tightest(rows, column);
    if (!row) return undefined;
    pivot([objective, ...rows], row, column);
    [columns[column], row.variable] = [row.variable, entering];
  }
  const worth = (at: number): number => rows.find(({ variable }) => variable === at)?.value ?? 0;
  const unitPrices = Object.fromEntries(wanted.map(([name, amount], at) => [name, worth(at) / amount]));
  return { hourly: objective.value, unitPrices };
}
