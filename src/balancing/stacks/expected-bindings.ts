import type { Binding } from "../../api/binding.ts";
import { keyOf } from "../../api/ref.ts";
import { groupBy, unique } from "../../common/collections.ts";
import { sameValue } from "../../common/digest.ts";
import type { Cache } from "../../kube/watches.ts";
import type { BalancingSettings } from "../model/flags.ts";
import type { Member } from "../model/objects.ts";
import { stackKey, stackOfLabels } from "../model/stack-id.ts";
import { desiredBindings, type ExpectedBinding, type SwitchableBinding, switchableTo } from "../sources/index.ts";
import type { StackObjects } from "./objects.ts";
import type { Reader } from "./views.ts";

interface Expectation {
  readonly all: readonly ExpectedBinding[];
  /** A backend that has its binding is left out, since that one may have an older name. */
  readonly missing: readonly ExpectedBinding[];
  /** Those of routes that may use its Services, wherever their present backends are. */
  readonly switchable: readonly SwitchableBinding[];
}

/** The bindings that objects specify in a namespace, so that even its first pods can be gated. */
export function expectedBindings(
  objects: StackObjects,
  bindings: Cache<Binding>,
  settings: BalancingSettings,
): (namespace: string) => Expectation {
  const known = new Map<string, Expectation>();
  const previews = new Map<string, { readonly reader: Reader; readonly desired: readonly ExpectedBinding[] }>();
  const byNamespace = bindings.index(({ namespace }) => [namespace]);
  const { bySource, classes, classParams, namespaceLabels, gateway } = objects.caches;
  const forget = (_now: unknown, _before: unknown, key: string): void => void known.delete(key.split("/")[0] ?? "");
  for (const cache of [...bySource.values(), bindings, namespaceLabels]) cache.onChange(forget);
  for (const cache of [classes, classParams, gateway.classes, gateway.grants]) cache.onChange(() => known.clear());

  function forgetPreview(key: string): void {
    objects.views.forget(previews.get(key)?.reader);
    previews.delete(key);
    known.clear();
  }
  gateway.gateways.onChange((_now, _before, key) => forgetPreview(key));

  /** A Gateway's routes may lead to any namespace, so its preview is kept until something that it read changes. */
  function ofGateway(object: Member): readonly ExpectedBinding[] {
    const key = keyOf(object);
    const reader = (): void => forgetPreview(key);
    const preview = previews.get(key) ?? {
      reader,
      desired: desiredBindings(object, objects.views.of(reader), settings),
    };
    previews.set(key, preview);
    return preview.desired;
  }

  function expected(namespace: string): Expectation {
    const existing = groupBy(
      byNamespace.get(namespace).filter(({ isDeleting }) => !isDeleting),
      ({ labels }) => {
        const holder = stackOfLabels(labels);
        return holder && stackKey(holder);
      },
    );
    const gateways = new Set<Member>(gateway.gateways.values());
    const marked = unique([...objects.inNamespace(namespace), ...gateways]).flatMap((object) => {
      const stack = object.isDeleting ? undefined : objects.destinationOf(object);
      if (!stack) return [];
      const own = existing.get(stackKey(stack)) ?? [];
      // Its present bindings gate its pods, and its address moves only once the new ones serve, which may be never.
      const isMoving = object.addresses.length > 0 && objects.stacksOf(object).length > 1;
      const all = gateways.has(object) ? ofGateway(object) : desiredBindings(object, objects.view, settings);
      return all
        .filter((desired) => desired.namespace === namespace)
        .map((desired) => ({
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
      switchable: switchableTo(namespace, [...gateways].flatMap(ofGateway), objects.view),
    };
  }

  return (namespace) => {
    const answer = known.get(namespace) ?? expected(namespace);
    known.set(namespace, answer);
    return answer;
  };
}
