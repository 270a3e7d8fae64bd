// Lets pure code ask for something that must be fetched: the question throws, the answer is fetched, and the code runs
// again.

class Unread extends Error {
  readonly fetch: () => Promise<unknown>;

  constructor(fetch: () => Promise<unknown>) {
    super("This has not been read yet.");
    this.fetch = fetch;
  }
}

/** Interrupts the deciding code that `runSuspendable` runs, until `fetch` is done. */
export function suspend(fetch: () => Promise<unknown>): never {
  throw new Unread(fetch);
}

export async function runSuspendable<T>(decide: () => T): Promise<T> {
  for (;;) {
    try {
      return decide();
    } catch (error) {
      if (!(error instanceof Unread)) throw error;
      await error.fetch();
    }
  }
}
