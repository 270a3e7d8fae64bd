import { loadBalancerController } from "../balancing/controller.ts";
import type { ControllerDefinition } from "../runtime/controller.ts";
import { autoscalerController } from "../scaling/controller.ts";

export const controllers: readonly ControllerDefinition[] = [loadBalancerController, autoscalerController];
