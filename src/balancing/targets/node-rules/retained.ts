import { z } from "zod";
import type { Binding } from "../../../api/binding.ts";
import { keyOf } from "../../../api/ref.ts";
import { type Clock, minutes } from "../../../common/clock.ts";
import type { Cache } from "../../../kube/cache.ts";
import { type StateFormat, type StateLocation, StateStore } from "../../../kube/state.ts";
import { sourcesOf } from "../decide/required-rules.ts";

const schema = z.object({ sources: z.array(z.string()), until: z.number() });
type Retention = z.infer<typeof schema>;

const format: StateFormat<Retention> = { name: "retained-rules", version: 1, schema };

/** Bounded, because no rule from a retained source can be narrowed, nor its security group deleted. */
const retentionMs = minutes(24 * 60);

/** The rule sources of bindings that were deleted with their CRD. Their rules stay until the bindings are back. */
export class RetainedSources {
  readonly #store: StateStore<Retention>;
  readonly #clock: Clock;
  /** By the binding's `namespace/name`. */
  readonly #records = new Map<string, Retention>();
  #isRead = false;

  constructor(location: StateLocation, clock: Clock) {
    this.#store = new StateStore(location, format);
    this.#clock = clock;
  }

  /** Until the records are read, any source may be among them. */
  get sources(): readonly string[] | "all" {
    return this.#isRead ? [...this.#records.values()].flatMap(({ sources }) => sources) : "all";
  }

  async add(binding: Binding): Promise<void> {
    const record = { sources: sourcesOf(binding), until: this.#clock.now() + retentionMs };
    if (record.sources.length === 0) return;
    this.#records.set(keyOf(binding), record);
    await this.#store.write(keyOf(binding), record);
  }

  /** Reads the records once, and drops those that have expired or whose binding exists again. */
  async refresh(bindings: Cache<Binding>): Promise<void> {
    for (const [key, stored] of this.#isRead ? [] : await this.#store.list()) {
      if (stored.state === "read") this.#records.set(key, stored.value);
    }
    this.#isRead = true;
    for (const [key, { until }] of this.#records) {
      const isBack = bindings.get(key)?.isDeleting === false;
      if (until > this.#clock.now() && !isBack) continue;
      await this.#store.delete(key);
      this.#records.delete(key);
    }
  }
}
