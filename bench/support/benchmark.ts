/** What each `bench/NAME.bench.ts` exports as `run`. It stops whatever it starts, also when it throws. */
export type Benchmark = (context: BenchContext) => Promise<Measurement[]>;

export interface BenchContext {
  /** The programs that Ballast replaces, where the user has supplied them. */
  readonly peers: { readonly lbc?: string; readonly ca?: string };
  /** Files and folders of CRDs that the user has supplied, in place of the sandbox's stand-ins. */
  readonly crds: readonly string[];
  /** Run at a small size, only to see that the benchmark works. */
  readonly quick: boolean;
  /** Aborts on Ctrl-C. */
  readonly signal: AbortSignal;
  progress(message: string): void;
}

export interface Measurement {
  readonly measure: string;
  readonly value: number;
  /** As in `ms`, `MiB` or `calls`. */
  readonly unit: string;
  readonly target?: { readonly atMost: number } | { readonly atLeast: number };
  /** The same measure of the upstream controller, taken in this run. */
  readonly peer?: number;
}

/** Undefined without a target. */
export function meetsTarget({ value, target }: Measurement): boolean | undefined {
  if (!target) return undefined;
  return "atMost" in target ? value <= target.atMost : value >= target.atLeast;
}

/** Sets the target to this fraction of upstream's figure, where that was measured. */
export function shareOf(measurement: Measurement, divisor: number): Measurement {
  const { peer } = measurement;
  return peer === undefined ? measurement : { ...measurement, target: { atMost: peer / divisor } };
}
