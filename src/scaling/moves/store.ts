import { canonicalJson } from "../../common/digest.ts";
import { type StateFormat, type StateLocation, StateRecord } from "../../kube/state.ts";
import { emptyMoveRecord, type MoveRecord, moveRecordSchema } from "./decide/record.ts";

export const moveRecordFormat: StateFormat<MoveRecord> = {
  name: "moves",
  version: 1,
  schema: moveRecordSchema,
  maxBytes: 960 * 1024,
};

/** The record of moves, while leader. Only the leader writes it, so it is read once. */
export class MoveStore {
  /** As a sentence, when the stored record was damaged and this one began empty. */
  lost: string | undefined;
  /** As a sentence, while the stored record is a later release's. */
  foreign: string | undefined;
  record = emptyMoveRecord();
  readonly #configMap: StateRecord<MoveRecord>;
  #stored: string | undefined;

  constructor(place: StateLocation) {
    this.#configMap = new StateRecord(place, moveRecordFormat);
  }

  async load(): Promise<void> {
    if (this.#stored !== undefined) return;
    const stored = await this.#configMap.read();
    this.foreign = stored.state === "newer" ? stored.reason : undefined;
    if (stored.state === "newer") return;
    if (stored.state === "read") this.record = stored.value;
    if (stored.state === "lost") this.lost = stored.reason;
    // A cluster that makes no moves gets no ConfigMap.
    this.#stored = stored.state === "lost" ? "" : canonicalJson(this.record);
  }

  /** Takes the record only once it is stored, so that nothing is done that a successor would not know of. */
  async save(record: MoveRecord): Promise<void> {
    const text = canonicalJson(record);
    if (this.#stored === undefined || text === this.#stored) return;
    // Until the write is confirmed, nobody knows what is stored.
    this.#stored = "";
    await this.#configMap.write(record);
    this.#stored = text;
    this.record = record;
  }
}
