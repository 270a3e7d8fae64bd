import { canonicalJson } from "../../common/digest.ts";
import { type StateFormat, type StateLocation, StateRecord } from "../../kube/state.ts";
import {
  draftOf,
  emptyLaunchRecord,
  type LaunchRecord,
  launchRecordSchema,
  type RecordDraft,
} from "./decide/record.ts";

export const launchRecordFormat: StateFormat<LaunchRecord> = {
  name: "launches",
  version: 1,
  schema: launchRecordSchema,
  maxBytes: 960 * 1024,
};

/** The launch record, while leader. Only the leader writes it, so it is read once. */
export class LaunchStore {
  /** As a sentence, when the stored record was damaged and this one began empty. */
  lost: string | undefined;
  /** As a sentence, while the stored record is a later release's. */
  foreign: string | undefined;
  /** The stored record was read, and so tells what the earlier leader did. */
  isInherited = false;
  readonly #configMap: StateRecord<LaunchRecord>;
  #record = emptyLaunchRecord();
  #stored: string | undefined;

  constructor(place: StateLocation) {
    this.#configMap = new StateRecord(place, launchRecordFormat);
  }

  get record(): LaunchRecord {
    return this.#record;
  }

  /** Replaces the record with an edited copy, so that a plan which holds the old one sees no change. */
  edit(change: (draft: RecordDraft) => void): void {
    const draft = draftOf(this.#record);
    change(draft);
    this.#record = draft;
  }

  /** Takes the record that a plan made from `basis`. Drains run beside the planner, and may have added terminations. */
  adopt(planned: LaunchRecord, basis: LaunchRecord): void {
    this.#record = this.#record === basis ? planned : { ...planned, terminations: this.#record.terminations };
  }

  async load(): Promise<void> {
    if (this.#stored !== undefined) return;
    const stored = await this.#configMap.read();
    this.foreign = stored.state === "newer" ? stored.reason : undefined;
    if (stored.state === "newer") return;
    if (stored.state === "read") this.#record = stored.value;
    if (stored.state === "lost") this.lost = stored.reason;
    this.isInherited = stored.state === "read";
    // Even an empty record is stored, as it tells the next leader that no write is in flight.
    this.#stored = this.isInherited ? canonicalJson(this.#record) : "";
  }

  async save(): Promise<void> {
    const text = canonicalJson(this.#record);
    // One that is unread, or a later release's, is not replaced.
    if (this.#stored === undefined || text === this.#stored) return;
    // Until the write is confirmed, nobody knows what is stored.
    this.#stored = "";
    await this.#configMap.write(this.#record);
    this.#stored = text;
  }
}
