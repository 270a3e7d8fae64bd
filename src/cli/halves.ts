import { loadBalancerController } from "../balancing/controller.ts";
import type { ControllerDefinition } from "../runtime/controller.ts";
import { autoscalerController } from "../scaling/controller.ts";

export const halves: readonly ControllerDefinition[] = [loadBalancerController, autoscalerController];
