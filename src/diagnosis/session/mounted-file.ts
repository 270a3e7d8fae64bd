import { posix } from "node:path";
import { describeRef } from "../../api/ref.ts";
import { configMaps } from "../../api/resources.ts";
import { UserError } from "../../common/errors.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { PriceText } from "../../scaling/prices/price-file.ts";
import type { Installation } from "./installations.ts";

/** The ConfigMaps and keys that may be behind a path of the container. */
function sourcesOf({ deployment, container }: Installation, path: string): { name: string; key: string }[] {
  const [found] = (container.volumeMounts ?? [])
    .map((mount) => ({ mount, below: posix.relative(posix.resolve("/", mount.mountPath), posix.resolve("/", path)) }))
    .filter(({ below }) => below !== ".." && !below.startsWith("../"))
    .sort((a, b) => a.below.length - b.below.length);
  if (!found) return [];
  const file = posix.join(found.mount.subPath ?? "", found.below);
  const volume = deployment.spec?.template.spec?.volumes?.find(({ name }) => name === found.mount.name);
  return [volume, ...(volume?.projected?.sources ?? [])].flatMap((source) => {
    const { name, items } = source?.configMap ?? {};
    const key = items ? items.find((item) => item.path === file)?.key : file;
    return name && key ? [{ name, key }] : [];
  });
}

/**
 * A file of a controller's container, from the ConfigMap that is mounted there. The same path on this machine would be
 * some other file, and no Secret is read for this.
 * @throws UserError, KubeError
 */
export async function readMountedFile(kube: KubeClient, installation: Installation, path: string): Promise<PriceText> {
  const { namespace } = installation.ref;
  for (const { name, key } of sourcesOf(installation, path)) {
    const { metadata, data = {} } = (await kube.get(configMaps, { namespace, name })) ?? {};
    const text = Object.hasOwn(data, key) ? data[key] : undefined;
    if (text === undefined) continue;
    const times = [metadata?.creationTimestamp, ...(metadata?.managedFields ?? []).map(({ time }) => time)];
    const at = Math.max(0, ...times.map((time) => Date.parse(time ?? "") || 0)) || undefined;
    return { name: `configmap/${name} ${key}`, text: text.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n"), at };
  }
  throw new UserError(`No ConfigMap of ${describeRef(installation.ref)} holds ${path}.`);
}
