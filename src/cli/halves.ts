import { balancingHalf } from "../balancing/half.ts";
import type { ControllerDefinition } from "../runtime/controller.ts";
import { autoscalerController } from "../scaling/controller.ts";

export const halves: readonly ControllerDefinition[] = [balancingHalf, autoscalerController];
