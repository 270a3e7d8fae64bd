import { balancingHalf } from "../balancing/half.ts";
import type { HalfDefinition } from "../runtime/half.ts";
import { autoscalerController } from "../scaling/controller.ts";

export const halves: readonly HalfDefinition[] = [balancingHalf, autoscalerController];
