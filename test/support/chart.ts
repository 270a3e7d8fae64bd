import { createHash, randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rename, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import autoscalerPolicy from "../../charts/ballast/iam/autoscaler.json" with { type: "json" };
import loadBalancersPolicy from "../../charts/ballast/iam/load-balancers.json" with { type: "json" };
import { findBinary } from "../../sandbox/binaries/index.ts";
import { runProgram } from "../../sandbox/host/process.ts";
import { controllerAccessKeyId, type Sandbox } from "../../sandbox/index.ts";
import { applyManifests, parseManifests } from "../../sandbox/manifests.ts";
import { packagePath } from "../../src/common/package-path.ts";

export const chart = packagePath("charts", "ballast");
export const policies = { "load-balancers": loadBalancersPolicy, autoscaler: autoscalerPolicy };
/** The least that the chart needs. */
export const baseValues = { image: { repository: "localhost/ballast" }, clusterName: "sandbox" };

/** Runs the real helm, with these values. Without a kubeconfig it knows no cluster. */
export async function helm(args: readonly string[], { values = {}, kubeconfig = "/dev/null" } = {}): Promise<string> {
  const takesValues = ["template", "install", "upgrade", "lint"].includes(args[0] ?? "");
  const env = { PATH: process.env.PATH, HOME: join(tmpdir(), "ballast-helm-home"), KUBECONFIG: kubeconfig };
  const all = [...args, "--namespace=kube-system", ...(takesValues ? ["--values=-"] : [])];
  return runProgram(await findBinary("helm"), all, { env, input: JSON.stringify(values) });
}

export function renderText(values: object = {}): Promise<string> {
  return helm(["template", "ballast", chart], { values: { ...baseValues, ...values } });
}

/** Helm takes a second to start on a busy machine, and every test file asks for the same. */
async function renderOnce(values: object): Promise<string> {
  const hash = createHash("sha256").update(JSON.stringify(values));
  const files = (await readdir(chart, { recursive: true })).filter((file) => /\.\w+$/.test(file)).sort();
  for (const file of files) hash.update(await readFile(join(chart, file)));
  const folder = packagePath("node_modules", ".cache", "ballast");
  const path = join(folder, `chart-${hash.digest("hex").slice(0, 16)}.yaml`);
  return readFile(path, "utf8").catch(async () => {
    const [text, draft] = [await renderText(values), `${path}.${randomUUID()}`];
    await mkdir(folder, { recursive: true });
    await writeFile(draft, text);
    await rename(draft, path);
    return text;
  });
}

export function enforcePolicies({ aws }: Pick<Sandbox, "aws">, more: readonly object[] = []): void {
  const queueActions = autoscalerPolicy.Statement.flatMap(({ Action }) => Action).filter((one) =>
    one.startsWith("sqs:"),
  );
  const namedByUsers = { Effect: "Allow", Action: ["sts:AssumeRole", ...queueActions], Resource: "*" };
  const Statement = [...loadBalancersPolicy.Statement, ...autoscalerPolicy.Statement, namedByUsers, ...more];
  aws.iam.setPolicy(controllerAccessKeyId, { Statement });
}

/** Grants what the chart does to both controllers, and gives the environment under which a controller has only that. */
export async function limitAsTheChartDoes(sandbox: Sandbox): Promise<{ KUBECONFIG: string }> {
  // Tests name their own Secrets, and their shards' Leases.
  const anyLease = { apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["get", "create", "update"] };
  const rendered = await renderOnce({
    autoDiscovery: { clusterName: "sandbox" },
    clusterSecretsPermissions: { allowAllSecrets: true },
    rbac: { additionalRules: [anyLease] },
  });
  const grants = parseManifests(rendered).filter(({ kind }) => /Role|ServiceAccount/.test(kind));
  await Promise.all(grants.map((grant) => applyManifests(sandbox.kube, [grant])));
  enforcePolicies(sandbox);
  return { KUBECONFIG: await sandbox.cluster.kubeconfigFor({ namespace: "kube-system", name: "ballast" }) };
}
