import type { ObjectRef } from "../../api/ref.ts";
import type { ControllerContext, LeaderContext } from "../../runtime/controller.ts";
import type { ChangeReason, Groups, GroupWriter } from "../groups/index.ts";
import type { LaunchStore } from "./store.ts";

/** What changing a group's size works with, while leader. */
export interface LaunchDeps extends Pick<ControllerContext, "clock">, Pick<LeaderContext, "reporter"> {
  readonly groups: Pick<Groups, "listing" | "read">;
  readonly writer: GroupWriter;
  readonly store: LaunchStore;
  readonly statusRef: ObjectRef;
}

export const because = (detail: string, subject: ObjectRef): ChangeReason => ({
  cause: { kind: "demand", detail },
  subject,
});
