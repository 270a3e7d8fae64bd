// Helm's records of a release: one Secret for each revision.
import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";
import { secrets } from "../api/resources.ts";
import type { Secret } from "../api/wire.ts";
import { messageOf, UserError } from "../common/errors.ts";
import type { KubeClient, ObjectName } from "../kube/client.ts";
import type { Release } from "./decide/facts.ts";

const recordSchema = z.looseObject({
  version: z.number(),
  info: z.looseObject({ status: z.string(), description: z.string().default("") }),
  chart: z.looseObject({ metadata: z.looseObject({ name: z.string() }) }),
  config: z.record(z.string(), z.unknown()).nullish(),
  manifest: z.string().default(""),
});

type HelmRecord = z.infer<typeof recordSchema>;

export interface Revision {
  readonly secret: Secret;
  readonly record: HelmRecord;
}

function decode({ metadata, data }: Secret): HelmRecord {
  try {
    const zipped = Buffer.from(Buffer.from(data?.release ?? "", "base64").toString(), "base64");
    return recordSchema.parse(JSON.parse(gunzipSync(zipped).toString()));
  } catch (error) {
    throw new UserError(`Helm's Secret ${metadata.namespace}/${metadata.name} cannot be read: ${messageOf(error)}`);
  }
}

const encode = (record: HelmRecord): string =>
  Buffer.from(gzipSync(JSON.stringify(record)).toString("base64")).toString("base64");

/** The latest first. */
export async function latestRevisions(kube: KubeClient, release: ObjectName, count: number): Promise<Revision[]> {
  const labelSelector = `owner=helm,name=${release.name}`;
  const listed = await kube.list(secrets, { namespace: release.namespace, labelSelector, metadataOnly: true });
  const numberOf = ({ metadata }: Secret): number => Number(metadata.labels?.version);
  const latest = listed.toSorted((a, b) => numberOf(b) - numberOf(a)).slice(0, count);
  const read = await Promise.all(latest.map(({ metadata }) => kube.get(secrets, metadata)));
  return read.flatMap((secret) => (secret ? [{ secret, record: decode(secret) }] : []));
}

export async function readRelease(kube: KubeClient, namespace: string, name: string): Promise<Release | undefined> {
  const [latest] = await latestRevisions(kube, { namespace, name }, 1);
  if (!latest) return undefined;
  const { version, info, chart, config, manifest } = latest.record;
  return {
    namespace,
    name,
    revision: version,
    status: info.status,
    chart: chart.metadata.name,
    labels: latest.secret.metadata.labels ?? {},
    values: config ?? {},
    manifest,
    description: info.description,
  };
}

export async function setStatus(kube: KubeClient, { secret, record }: Revision, status: string): Promise<void> {
  if (record.info.status === status) return;
  const metadata = { ...secret.metadata, labels: { ...secret.metadata.labels, status } };
  const data = { release: encode({ ...record, info: { ...record.info, status } }) };
  await kube.replace(secrets, { ...secret, metadata, data });
}

/** Stores the revision after `before`. It fails if Helm has just done the same. */
export async function addRevision(
  kube: KubeClient,
  { secret, record }: Revision,
  { manifest, description }: Pick<Release, "manifest" | "description">,
): Promise<void> {
  const version = record.version + 1;
  const { namespace, name, labels } = secret.metadata;
  const info = { ...record.info, description, last_deployed: new Date().toISOString() };
  await kube.create(secrets, {
    metadata: { namespace, name: name.replace(/\d+$/, String(version)), labels: { ...labels, version: `${version}` } },
    type: secret.type,
    data: { release: encode({ ...record, version, info, manifest }) },
  });
}
