import { keyOf } from "../../api/ref.ts";
import { secrets } from "../../api/resources.ts";
import type { Labels, Secret } from "../../api/wire.ts";
import type { Cache, Watches } from "../../kube/watches.ts";
import { factUnreadable } from "../model/facts.ts";
import { suspend } from "../model/suspend.ts";

interface KeptSecret {
  readonly labels: Labels;
  readonly data: Labels;
}

function trim({ metadata, data = {} }: Secret): KeptSecret {
  const decoded = Object.entries(data).map(([key, value]) => [key, Buffer.from(value, "base64").toString()]);
  return { labels: metadata.labels ?? {}, data: Object.fromEntries(decoded) };
}

/** Watches each Secret that a stack names, by itself, and for only as long as one does. */
export class NamedSecrets {
  readonly #watches: Watches;
  readonly #requiredLabels: Labels;
  readonly #onChange: (stack: string) => void;
  readonly #watched = new Map<string, { readonly cache: Cache<KeptSecret>; readonly stacks: Set<string> }>();

  constructor(watches: Watches, requiredLabels: Labels, onChange: (stack: string) => void) {
    this.#watches = watches;
    this.#requiredLabels = requiredLabels;
    this.#onChange = onChange;
  }

  /** Behaves as `Facts.secret`. */
  read(stack: string, namespace: string, name: string): Labels | undefined {
    const key = keyOf({ namespace, name });
    const { cache, stacks } = this.#watched.get(key) ?? this.#watch(namespace, name);
    stacks.add(stack);
    if (cache.state === "listing") suspend(() => cache.settled());
    if (!cache.synced) throw factUnreadable(`Secret ${key} cannot be read.`, cache.problem ?? "Ballast keeps trying.");
    const secret = cache.get(key);
    const missing = Object.entries(this.#requiredLabels).find(([label, value]) => secret?.labels[label] !== value);
    if (secret && missing) {
      throw factUnreadable(
        `Secret ${key} lacks the label that --required-secrets-label requires.`,
        `Label it ${missing.join("=")}.`,
      );
    }
    return secret?.data;
  }

  /** Ends the stack's interest in every Secret but those named. */
  keepOnly(stack: string, keys: ReadonlySet<string>): void {
    for (const [key, { cache, stacks }] of this.#watched) {
      if (keys.has(key) || !stacks.delete(stack) || stacks.size > 0) continue;
      this.#watched.delete(key);
      cache.stop();
    }
  }

  stop(): void {
    for (const { cache } of this.#watched.values()) cache.stop();
    this.#watched.clear();
  }

  #watch(namespace: string, name: string): { cache: Cache<KeptSecret>; stacks: Set<string> } {
    const entry = { cache: this.#watches.object(secrets, { namespace, name }, trim), stacks: new Set<string>() };
    const tell = (): void => entry.stacks.forEach(this.#onChange);
    entry.cache.onChange(tell);
    entry.cache.onState((state) => state === "live" && tell());
    this.#watched.set(keyOf({ namespace, name }), entry);
    return entry;
  }
}
