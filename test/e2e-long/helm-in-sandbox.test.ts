// `ballast sandbox --bare`, as the manual has a new user try it. The tests run in order.
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { GuardedProcess, runProgram } from "../../sandbox/host/process.ts";
import { packagePath } from "../../src/common/package-path.ts";
import { commandsOf } from "../e2e/chart/support.ts";
import { eventually } from "../support/eventually.ts";

const dir = mkdtempSync(join(tmpdir(), "ballast-test-"));
const bundle = packagePath("dist", "ballast.js");
let screen = "";
let sandbox: GuardedProcess;

function sh(script: string) {
  const start = `set -e; exec 2>&1; cd '${packagePath()}'; . '${dir}/env'; ballast() { '${process.execPath}' '${bundle}' "$@"; }`;
  return runProgram("sh", ["-c", `${start}\n${script}`], { env: { PATH: process.env.PATH, HOME: dir } });
}

beforeAll(async () => {
  const onLine = (line: string) => (screen += `${line}\n`);
  sandbox = new GuardedProcess(process.execPath, [bundle, "sandbox", "--bare", "--dir", dir], {
    env: process.env,
    onLine,
  });
  await eventually(() => expect(existsSync(join(dir, "env")), screen).toBe(true));
});
afterAll(async () => {
  await sandbox.kill();
  rmSync(dir, { recursive: true });
});

test("the manual's install serves an Ingress, with readiness gates, and doctor finds no fault", async () => {
  const rehearsal = commandsOf("get-started/sandbox.md").get("Install the chart yourself");
  expect(rehearsal).toContain(commandsOf("get-started/install.md").get("Install the chart"));
  expect(await sh(rehearsal.slice(rehearsal.indexOf("\nhelm install")))).toContain("successfully rolled out");
  await eventually(async () => expect(await sh("kubectl -n shop get ingress")).toContain("k8s-shop-storefro"));
  await eventually(() => expect(screen).toMatch(/is running Ballast.*\+ load balancer k8s-shop-storefro/s));
  await eventually(async () =>
    expect(await sh("kubectl -n shop run new --image=web -l app=web --port=80 --dry-run=server -o yaml")).toContain(
      "target-health.elbv2.k8s.aws",
    ),
  );
  await eventually(async () => expect(await sh("ballast doctor")).toMatch(/ok +IAM permissions/));
});

test("an upgrade with a bad flag says why, and leaves the old pods serving", async () => {
  await sh("helm upgrade ballast charts/ballast -n kube-system --reuse-values --set extraArgs.scan-intervall=1s");
  await eventually(() => expect(screen).toMatch(/Pod ballast-\S+ exited with code 1:\n.*Did you mean --scan-interval/));
  await eventually(async () => {
    const listed = await sh("kubectl -n kube-system get pods");
    expect([listed.match(/1\/1 +Running +0/g)?.length, listed.match(/0\/1 +Running +[1-9]/g)?.length]).toEqual([2, 1]);
  });
});

test("in a namespace of its own, with no role and no region, a separate autoscaler adds a node", async () => {
  await sh(`helm uninstall ballast -n kube-system
    kubectl -n kube-system wait --for=delete pods --all --timeout=2m
    helm install ballast charts/ballast -n ballast --create-namespace --take-ownership --wait --set replicaCount=1 \
      --set image.repository=ballast,clusterName=sandbox,autoDiscovery.clusterName=sandbox,autoscaler.separate=true
    kubectl apply -f examples/zone-pinned-pod.yaml`);
  await eventually(async () => expect(await sh("kubectl -n monitoring get pods")).toMatch(/prometheus-0 +1\/1/));
  await eventually(async () => expect(await sh("kubectl -n ballast get leases")).toContain("aws-load-balancer"));
});

test("Ctrl-C ends it", async () => {
  sandbox.signal("SIGINT");
  expect((await sandbox.exited).code).toBe(0);
});
