// The suite and its echo server, built from their Go modules into the cache.
import { createHash } from "node:crypto";
import { appendFileSync } from "node:fs";
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { z } from "zod";
import { installOnce } from "../../sandbox/binaries/install.ts";
import { GuardedProcess, runProgram } from "../../sandbox/host/process.ts";
import { packagePath } from "../../src/common/package-path.ts";
import { type Result, Transcript } from "./transcript.ts";

const testSchema = z.object({ name: z.string(), features: z.array(z.string()), parts: z.array(z.string()) });

/** `parts` are those of the profiles in which it counts, such as `HTTP core`. */
export type Test = z.infer<typeof testSchema>;

export interface Suite {
  readonly program: string;
  readonly echo: string;
  /** The folder with the CRDs of the standard channel. */
  readonly crds: string;
  readonly tests: readonly Test[];
}

export interface Run {
  readonly kubeconfig: string;
  readonly nameServer: string;
  readonly className: string;
  /** Otherwise the suite reads them from the class's status. */
  readonly features: readonly string[] | undefined;
  readonly scored: readonly string[];
  readonly skipped: readonly string[];
  /** Cuts the suite's own timeouts. */
  readonly waitMs: { readonly scored: number; readonly skipped: number };
  readonly logFile: string;
  readonly onResult: (result: Result) => void;
}

const wrapper = packagePath("test", "conformance", "suite");

async function build(prefix: string): Promise<void> {
  const go = (...args: string[]): Promise<string> => runProgram("go", ["-C", wrapper, ...args], { env: process.env });
  await go("test", "-c", "-o", join(prefix, "bin", "suite"), ".");
  await go("build", "-o", join(prefix, "bin", "echo"), "sigs.k8s.io/gateway-api/conformance/echo-basic");
  const crds = join(await go("list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api"), "config", "crd", "standard");
  await mkdir(join(prefix, "crds"));
  // Not a copy, which would keep the module cache's read-only mode.
  for (const file of await readdir(crds)) await writeFile(join(prefix, "crds", file), await readFile(join(crds, file)));
}

/** Only the first call after a change to the wrapper needs Go and its module proxy. */
export async function findSuite(): Promise<Suite> {
  const hash = createHash("sha256");
  for (const file of (await readdir(wrapper)).sort()) hash.update(await readFile(join(wrapper, file)));
  const bundle = {
    name: `conformance-${hash.digest("hex").slice(0, 12)}`,
    programs: ["suite", "echo"],
    installers: [{ name: "its Go modules", install: build }],
    remedy: "Put Go 1.26 or later on PATH, and run this again.",
  };
  const program = await installOnce("suite", bundle, { env: process.env, onProgress: console.error });
  const lines = (await runProgram(program, ["-test.run=TestCatalogue"], { env: {} })).split("\n");
  return {
    program,
    echo: join(dirname(program), "echo"),
    crds: join(dirname(program), "..", "crds"),
    tests: lines.filter((line) => line.startsWith("{")).map((line) => testSchema.parse(JSON.parse(line))),
  };
}

/** Gives the last that the suite printed, which says why if it ended early. */
export async function runSuite({ program }: Suite, run: Run): Promise<string> {
  const args = [
    "-test.run=TestConformance",
    "-test.v=test2json",
    "-test.parallel=8",
    "-cleanup-base-resources=false",
    `-gateway-class=${run.className}`,
    ...(run.features ? [`-supported-features=${run.features}`] : []),
    `-name-server=${run.nameServer}`,
    `-scored=${run.scored}`,
    `-scored-wait=${run.waitMs.scored}ms`,
    `-skipped=${run.skipped}`,
    `-skipped-wait=${run.waitMs.skipped}ms`,
  ];
  const transcript = new Transcript(run.onResult);
  const child = new GuardedProcess(program, args, {
    env: { KUBECONFIG: run.kubeconfig },
    onLine(line) {
      appendFileSync(run.logFile, `${line}\n`);
      transcript.read(line);
    },
  });
  await child.exited;
  return child.lastOutput;
}
