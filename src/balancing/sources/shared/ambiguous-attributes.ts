import { quote } from "../../../common/text.ts";
import { word } from "../../../settings/parsers.ts";
import type { Attributes, DesiredBalancer, DesiredStack } from "../../model/desired.ts";
import type { Member } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { liveBalancer, type TranslationContext } from "../context.ts";

/**
 * Upstream takes a trailing comma or quotes for part of an attribute's value. Where AWS holds such a value, and an
 * annotation still spells it so, it stays until the annotation says plainly which is meant.
 */
export function holdAmbiguousAttributes(
  desired: DesiredStack,
  members: readonly Member[],
  context: TranslationContext,
): DesiredStack {
  const holdValue = (key: string, value: string, live: string | undefined): string => {
    if (live === undefined || live === value || word(live) !== value) return value;
    for (const member of members) {
      const [annotation] = Object.entries(member.annotations).find(([, raw]) => spells(raw, key, live)) ?? [];
      if (annotation === undefined) continue;
      const evidence = `${annotation}: AWS holds ${key} as ${quote(live)}, which Ballast reads as ${quote(value)}, so it is left as it is.`;
      const remedy = "Remove the quotes or the trailing comma, or keep each by putting a backslash before it.";
      context.collector.warn(member, new ProblemError("ChangeHeld", evidence, remedy));
      return live;
    }
    return value;
  };
  const hold = <T extends { attributes: Attributes }>(
    resource: T,
    live: { attributes?: Attributes } | undefined,
  ): T => {
    const held = Object.entries(resource.attributes).map(([key, value]) => {
      const stored = live?.attributes && Object.hasOwn(live.attributes, key) ? live.attributes[key] : undefined;
      return [key, holdValue(key, value, stored)] as const;
    });
    return { ...resource, attributes: Object.fromEntries(held) };
  };
  const holdBalancer = (balancer: DesiredBalancer): DesiredBalancer => {
    const live = liveBalancer(context.live, balancer.resourceId, balancer.scheme);
    const liveListeners = new Map(live?.listeners.map((listener) => [listener.port, listener]));
    const listeners = balancer.listeners.map((listener) => hold(listener, liveListeners.get(listener.port)));
    return { ...hold(balancer, live), listeners };
  };
  const liveGroups = new Map(context.live.targetGroups.map((group) => [group.resourceId, group]));
  return {
    ...desired,
    balancers: desired.balancers.map(holdBalancer),
    targetGroups: desired.targetGroups.map((group) => hold(group, liveGroups.get(group.resourceId))),
  };
}

function spells(raw: string, key: string, value: string): boolean {
  const squeezed = (text: string): string => text.replace(/\s+/g, "");
  const pair = squeezed(`${key}=${value}`);
  return value.endsWith(",") ? squeezed(raw).endsWith(pair) : squeezed(raw).includes(pair);
}
