/** Counts what went wrong in a run, and keeps the first example of each kind. */
export class Doubts {
  readonly #kinds = new Map<string, { count: number; readonly example: string }>();

  add(kind: string, example: string): void {
    const known = this.#kinds.get(kind) ?? { count: 0, example: example.trim().slice(0, 400) };
    known.count += 1;
    this.#kinds.set(kind, known);
  }

  list(): string[] {
    return [...this.#kinds].map(([kind, { count, example }]) => `${kind} (${count}): ${example}`);
  }
}
