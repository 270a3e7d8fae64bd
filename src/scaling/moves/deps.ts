import type { ObjectRef } from "../../api/ref.ts";
import type { ControllerContext } from "../../runtime/controller.ts";
import type { ScaleDownOptions } from "../down/decide/options.ts";
import type { TargetGroupReader } from "../traffic/target-group-reader.ts";

/** What deciding on moves works with, on a leader and in the one-shot commands. */
export interface MoveDeps extends Pick<ControllerContext, "clock" | "aws" | "kube" | "namespace"> {
  readonly policy: ScaleDownOptions;
  readonly paused: boolean;
  readonly traffic: TargetGroupReader;
  readonly statusRef: ObjectRef;
}
