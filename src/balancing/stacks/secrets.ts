import { keyOf } from "../../api/ref.ts";
import { secrets } from "../../api/resources.ts";
import type { Labels, Secret } from "../../api/wire.ts";
import { type Command, command } from "../../common/command.ts";
import type { Cache, Watches } from "../../kube/watches.ts";
import { factUnreadable } from "../model/facts.ts";
import type { ProblemError } from "../model/problem-error.ts";
import { suspend } from "../model/suspend.ts";

interface KeptSecret {
  readonly labels: Labels;
  readonly data: Labels;
}

function trim({ metadata, data = {} }: Secret): KeptSecret {
  const decoded = Object.entries(data).map(([key, value]) => [key, Buffer.from(value, "base64").toString()]);
  return { labels: metadata.labels ?? {}, data: Object.fromEntries(decoded) };
}

/** Only the API server's refusal tells under which name this process acts. */
function secretForbidden(namespace: string, name: string, refusal = ""): ProblemError {
  const [, user, home, account] = /User "(system:serviceaccount:([^:"]+):([^:"]+)|[^"]+)"/.exec(refusal) ?? [];
  const evidence = `Secret ${keyOf({ namespace, name })} cannot be read: RBAC does not let ${user ?? "Ballast"} list and watch it.`;
  const value = grantSecretInChart(namespace, [name]);
  if (!account) return factUnreadable(evidence, value);
  const role = `${account}-secret-${name}`;
  const create = (...words: readonly string[]): Command => command("kubectl", "-n", namespace, "create", ...words);
  return factUnreadable(evidence, [
    `${value} Or grant it now: `,
    create("role", role, "--verb=get,list,watch", "--resource=secrets", `--resource-name=${name}`),
    create("rolebinding", role, `--role=${role}`, `--serviceaccount=${home}:${account}`),
  ]);
}

export function grantSecretInChart(namespace: string, names: readonly string[]): string {
  return `Add ${JSON.stringify({ namespace, names })} to the chart value rbac.secrets.`;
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
    // Also once it has been read, since a new value would go unnoticed.
    if (cache.state === "forbidden") throw secretForbidden(namespace, name, cache.problem);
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
    entry.cache.onState((state) => (state === "live" || state === "forbidden") && tell());
    this.#watched.set(keyOf({ namespace, name }), entry);
    return entry;
  }
}
