import { z } from "zod";
import { digestOf } from "../../common/digest.ts";
import { messageOf } from "../../common/errors.ts";
import { type StateFormat, StateRecord } from "../../kube/state.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import { driftIntervalMs } from "../model/flags.ts";
import { stateLocationOf, type TargetsDeps } from "./deps.ts";

const schema = z.object({
  leftAt: z.number(),
  /** A digest of each group's key, and one of what its targets matched. The one that was read longest ago is first. */
  groups: z.array(z.tuple([z.string(), z.string()])),
});
const format: StateFormat<z.infer<typeof schema>> = { name: "target-handover", version: 1, schema };

/**
 * The target groups that a leader left in order when it stopped, so that the next need not read them all at once. The
 * record is deleted as it is read, since it holds only until the first write. So after a crash there is none.
 */
export class Handover {
  readonly #deps: TargetsDeps;
  readonly #leader: LeaderContext;
  readonly #record: StateRecord<z.infer<typeof schema>>;
  #received = new Map<string, { readonly digest: string; readonly place: number }>();

  constructor(deps: TargetsDeps, leader: LeaderContext) {
    this.#deps = deps;
    this.#leader = leader;
    this.#record = new StateRecord(stateLocationOf(deps, leader.kube), format);
  }

  receive(): Promise<void> {
    return this.#attempt(async () => {
      const stored = await this.#record.read();
      if (stored.state !== "read") return;
      await this.#record.delete();
      const { leftAt, groups } = stored.value;
      const { clock, settings } = this.#deps;
      // Only the drift check finds what has changed in AWS meanwhile, and it must not be overdue.
      if (this.#leader.followsAnother || Math.abs(clock.now() - leftAt) >= driftIntervalMs(settings)) return;
      this.#received = new Map(groups.map(([key, digest], place) => [key, { digest, place }]));
    });
  }

  digestOf(key: string): string | undefined {
    return this.#received.get(digestOf(key))?.digest;
  }

  /** For the drift check, which goes on where the last leader's stopped. The other groups have just been read. */
  placeOf(key: string): number {
    return this.#received.get(digestOf(key))?.place ?? this.#received.size;
  }

  async leave(groups: readonly (readonly [key: string, digest: string])[]): Promise<void> {
    if (groups.length === 0) return;
    const digests = groups.map(([key, digest]): [string, string] => [digestOf(key), digest]);
    await this.#attempt(() => this.#record.write({ leftAt: this.#deps.clock.now(), groups: digests }));
  }

  /** A dry run is to show all that differs, and must leave the record to the leader. */
  async #attempt(work: () => Promise<void>): Promise<void> {
    if (this.#leader.dryRun) return;
    await work().catch((error: unknown) =>
      this.#deps.log.debug({ error: messageOf(error) }, "no handover of target groups, so all are read after a start"),
    );
  }
}
