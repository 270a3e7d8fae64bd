import { quote } from "../../../common/text.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { Tags } from "../../model/stack-id.ts";

/** AWS allows 50 on a resource, and three say who owns it. */
const mostTags = 47;

export function withDefaultTags(explicit: Tags, settings: BalancingSettings): Tags {
  const defaults = settings.flag("default-tags");
  return settings.gate("EnableDefaultTagsLowPriority") ? { ...defaults, ...explicit } : { ...explicit, ...defaults };
}

/** @param label where the tags were written */
export function permittedTags(explicit: Tags | undefined, label: string, settings: BalancingSettings): Tags {
  const tags = explicit ?? {};
  const reserved = settings.flag("external-managed-tags").find((key) => Object.hasOwn(tags, key));
  if (reserved !== undefined) {
    const evidence = `${label}: --external-managed-tags leaves ${quote(reserved)} to another system.`;
    throw new ProblemError("InvalidAnnotation", evidence, "Remove that tag.");
  }
  const count = Object.keys(withDefaultTags(tags, settings)).length;
  if (count > mostTags) {
    const evidence = `${label}: with --default-tags that makes ${count} tags, and AWS leaves room for ${mostTags}.`;
    throw new ProblemError("InvalidAnnotation", evidence, "Remove some.");
  }
  return tags;
}
