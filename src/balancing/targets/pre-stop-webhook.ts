import { z } from "zod";
import type { AdmissionRequest, AdmissionResult } from "../../admission/review.ts";
import { labelValue } from "../../api/selector.ts";
import { quote } from "../../common/text.ts";
import { boolean } from "../../settings/parsers.ts";
import { revisionOf } from "./decide/cluster.ts";
import type { Injection } from "./decide/namespaces.ts";
import { parsedOrNot } from "./decide/objects.ts";
import { type DeregistrationDelay, preStopKey, sleepSeconds } from "./decide/pre-stop.ts";
import { labelsSchema, ownersSchema } from "./pod-webhook.ts";

const hookSchema = z.object({ sleep: z.object({ seconds: z.number() }).nullish() });

const containerSchema = z.object({
  lifecycle: z.object({ preStop: hookSchema.nullish() }).nullish(),
  ports: z.array(z.object({ hostPort: z.number().nullish() })).nullish(),
});

const podSchema = z.object({
  metadata: z.object({ labels: labelsSchema, annotations: labelsSchema, ownerReferences: ownersSchema }),
  spec: z.object({
    terminationGracePeriodSeconds: z.number().nullish(),
    containers: z.array(containerSchema),
    volumes: z.array(z.object({ persistentVolumeClaim: z.unknown().optional() })).nullish(),
  }),
});

/** Only a ReplicaSet starts a successor beside a terminating pod, and then only if they can share volumes and ports. */
function blocksSuccessor({ metadata, spec }: z.infer<typeof podSchema>): boolean {
  return (
    !metadata.ownerReferences?.some(({ kind }) => kind === "ReplicaSet") ||
    !!spec.volumes?.some(({ persistentVolumeClaim }) => persistentVolumeClaim) ||
    spec.containers.some(({ ports }) => ports?.some(({ hostPort }) => hostPort))
  );
}

const defaultGraceSeconds = 30;

export interface PreStopFacts {
  injectionIn(namespace: string): Injection;
  delaysIn(namespace: string): readonly DeregistrationDelay[];
  /** That of a running pod of the same template. */
  siblingSleep(namespace: string, revision: string): number | undefined;
}

/** Gives each container without a preStop hook a sleep that outlasts the drain, on top of the pod's grace period. */
export function delayNewPod(
  facts: PreStopFacts,
  { operation, namespace = "", object }: AdmissionRequest,
): AdmissionResult {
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
  const newPod = { labels: pod.metadata.labels ?? undefined, blocksSuccessor: blocksSuccessor(pod) };
  // A pod may be replaced while its Ingress is being deleted and created again.
  const inherited = newPod.blocksSuccessor ? undefined : facts.siblingSleep(namespace, revisionOf(newPod.labels));
  const seconds = sleepSeconds(newPod, facts.delaysIn(namespace), mode) ?? inherited;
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
