// What a migration of one controller is decided from. All of it is read from the cluster, so any run can continue another.
import { z } from "zod";
import type { ObjectRef } from "../../api/ref.ts";
import { acquiredAnnotation } from "../../api/well-known.ts";
import type { Deployment, Labels, Lease, Pod, ValidatingWebhookConfiguration } from "../../api/wire.ts";
import { parseJson } from "../../common/json.ts";
import type { Installation } from "../../diagnosis/session/installations.ts";
import type { ControllerName } from "../../settings/controllers.ts";
import type { Manager } from "./manager.ts";

export type Side = "upstream" | "ballast";
export type Values = Readonly<Record<string, unknown>>;
export type Webhook = NonNullable<ValidatingWebhookConfiguration["webhooks"]>[number];

/** The webhooks of one configuration that a Deployment's pods serve. */
export interface ServedWebhooks {
  readonly ref: ObjectRef;
  readonly webhooks: readonly Webhook[];
}

export interface LeaseSetting {
  readonly isEnabled: boolean;
  readonly namespace: string;
  readonly name: string;
}

/** The latest revision of a Helm release. */
export interface Release {
  readonly namespace: string;
  readonly name: string;
  readonly revision: number;
  readonly status: string;
  readonly chart: string;
  readonly labels: Labels;
  readonly values: Values;
  readonly manifest: string;
  readonly description: string;
}

export interface Workload extends Installation {
  readonly manager: Manager;
  readonly lease: LeaseSetting;
  readonly pods: readonly Pod[];
  readonly webhooks: readonly ServedWebhooks[];
}

/** An object that may have come with upstream, and that Ballast or its users still need. */
export interface SharedObject extends ObjectRef {
  readonly labels: Labels;
  readonly annotations: Labels;
}

export interface Facts {
  readonly controller: ControllerName;
  readonly upstream: Workload;
  readonly upstreamRelease: Release | undefined;
  /** The Ballast that takes upstream's Lease. */
  readonly ballast: Workload | undefined;
  /** The name that Ballast's release has or will have. */
  readonly releaseName: string;
  readonly ballastRelease: Release | undefined;
  /** Ballast's release holds another Deployment than `ballast`. */
  readonly isReleaseShared: boolean;
  readonly lease: Lease | undefined;
  readonly shared: readonly SharedObject[];
}

/** The annotation of a Deployment that was scaled to zero, and the label of the release that was installed. */
export const migrationKey = "ballast/migration";
/** The values of that label. Until Ballast has been ready, its webhooks fail open. */
export const stages = { starting: "v1-starting", installed: "v1-installed" } as const;
/** Added to a webhook, it keeps the API server from calling it. */
export const disablingCondition = { name: "ballast/migration-v1", expression: "false" } as const;
/** Holds the Lease on behalf of an upstream that takes none. */
export const placeholderIdentity = "ballast-migration-v1";

const recordSchema = z.object({ version: z.literal(1), replicas: z.number().int().positive() });

export const formatRecord = (replicas: number): string => JSON.stringify({ version: 1, replicas });

/** How many replicas it had before it was stopped. */
export function recordedReplicas({ metadata }: Deployment): number | undefined {
  return recordSchema.safeParse(parseJson(metadata.annotations?.[migrationKey] ?? "")).data?.replicas;
}

export const hasRecord = ({ deployment }: Installation): boolean =>
  deployment.metadata.annotations?.[migrationKey] !== undefined;

export const isDisabled = ({ matchConditions = [] }: Webhook): boolean =>
  matchConditions.some(({ name }) => name === disablingCondition.name);

export const webhooksOf = (workload: Workload | undefined): Webhook[] =>
  workload?.webhooks.flatMap(({ webhooks }) => webhooks) ?? [];

export const isOwnRelease = (release: Release | undefined): release is Release =>
  release?.labels[migrationKey] !== undefined;

/** Its rollout has ended, and a pod is ready. */
export function isAvailable(workload: Installation | undefined): boolean {
  if (!workload?.isRunning) return false;
  const { metadata, status: { observedGeneration, availableReplicas = 0, replicas, updatedReplicas } = {} } =
    workload.deployment;
  return observedGeneration === metadata.generation && availableReplicas > 0 && replicas === updatedReplicas;
}

export const mayAct = (workload: Workload | undefined): boolean =>
  workload !== undefined && (workload.isRunning || workload.pods.length > 0);

/** Who last took the Lease. Only Ballast copies the time at which it did so into an annotation. */
export function holderOf({ lease }: Pick<Facts, "lease">): Side | "placeholder" | undefined {
  const { holderIdentity, acquireTime } = lease?.spec ?? {};
  if (!holderIdentity) return undefined;
  if (holderIdentity === placeholderIdentity) return "placeholder";
  return acquireTime && lease?.metadata.annotations?.[acquiredAnnotation] === acquireTime ? "ballast" : "upstream";
}

/** Both would want the same ports of a node, so one may only get a node that the other has left. */
export const usesHostNetwork = ({ deployment }: Installation): boolean =>
  deployment.spec?.template.spec?.hostNetwork === true;
