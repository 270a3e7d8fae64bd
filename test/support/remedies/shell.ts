// A user's shell: it has the cluster's kubeconfig, in the namespace `default`, and no default AWS region.
import { dirname } from "node:path";
import { expect } from "vitest";
import { findBinary } from "../../../sandbox/binaries/index.ts";
import { runProgram } from "../../../sandbox/host/process.ts";
import type { Sandbox } from "../../../sandbox/index.ts";
import { packagePath } from "../../../src/common/package-path.ts";
import { awsCli } from "./aws-cli.ts";

/** An in-memory rig has only `aws`, and so can run only that program's commands. */
export type Place = Pick<Sandbox, "aws"> & Partial<Pick<Sandbox, "env" | "cluster">>;

/** Each from its program's name to the end of its line, which is what a person selects. */
export function commandsIn(text: string): string[] {
  return [...text.matchAll(/(?:^ *|: )((?:AWS_PROFILE=\S+ )?(?:printf|kubectl|helm|aws|ballast) .*)$/gm)].map(
    ([, line]) => line,
  );
}

/** Runs one line, and gives what it prints, or AWS's answer. Any failure rejects. */
export async function paste({ aws, env, cluster }: Place, line: string, more: Record<string, string> = {}) {
  if (line.startsWith("aws ")) {
    const words = await runProgram("/bin/sh", ["-ec", `aws() { printf '%s\\0' "$@"; }\n${line}`], { env: {} });
    return awsCli(aws, words.split("\0").slice(0, -1));
  }
  if (!cluster) expect.fail(`${line} needs a cluster.`);
  const programs = await Promise.all(
    ["kubectl", ...(/\bhelm /.test(line) ? ["helm"] : [])].map((name) => findBinary(name)),
  );
  const PATH = [...programs.map((path) => dirname(path)), process.env.PATH].join(":");
  const own = { NODE: process.execPath, BUNDLE: packagePath("dist", "ballast.js"), AWS_ACCESS_KEY_ID: "reader" };
  // Ballast exits 2 for what it finds.
  const script = `ballast() { "$NODE" "$BUNDLE" "$@" || [ $? = 2 ]; }\n${line}`;
  return runProgram("/bin/sh", ["-ec", script], { env: { ...env, ...own, PATH, HOME: cluster.dir, ...more } });
}

/** A `follow` that pastes every printed command, in order. */
export function pasteAll(place: Place) {
  return async ({ text, commands }: { text: string; commands: readonly string[] }) => {
    expect(commands, `The commands in: ${text}`).not.toEqual([]);
    for (const line of commands) await paste(place, line);
  };
}
