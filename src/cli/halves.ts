import { balancingHalf } from "../balancing/half.ts";
import type { ControllerDefinition } from "../runtime/half.ts";
import { autoscalerController } from "../scaling/controller.ts";

export const halves: readonly ControllerDefinition[] = [balancingHalf, autoscalerController];
