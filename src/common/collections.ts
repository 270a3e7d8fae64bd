/** Orders by UTF-16 code unit, never by locale, so that every machine agrees. */
export function compareText(a: string, b: string): number {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}

export function sortedBy<T>(items: Iterable<T>, key: (item: T) => string): T[] {
  return [...items].sort((a, b) => compareText(key(a), key(b)));
}

export function unique<T>(items: Iterable<T>): T[] {
  return [...new Set(items)];
}

export function groupBy<T, K>(items: Iterable<T>, key: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const name = key(item);
    const group = groups.get(name);
    if (group) group.push(item);
    else groups.set(name, [item]);
  }
  return groups;
}

export function chunked<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}

export function isDefined<T>(value: T | undefined | null): value is T {
  return value !== undefined && value !== null;
}

export function filterRecord<V>(
  record: Readonly<Record<string, V>>,
  keep: (key: string, value: V) => boolean,
): Record<string, V> {
  return Object.fromEntries(Object.entries(record).filter(([key, value]) => keep(key, value)));
}

/** Sets `key` as the newest entry, and forgets the oldest beyond `most`. */
export function setBounded<K, V>(entries: Map<K, V>, key: K, value: V, most: number): void {
  entries.delete(key);
  entries.set(key, value);
  for (const oldest of entries.keys()) {
    if (entries.size <= most) return;
    entries.delete(oldest);
  }
}

/** Forgets from the oldest entry on, until one is still needed. */
export function forgetExpired<T>(entries: Map<string, T>, hasExpired: (value: T) => boolean): void {
  for (const [key, value] of entries) {
    if (!hasExpired(value)) return;
    entries.delete(key);
  }
}

export function keepKeys<K>(entries: Map<K, unknown>, keys: ReadonlySet<K>): void {
  for (const key of entries.keys()) if (!keys.has(key)) entries.delete(key);
}
