import { execFileSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { findBinary } from "../../../sandbox/binaries/index.ts";
import { type Environment, GuardedProcess, runProgram } from "../../../sandbox/host/process.ts";
import { packagePath } from "../../../src/common/package-path.ts";
import { eventually } from "../../support/eventually.ts";

const root = mkdtempSync(join(tmpdir(), "ballast-"));
afterAll(() => rmSync(root, { recursive: true, force: true }));

/** A place for one run. Each process that the run starts has this path among its arguments. */
function newHome() {
  const home = mkdtempSync(join(root, "run-"));
  const [dir, temporary] = [join(home, "my dir"), join(home, "tmp")];
  mkdirSync(temporary);
  const processes = () =>
    execFileSync("ps", ["-A", "-ww", "-o", "args="], { encoding: "utf8" })
      .split("\n")
      .filter((line) => line.includes(home));
  return {
    home,
    dir,
    processes,
    start(args: string[], env: Environment = {}) {
      const lines: string[] = [];
      const child = new GuardedProcess(
        process.execPath,
        [packagePath("dist", "ballast.js"), "sandbox", "--dir", dir, ...args],
        {
          env: { ...process.env, TMPDIR: temporary, ...env },
          onLine: (line) => lines.push(line),
        },
      );
      const ended = child.exited.then(({ code }) => ({ code, output: lines.join("\n") }));
      return { child, ended, output: () => lines.join("\n") };
    },
    expectNothingLeft: () => eventually(() => expect([...processes(), ...readdirSync(temporary)]).toEqual([])),
  };
}

describe("a sandbox", () => {
  test("with no terminal, the tour runs to its end and exits", async () => {
    const run = newHome();
    const { code, output } = await run.start([]).ended;
    expect(code, output).toBe(0);
    expect(output).toMatch(/because Ingress shop\/storefront .*\n +\+ /);
    expect(output).toMatch(
      /http:\/\/k8s-shop-storefro-.*\n +HTTP:80 shop.example.com \/\* → [\d.:]+ healthy, [\d.:]+ healthy/,
    );
    expect(output).toContain("never fewer than 2 healthy targets");
    expect(output).toMatch(/\$ curl -x "\$SANDBOX_PROXY" .*\n +web-\w+-\w+\n/);
    expect(output).toMatch(/✓ 0 of \d+ requests failed/);
    const env = readFileSync(join(run.dir, "env"), "utf8");
    expect(env).toMatch(/SANDBOX_PROXY='?http:\/\/127.0.0.1:\d+.*ALB_HOSTNAME='?k8s-shop-storefro-/s);
    expect(output).toContain("in us-west-2c, after 1 launch");

    const calls = readFileSync(join(run.dir, "aws-calls.jsonl"), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const writes = calls.filter((call) => call.write && !call.error);
    expect(output.match(/^ +[+~-] /gm)).toHaveLength(writes.length);
    await run.expectNothingLeft();
  });

  test("an empty one serves kubectl through its env file, keeps its folder to itself, and ends on Ctrl-C", async () => {
    const run = newHome();
    const { child, ended, output } = run.start(["--empty", "--no-controller"]);
    await eventually(() => expect(output()).toMatch(/ballast\.js'? run --cluster-name=sandbox/));
    const script = '. "$0" && echo "$AWS_DEFAULT_REGION" && kubectl get nodes,pods,ingresses -A -o name';
    const listed = await runProgram("/bin/sh", ["-c", script, join(run.dir, "env")], { env: { HOME: run.home } });
    expect(listed).toMatch(/^us-west-2\n(node\/\S+\n?){3}$/);
    const hooks = '. "$0" && kubectl get mutatingwebhookconfigurations -o yaml';
    const registered = await runProgram("/bin/sh", ["-c", hooks, join(run.dir, "env")], { env: { HOME: run.home } });
    expect(registered).toContain("path: /mutate-v1-service");
    expect(await run.start(["--empty"]).ended).toEqual({
      code: 1,
      output: expect.stringContaining("Another sandbox is running"),
    });

    child.signal("SIGINT");
    expect((await ended).code).toBe(0);
    await run.expectNothingLeft();
  });
});

describe("a start that is cut short leaves nothing behind", () => {
  test.each([
    ["SIGTERM", 143],
    ["SIGKILL", null],
  ] as const)("%s", async (signal, code) => {
    const run = newHome();
    const { child, ended } = run.start([]);
    await eventually(() => expect(run.processes().join("\n")).toContain("--etcd-servers"));
    child.signal(signal);
    expect((await ended).code).toBe(code);
    await run.expectNothingLeft();
  });

  test("a program that fails", async () => {
    const run = newHome();
    for (const program of ["etcd", "kubectl"] as const) symlinkSync(await findBinary(program), join(run.home, program));
    writeFileSync(join(run.home, "kube-apiserver"), "#!/bin/sh\necho out of memory; exit 3\n", { mode: 0o755 });
    const { code, output } = await run.start([], { BALLAST_SANDBOX_BIN: run.home }).ended;
    expect(code).toBe(1);
    expect(output).toMatch(/kube-apiserver exited with code 3 while starting:\nout of memory$/);
    await run.expectNothingLeft();
  });
});

describe.concurrent("the command line", () => {
  test("someone's own kubeconfig is not overwritten", async () => {
    const run = newHome();
    mkdirSync(run.dir);
    writeFileSync(join(run.dir, "kubeconfig"), "mine");
    expect(await run.start([]).ended).toEqual({ code: 1, output: expect.stringContaining("no sandbox wrote it") });
    expect(readdirSync(run.dir)).toEqual(["kubeconfig"]);
    expect(readFileSync(join(run.dir, "kubeconfig"), "utf8")).toBe("mine");
  });

  test.each([
    ["--help", 0, "--no-controller"],
    ["--emty", 1, "Did you mean --empty?"],
  ])("%s starts nothing", async (flag, code, text) => {
    const run = newHome();
    expect(await run.start([flag]).ended).toEqual({ code, output: expect.stringContaining(text) });
    expect(existsSync(run.dir)).toBe(false);
  });
});
