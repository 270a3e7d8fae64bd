// Routes and ListenerSets that name a parent which does not exist. No controller writes a status for those.

import { gateways } from "../../../api/gateway.ts";
import { describeRef, keyOf, type ObjectRef, refOf } from "../../../api/ref.ts";
import type { Problem } from "../../../changes/problem.ts";
import { nearestWord } from "../../../common/text.ts";
import { type Child, type ParentRef, parentsOf } from "../../sources/gateway/relatives.ts";

interface Parents {
  /** Every Gateway and ListenerSet that can be seen. */
  readonly all: readonly ParentRef[];
  /** Those of them that Ballast serves. */
  readonly served: readonly ParentRef[];
  /** Whether it would be among `all`, if it existed. */
  isVisible(parent: ParentRef): boolean;
}

/** Undefined when the parent may have been meant to be another controller's. */
function remedyFor(missing: ParentRef, field: string, { all, served }: Parents): string | undefined {
  const alike = served.filter(({ kind }) => kind === missing.kind);
  const namesake = alike.find(({ name }) => name === missing.name);
  if (namesake) return `For ${describeRef(namesake)}, set namespace: ${namesake.namespace} in ${field}.`;
  const ofOtherKind = served.find((one) => keyOf(one) === keyOf(missing));
  if (ofOtherKind) return `For ${describeRef(ofOtherKind)}, set kind: ${ofOtherKind.kind} in ${field}.`;
  const neighbours = alike.flatMap(({ namespace, name }) => (namespace === missing.namespace ? name : []));
  const nearest = nearestWord(missing.name, neighbours);
  if (nearest) return `Create it, or set name: ${nearest} in ${field}.`;
  const isGateway = ({ kind }: ObjectRef): boolean => kind === gateways.kind;
  const hasRivals = all.filter(isGateway).length > served.filter(isGateway).length;
  return served.length > 0 && !hasRivals ? `Create it, or correct ${field}.` : undefined;
}

export function missingParents(children: readonly Child[], parents: Parents): Problem[] {
  const existing = new Set(parents.all.map(describeRef));
  return children.flatMap((child) =>
    parentsOf(child).flatMap((parent): Problem[] => {
      if (existing.has(describeRef(parent)) || !parents.isVisible(parent)) return [];
      const remedy = remedyFor(parent, child.spec.parentRef ? "parentRef" : "parentRefs", parents);
      const evidence = `Its parent ${describeRef(parent)} does not exist.`;
      return remedy ? [{ code: "NotAttached", subject: refOf(child), evidence, remedy }] : [];
    }),
  );
}
