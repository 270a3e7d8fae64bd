import type { GatewayObject } from "../../../model/gateway-objects.ts";
import { stacksInFinalizers } from "../../../model/stack-id.ts";
import type { TranslationContext } from "../../context.ts";
import { nameAfterObject } from "../../shared/names.ts";

/** While a Gateway changes its type of load balancer, what it had keeps the usual names and goes on serving. */
export function nameAfterGateway(
  gateway: GatewayObject,
  inputs: readonly string[],
  { stack, settings }: TranslationContext,
): string {
  const changesType = stacksInFinalizers(gateway).some(({ source }) => source !== stack.source);
  return nameAfterObject(gateway, [settings.cluster, ...inputs, changesType ? stack.source : ""]);
}
