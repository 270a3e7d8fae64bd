import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { configMaps, secrets, serviceAccounts } from "../../src/api/resources.ts";
import type { Container, Pod, Volume } from "../../src/api/wire.ts";
import { filterRecord } from "../../src/common/collections.ts";
import type { SandboxParts } from "../parts.ts";

export type Host = Pick<SandboxParts, "cluster" | "kube" | "aws" | "env" | "timeScale">;

const accountFolder = "/var/run/secrets/kubernetes.io/serviceaccount";

async function filesOf({ kube }: Host, namespace: string, volume: Volume): Promise<[string, string | Buffer][]> {
  const { secret, configMap } = volume;
  if (!secret && !configMap) return [];
  const name = secret?.secretName ?? configMap?.name ?? "";
  const source = await (secret ? kube.get(secrets, { namespace, name }) : kube.get(configMaps, { namespace, name }));
  if (!source) throw new Error(`volume ${volume.name} needs ${namespace}/${name}, which does not exist`);
  const data = source.data ?? {};
  const items = (secret ?? configMap)?.items ?? Object.keys(data).map((key) => ({ key, path: key }));
  return items.map(({ key, path }) => {
    const value = data[key];
    if (value === undefined) throw new Error(`volume ${volume.name} needs the key ${key} in ${namespace}/${name}`);
    return [path, secret ? Buffer.from(value, "base64") : value];
  });
}

/**
 * Writes a container's volumes under `root`, and gives its arguments and variables with their paths moved there.
 * As on EKS, a ServiceAccount with a role gets IRSA's variables. Any other pod has the sandbox's keys, and no region.
 */
export async function prepareContainer(
  host: Host,
  { metadata: { namespace = "", name: podName }, spec }: Pod,
  container: Container,
  root: string,
): Promise<{ args: string[]; env: Record<string, string> }> {
  const { cluster, kube, aws } = host;
  const write = async (path: string, content: string | Buffer): Promise<void> => {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), content);
  };
  const name = spec?.serviceAccountName || "default";
  const account = await kube.get(serviceAccounts, { namespace, name });
  // The sandbox runs no controller that makes each namespace's default one.
  if (!account && name !== "default") throw new Error(`ServiceAccount ${namespace}/${name} does not exist`);
  const token = await cluster.tokenFor({ namespace, name });
  for (const [file, content] of Object.entries({ token, namespace, "ca.crt": cluster.ca })) {
    await write(join(accountFolder, file), content);
  }
  const mounts = container.volumeMounts ?? [];
  for (const mount of mounts) {
    const volume = spec?.volumes?.find((one) => one.name === mount.name);
    for (const [file, content] of volume ? await filesOf(host, namespace, volume) : []) {
      await write(join(mount.mountPath, file), content);
    }
  }
  const moved = (text: string): string =>
    text.replace(/(?<=^|=)\/.*/, (path) => (mounts.some((one) => path.startsWith(one.mountPath)) ? root + path : path));

  const fields: Record<string, string> = { "metadata.name": podName, "metadata.namespace": namespace };
  const variables = (container.env ?? []).map(({ name, value = "", valueFrom }) => [
    name,
    fields[valueFrom?.fieldRef?.fieldPath ?? ""] ?? moved(value),
  ]);

  const role = account?.metadata.annotations?.["eks.amazonaws.com/role-arn"];
  const replaced = /^(KUBECONFIG|AWS_REGION|AWS_ACCESS_KEY_ID|AWS_SECRET_ACCESS_KEY)$/;
  const credentials = role
    ? { AWS_ROLE_ARN: role, AWS_WEB_IDENTITY_TOKEN_FILE: join(root, accountFolder, "token"), AWS_REGION: aws.region }
    : filterRecord(host.env, (key) => key.includes("ACCESS_KEY"));
  const { hostname, port } = new URL(cluster.url);
  return {
    args: (container.args ?? []).map(moved),
    env: {
      ...credentials,
      ...Object.fromEntries(variables),
      // No value of the pod's may lead it out of the sandbox.
      ...filterRecord(host.env, (key) => !replaced.test(key)),
      KUBERNETES_SERVICE_HOST: hostname,
      KUBERNETES_SERVICE_PORT: port,
      CONTAINER_SANDBOX_MOUNT_POINT: root,
    },
  };
}
