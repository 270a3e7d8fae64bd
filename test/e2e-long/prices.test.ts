// Prices and endpoints from the chart's values, in the installed controller and in `plan`. The tests run in order.
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { GuardedProcess, runProgram } from "../../sandbox/host/process.ts";
import { packagePath } from "../../src/common/package-path.ts";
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

test("the installed autoscaler takes the chart's discount off AWS's prices", async () => {
  const values = {
    image: { repository: "ballast" },
    replicaCount: 1,
    loadBalancers: { enabled: false },
    autoDiscovery: { clusterName: "sandbox" },
    extraArgs: { expander: "price" },
    prices: { discounts: { onDemand: "23%" } },
    cloudConfigPath: "/config/cloud.conf",
    extraVolumes: [{ name: "cloud", configMap: { name: "cloud" } }],
    extraVolumeMounts: [{ name: "cloud", mountPath: "/config" }],
  };
  writeFileSync(join(dir, "values.json"), JSON.stringify(values));
  const installed = await sh(`kubectl -n kube-system create configmap cloud --from-literal=cloud.conf="
      [ServiceOverride \\"ec2\\"]
      Service = ec2
      Region = $AWS_REGION
      URL = $AWS_ENDPOINT_URL
      SigningRegion = $AWS_REGION"
    helm install ballast charts/ballast -n kube-system --take-ownership -f '${dir}/values.json'`);
  expect(installed).not.toMatch(/warning/i);
  await eventually(async () =>
    expect(await sh("kubectl -n kube-system get configmaps -l ballast/state=prices -o yaml"), screen).toContain(
      "r5.xlarge",
    ),
  );
  await sh("kubectl apply -f examples/zone-pinned-pod.yaml");
  await eventually(async () => expect(await sh("kubectl -n monitoring get events")).toMatch(/\$0\.(154|203)/));
});

test("plan reads the chart's prices, says when they are broken, and then takes a copy", async () => {
  const plan = (flags = "") => sh(`ballast plan ${flags} || true`);
  expect(await plan()).not.toMatch(/price file/);
  writeFileSync(join(dir, "prices.yaml"), "onDemand:\n  m5.large: 0,096\n");
  await sh(
    `helm upgrade ballast charts/ballast -n kube-system -f '${dir}/values.json' --set-file prices='${dir}/prices.yaml'`,
  );
  expect((await plan()).replace(/\s+/g, " ")).toMatch(
    /left out\. configmap\/ballast-prices prices\.yaml:2: .* pass --prices\./,
  );
  expect(await plan(`--prices='${dir}/prices.yaml'`)).toContain(`${dir}/prices.yaml:2:`);
  writeFileSync(join(dir, "prices.yaml"), "onDemand:\n  m5.large: 0.096\n");
  expect(await plan(`--prices='${dir}/prices.yaml'`)).not.toMatch(/price file|prices\.yaml/);
});
