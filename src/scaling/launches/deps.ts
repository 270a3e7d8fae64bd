import type { ObjectRef } from "../../api/ref.ts";
import type { Clock } from "../../common/clock.ts";
import type { Groups, GroupWriter, Reason } from "../groups/index.ts";
import type { LedgerStore } from "./store.ts";

/** What scale-up writes with, during one term. */
export interface Hands {
  readonly clock: Clock;
  readonly groups: Pick<Groups, "inventory" | "read">;
  readonly writer: GroupWriter;
  readonly store: LedgerStore;
  readonly statusRef: ObjectRef;
}

export const because = (detail: string, subject: ObjectRef): Reason => ({ cause: { kind: "demand", detail }, subject });
