import { readFileSync, writeFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import { pathOf } from "../../sandbox/cluster/storage.ts";
import { sameValue } from "../../src/common/digest.ts";
import type { Item } from "./scenario-builder.ts";
import type { State } from "./state.ts";

/** One batch, before and after upstream. It is complete in itself: using it takes no scenario's code. */
export interface Recording {
  readonly scenarios: readonly string[];
  readonly flags: readonly string[];
  readonly start: State;
  readonly edits: readonly Item[];
  readonly upstream: State;
}

const version = 1;
const fileOf = (batch: string): URL => new URL(`../fixtures/takeover/${batch}.json.gz`, import.meta.url);

/** Of upstream's cluster, only the objects that it made or changed are stored. No scenario deletes one. */
export function writeFixture(batch: string, { start, upstream, ...rest }: Recording): void {
  const before = new Map(start.objects.map((object) => [pathOf(object), object]));
  const changed = upstream.objects.filter((object) => !sameValue(object, before.get(pathOf(object))));
  const content = {
    version,
    ...rest,
    start: { aws: JSON.parse(start.aws), objects: start.objects },
    upstream: { aws: JSON.parse(upstream.aws), changed },
  };
  writeFileSync(fileOf(batch), gzipSync(JSON.stringify(content), { level: 9 }));
}

export function readFixture(batch: string): Recording {
  const { version: stored, start, upstream, ...rest } = JSON.parse(gunzipSync(readFileSync(fileOf(batch))).toString());
  if (stored !== version)
    throw new Error(`Fixture ${batch} has version ${stored}: record it again with --write-fixtures.`);
  const objects = new Map([...start.objects, ...upstream.changed].map((object) => [pathOf(object), object]));
  return {
    ...rest,
    start: { aws: JSON.stringify(start.aws), objects: start.objects },
    upstream: { aws: JSON.stringify(upstream.aws), objects: [...objects.values()] },
  };
}
