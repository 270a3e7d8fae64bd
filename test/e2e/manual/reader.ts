// Follows a page as a reader would. docs/contribute/testing.md says how to write an example.
import { symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { findBinary } from "../../../sandbox/binaries/index.ts";
import { runProgram } from "../../../sandbox/host/process.ts";
import { packagePath } from "../../../src/common/package-path.ts";
import { curl } from "../../support/curl.ts";
import { eventually } from "../../support/eventually.ts";
import { codeBlocksOf } from "../../support/markdown.ts";
import { missingLines, stepsOf } from "../../support/transcript.ts";

/** These cannot be repeated. Any other command is, until it prints what the page shows. */
const writes = /^kubectl (-n \S+ )?(apply|annotate(?! --local)|create|delete|label|run|scale|set) /;

export class Reader {
  readonly #folder: string;
  readonly #env: Record<string, string>;
  readonly #aws: (words: string[]) => Promise<unknown>;

  /** @param aws stands in for the AWS CLI, which the tests do not need. */
  constructor(folder: string, env: Record<string, string>, aws: (words: string[]) => Promise<unknown>) {
    [this.#folder, this.#aws] = [folder, aws];
    this.#env = { ...env, HOME: folder, NODE: process.execPath, BUNDLE: packagePath("dist", "ballast.js") };
    symlinkSync(packagePath("examples"), join(folder, "examples"));
  }

  async follow(page: string): Promise<void> {
    for (const { language, code } of codeBlocksOf(page)) {
      const file = language === "yaml" && /^# (\S+\.yaml)\n/.exec(code)?.[1];
      if (file) writeFileSync(join(this.#folder, file), code);
      if (language === "console") for (const { command, shown } of stepsOf(code)) await this.#step(command, shown);
    }
  }

  async run(command: string): Promise<string> {
    const PATH = `${dirname(await findBinary("kubectl"))}:${process.env.PATH}`;
    // Some commands exit 2 for what they find, so it is their output that counts.
    const script = `cd "$HOME"; exec 2>&1; ballast() { "$NODE" "$BUNDLE" "$@"; }\n${command}\ntrue`;
    return runProgram("sh", ["-c", script], { env: { ...this.#env, PATH } });
  }

  /** As the shell passes them to the program. */
  async #argumentsOf(command: string): Promise<string[]> {
    return (await this.run(command.replace(/^\w+/, "printf '%s\\n'"))).split("\n");
  }

  async #step(command: string, shown: string[]): Promise<void> {
    const variable = /^(\w+)=\$\(/.exec(command)?.[1];
    if (variable) {
      this.#env[variable] = await eventually(
        async () => (await this.run(`${command}; echo "$${variable}"`)) || expect.fail(`${command} gives nothing.`),
      );
    } else if (command.startsWith("aws ")) {
      await this.#aws(await this.#argumentsOf(command));
    } else {
      const check = async () => {
        const printed = await (command.startsWith("curl ") ? this.#argumentsOf(command).then(curl) : this.run(command));
        const transcript = `$ ${command}\n${printed}\n`;
        if (shown.length === 0) expect(printed, transcript).toBe("");
        expect(missingLines(shown, printed), `${transcript}The page shows lines that this lacks`).toEqual([]);
      };
      await (writes.test(command) ? check() : eventually(check));
    }
  }
}
