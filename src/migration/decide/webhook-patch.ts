import { disablingCondition, type ServedWebhooks, type Values } from "./facts.ts";

/** A strategic merge patch. */
export function webhookPatch({ webhooks }: ServedWebhooks, isEnabled: boolean): Values {
  const condition = isEnabled ? { name: disablingCondition.name, $patch: "delete" } : disablingCondition;
  return { webhooks: webhooks.map(({ name }) => ({ name, matchConditions: [condition] })) };
}
