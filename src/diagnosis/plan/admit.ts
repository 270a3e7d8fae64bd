// Asks the API server what it would make of a manifest. A dry run stores nothing.
import { z } from "zod";
import { describeRef, keyOf } from "../../api/ref.ts";
import { type Resource, refTo, services } from "../../api/resources.ts";
import type { KubeObject } from "../../api/wire.ts";
import { digestOf } from "../../common/digest.ts";
import { UserError } from "../../common/errors.ts";
import { quote } from "../../common/text.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isForbidden, isNotFound, KubeError } from "../../kube/errors.ts";
import type { Path } from "../../settings/input/documents.ts";
import { gatewayKinds } from "../gateway-kinds.ts";
import { checked, type ManifestObject } from "../input/manifests.ts";
import { serviceWithDefaults, specSchemas } from "./decide/defaults.ts";
import { mergeOver } from "./decide/merge.ts";
import { isOf } from "./overlay.ts";

export interface Admitted {
  readonly live: KubeObject | undefined;
  readonly object: KubeObject;
  /** Why the API server did not check it, as a clause. */
  readonly unchecked?: string;
}

/** Undefined when the refusal is of the object itself. */
function whyNotValidated(error: KubeError): string | undefined {
  if (isForbidden(error) && /cannot (create|update) resource/.test(error.message))
    return "you may not change them, even in a dry run";
  if (isNotFound(error)) return "their namespace or their CRD does not exist yet";
  if (error.status === 409) return "they were being changed meanwhile";
  if (error.status >= 500 || error.message.includes("does not support dry run"))
    return `a dry run failed with: ${error.message}`;
  return undefined;
}

/** The first field that a refusal calls invalid, as in `spec.rules[0].host`. Empty when it names none. */
function fieldIn(message: string): Path {
  const field = / is invalid: \[?([\w.[\]]+): /.exec(message)?.[1];
  return (field?.match(/\w+/g) ?? []).map((part) => (/^\d+$/.test(part) ? Number(part) : part));
}

function withoutNulls(object: KubeObject): KubeObject {
  return JSON.parse(JSON.stringify(object, (_, value) => value ?? undefined));
}

/** The same in every run, since the names of target groups derive from it. */
export const provisionalUid = ({ kind, metadata }: KubeObject): string => digestOf([kind, keyOf(metadata)]);

const dnsSubdomain = /^(?=.{1,253}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/;

/** For when the API server cannot: what refers to such an object would else be blamed for not finding it. */
function checkName({ manifest: { kind, metadata }, where }: Pick<ManifestObject, "manifest" | "where">): void {
  if (dnsSubdomain.test(metadata.name)) return;
  throw new UserError(
    `${where(["metadata", "name"])}: Kubernetes would refuse the ${kind} name ${quote(metadata.name)}. Use up to 253 lower-case letters, digits, hyphens and dots, with a letter or digit at each end.`,
  );
}

const dryRun = { dryRun: true, strict: true };

/** The namespace may be among the manifests. What shapes a Gateway is checked alike in any other. */
async function tryCreating(kube: KubeClient, resource: Resource, object: KubeObject): Promise<KubeObject> {
  const inNamespace = (one: KubeObject, namespace?: string): KubeObject => ({
    ...one,
    metadata: { ...one.metadata, namespace },
  });
  try {
    return await kube.create(resource, object, dryRun);
  } catch (error) {
    if (!isNotFound(error) || !gatewayKinds.includes(resource)) throw error;
    const checked = await kube.create(resource, inNamespace(object, "default"), dryRun);
    return inNamespace(checked, object.metadata.namespace);
  }
}

/** @throws UserError when the manifest could not be applied */
export async function admit(
  kube: KubeClient,
  resource: Resource,
  { manifest, where }: ManifestObject,
): Promise<Admitted> {
  const live = await kube.get(resource, manifest.metadata);
  const merged: KubeObject = live ? mergeOver(live, manifest) : manifest;
  const identified = (object: KubeObject): KubeObject =>
    live ? object : { ...object, metadata: { ...object.metadata, uid: provisionalUid(object) } };
  const schema = specSchemas[resource.kind];
  // This gives a line, which the API server's refusal does not.
  if (schema) checked(z.object({ spec: schema }), merged, where);
  try {
    return {
      live,
      object: identified(await (live ? kube.replace(resource, merged, dryRun) : tryCreating(kube, resource, merged))),
    };
  } catch (error) {
    if (!(error instanceof KubeError)) throw error;
    const unchecked = whyNotValidated(error);
    if (!unchecked)
      throw new UserError(
        `${where(fieldIn(error.message))}: Kubernetes would refuse ${describeRef(refTo(resource, manifest.metadata))}: ${error.message}`,
      );
    if (schema || gatewayKinds.includes(resource)) checkName({ manifest, where });
    const bare = withoutNulls(merged);
    const object = isOf(services, bare) ? serviceWithDefaults(bare, live) : bare;
    return { live, object: identified(object), unchecked };
  }
}
