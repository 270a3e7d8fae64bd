import type { Binding } from "../../api/binding.ts";
import { sameValue } from "../../common/digest.ts";
import type { Cache } from "../../kube/watches.ts";
import type { BalancingSettings } from "../model/flags.ts";
import { stackKey, stackOfLabels } from "../model/stack-id.ts";
import { desiredBindings, type ExpectedBinding } from "../sources/index.ts";
import type { StackObjects } from "./objects.ts";

interface Expectation {
  readonly all: readonly ExpectedBinding[];
  /** A backend that has its binding is left out, since that one may have an older name. */
  readonly missing: readonly ExpectedBinding[];
}

/** The bindings that a namespace's objects specify, so that even its first pods can be gated. */
export function expectedBindings(
  objects: StackObjects,
  bindings: Cache<Binding>,
  settings: BalancingSettings,
): (namespace: string) => Expectation {
  const known = new Map<string, Expectation>();
  const byNamespace = bindings.index(({ namespace }) => [namespace]);
  const { bySource, services, classes, classParams, namespaceLabels } = objects.caches;
  const forget = (_now: unknown, _before: unknown, key: string): void => void known.delete(key.split("/")[0] ?? "");
  for (const cache of [...bySource.values(), services, bindings, namespaceLabels]) cache.onChange(forget);
  for (const cache of [classes, classParams]) cache.onChange(() => known.clear());

  function expected(namespace: string): Expectation {
    const existing = byNamespace.get(namespace).filter(({ isDeleting }) => !isDeleting);
    const marked = objects.inNamespace(namespace).flatMap((object) => {
      const stack = object.isDeleting ? undefined : objects.destinationOf(object);
      if (!stack) return [];
      const own = existing.filter(({ labels }) => {
        const holder = stackOfLabels(labels);
        return holder && stackKey(holder) === stackKey(stack);
      });
      // Its present bindings gate its pods, and its address moves only once the new ones serve, which may be never.
      const isMoving = object.addresses.length > 0 && objects.stacksOf(object).length > 1;
      return desiredBindings(object, objects.view, settings).map((desired) => ({
        desired,
        exists:
          isMoving ||
          own.some(
            ({ spec }) => spec.targetType === desired.targetType && sameValue(spec.serviceRef, desired.serviceRef),
          ),
      }));
    });
    return {
      all: marked.map(({ desired }) => desired),
      missing: marked.flatMap(({ desired, exists }) => (exists ? [] : [desired])),
    };
  }

  return (namespace) => {
    const answer = known.get(namespace) ?? expected(namespace);
    known.set(namespace, answer);
    return answer;
  };
}
