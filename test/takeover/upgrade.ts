// Clusters and accounts as release 6039a59 left them, with its state ConfigMaps, annotations and tags.
import { readFileSync, writeFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import { type Batch, releasedBatches } from "./scenarios/index.ts";
import { overlapping, unsafe } from "./scenarios/unsafe.ts";
import type { State } from "./state.ts";

export interface Released {
  readonly scenarios: readonly string[];
  readonly flags: readonly string[];
  readonly state: State;
}

const underDefaults = releasedBatches.filter(({ prepare }) => !prepare).map(({ scenarios }) => scenarios);

/** Those that share their flags are one batch, since each costs a start of the controller. */
export const convergedBatches: readonly Batch[] = [
  { name: "defaults", scenarios: Object.assign({}, ...underDefaults, unsafe) },
  ...releasedBatches.filter(({ prepare }) => prepare),
];

/** The overlap must outlast the recording's age. */
export const overlapBatch: Batch = {
  name: "overlap",
  prepare: () => ["--replacement-overlap=876000h"],
  scenarios: overlapping,
};

const fileOf = (batch: string): URL => new URL(`../fixtures/6039a59/${batch}.json.gz`, import.meta.url);

export function writeReleased(batch: string, released: Released): void {
  writeFileSync(fileOf(batch), gzipSync(JSON.stringify(released), { level: 9 }));
}

export function readReleased(batch: string): Released {
  return JSON.parse(gunzipSync(readFileSync(fileOf(batch))).toString());
}
