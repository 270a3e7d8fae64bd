import type { ObjectRef } from "../../api/ref.ts";
import type { Clock } from "../../common/clock.ts";
import type { ChangeReason, Groups, GroupWriter } from "../groups/index.ts";
import type { LaunchStore } from "./store.ts";

/** What scale-up writes with, during one term. */
export interface LaunchDeps {
  readonly clock: Clock;
  readonly groups: Pick<Groups, "listing" | "read">;
  readonly writer: GroupWriter;
  readonly store: LaunchStore;
  readonly statusRef: ObjectRef;
}

export const because = (detail: string, subject: ObjectRef): ChangeReason => ({
  cause: { kind: "demand", detail },
  subject,
});
