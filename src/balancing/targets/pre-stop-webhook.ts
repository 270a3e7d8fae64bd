import { z } from "zod";
import type { AdmissionRequest, AdmissionResult } from "../../admission/review.ts";
import { labelValue } from "../../api/selector.ts";
import { quote } from "../../common/text.ts";
import { boolean } from "../../settings/parsers.ts";
import { revisionOf } from "./decide/cluster.ts";
import type { Injection } from "./decide/namespaces.ts";
import { parsedOrNot } from "./decide/objects.ts";
import {
  alternateSleepSeconds,
  type DeregistrationDelay,
  preStopKey,
  type SleepMode,
  sleepSeconds,
} from "./decide/pre-stop.ts";
import { labelsSchema, ownersSchema } from "./pod-webhook.ts";

const hookSchema = z.object({ sleep: z.object({ seconds: z.number() }).nullish() });

const containerSchema = z.object({
  lifecycle: z.object({ preStop: hookSchema.nullish() }).nullish(),
  ports: z.array(z.object({ hostPort: z.number().nullish() })).nullish(),
  resources: z.object({ limits: z.record(z.string(), z.unknown()).nullish() }).nullish(),
});

const antiAffinitySchema = z.object({ requiredDuringSchedulingIgnoredDuringExecution: z.array(z.unknown()).nullish() });

const podSchema = z.object({
  metadata: z.object({ labels: labelsSchema, annotations: labelsSchema, ownerReferences: ownersSchema }),
  spec: z.object({
    terminationGracePeriodSeconds: z.number().nullish(),
    containers: z.array(containerSchema),
    volumes: z.array(z.object({ persistentVolumeClaim: z.unknown().optional() })).nullish(),
    affinity: z.object({ podAntiAffinity: antiAffinitySchema.nullish() }).nullish(),
  }),
});

type NewPod = z.infer<typeof podSchema>;

/** Whether a successor may need what the pod holds: its volume, its port, its GPU, or its place beside no other. */
function blocksSuccessor({ spec: { volumes, containers, affinity } }: NewPod): boolean {
  return (
    !!volumes?.some(({ persistentVolumeClaim }) => persistentVolumeClaim) ||
    !!affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.length ||
    containers.some(({ ports }) => ports?.some(({ hostPort }) => hostPort)) ||
    containers.some(({ resources }) => Object.keys(resources?.limits ?? {}).some((name) => name.includes("/")))
  );
}

const defaultGraceSeconds = 30;

export interface PreStopFacts {
  injectionIn(namespace: string): Injection;
  delaysIn(namespace: string): readonly DeregistrationDelay[];
  /** That of a running pod of the same template. */
  siblingSleep(namespace: string, revision: string): number | undefined;
  /** Whether its Deployment starts new pods before the old ones have gone. */
  canSurge(namespace: string, replicaSet: string): Promise<boolean>;
}

/** A hook cannot be added to a running pod, so one that may become a target gets it too, if that delays no successor. */
async function sleepFor(
  facts: PreStopFacts,
  namespace: string,
  pod: NewPod,
  mode: SleepMode,
): Promise<number | undefined> {
  const [labels, delays] = [pod.metadata.labels ?? undefined, facts.delaysIn(namespace)];
  const own = sleepSeconds(labels, delays, mode);
  const owner = pod.metadata.ownerReferences?.find(({ kind }) => kind === "ReplicaSet");
  if (own !== undefined || !owner || blocksSuccessor(pod)) return own;
  // A pod may also be replaced while its Ingress is being deleted and created again.
  const seconds = alternateSleepSeconds(labels, delays, mode) ?? facts.siblingSleep(namespace, revisionOf(labels));
  return seconds !== undefined && (await facts.canSurge(namespace, owner.name)) ? seconds : undefined;
}

/** Gives each container without a preStop hook a sleep that outlasts the drain, on top of the pod's grace period. */
export async function delayNewPod(
  facts: PreStopFacts,
  { operation, namespace = "", object }: AdmissionRequest,
): Promise<AdmissionResult> {
  const pod = operation === "CREATE" ? podSchema.safeParse(object).data : undefined;
  if (!pod) return {};
  const written = labelValue(pod.metadata.annotations ?? undefined, preStopKey);
  const desired = written === undefined ? undefined : parsedOrNot(boolean, written);
  const warnings =
    written !== undefined && desired === undefined
      ? [`Ballast ignored the annotation ${preStopKey}: ${quote(written)} is neither true nor false.`]
      : undefined;
  const mode = desired ? "always" : facts.injectionIn(namespace);
  if (desired === false || mode === "disabled") return { warnings };
  const seconds = await sleepFor(facts, namespace, pod, mode);
  if (seconds === undefined) return { warnings };
  const preStop = { sleep: { seconds } };
  const hooks = pod.spec.containers.flatMap(({ lifecycle }, index): NonNullable<AdmissionResult["patch"]> => {
    const path = `/spec/containers/${index}/lifecycle`;
    if (!lifecycle) return [{ op: "add", path, value: { preStop } }];
    return lifecycle.preStop ? [] : [{ op: "add", path: `${path}/preStop`, value: preStop }];
  });
  if (hooks.length === 0) return { warnings };
  const grace = pod.spec.terminationGracePeriodSeconds ?? defaultGraceSeconds;
  // The API server calls again after another webhook has added a sidecar, and the grace period is extended only once.
  const isExtended =
    grace >= seconds && pod.spec.containers.some(({ lifecycle }) => lifecycle?.preStop?.sleep?.seconds === seconds);
  const value = isExtended ? grace : grace + seconds;
  return { patch: [...hooks, { op: "add", path: "/spec/terminationGracePeriodSeconds", value }], warnings };
}
