// Reads each test's verdict from `go test`. The suite's own report cannot serve: it counts a parallel test as passed
// as soon as it is queued.

export interface Result {
  readonly name: string;
  readonly verdict: "passed" | "failed" | "unsupported";
  /** What it and its subtests printed. */
  readonly output: readonly string[];
}

const verdicts = { PASS: "passed", FAIL: "failed", SKIP: "unsupported" } as const;
/** With `-test.v=test2json`, this starts each line that is the runner's and not a test's. */
const marker = "\u0016";
const framing = /^(?:===|---) (?<event>\w+):? +TestConformance\/\w+\/(?<name>\w+)(?<subtest>\/)?/;

export class Transcript {
  readonly #onResult: (result: Result) => void;
  readonly #outputs = new Map<string, string[]>();
  #current: string[] = [];

  constructor(onResult: (result: Result) => void) {
    this.#onResult = onResult;
  }

  read(line: string): void {
    if (!line.startsWith(marker)) return void this.#current.push(line);
    const { event = "", name = "", subtest } = framing.exec(line.slice(1))?.groups ?? {};
    const output = this.#outputs.get(name) ?? [];
    this.#outputs.set(name, output);
    this.#current = output;
    if (name && !subtest && (event === "PASS" || event === "FAIL" || event === "SKIP")) {
      this.#onResult({ name, verdict: verdicts[event], output });
    }
  }
}
