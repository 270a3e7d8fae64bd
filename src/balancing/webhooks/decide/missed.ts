// Which pods and Services a webhook should have changed, and did not.

import type { ObjectRef } from "../../../api/ref.ts";
import { matchesSelector } from "../../../api/selector.ts";
import { parseTime } from "../../../api/time.ts";
import type { KubeObject, LabelSelector, Labels, MutatingWebhookConfiguration } from "../../../api/wire.ts";
import type { Problem } from "../../../changes/problem.ts";
import { command } from "../../../common/command.ts";
import { listInWords } from "../../../common/text.ts";
import { servicePrefix } from "../../sources/objects.ts";

export interface Registration {
  readonly createdAt: number;
  readonly webhooks: readonly {
    /** Objects that are no newer may have been created before it was registered. */
    readonly since: number;
    readonly resources: readonly string[];
    readonly namespaceSelector: LabelSelector;
    readonly objectSelector: LabelSelector;
  }[];
}

/** An object that lacks what a webhook gives. */
export interface UnmutatedObject {
  readonly ref: ObjectRef & { readonly namespace: string };
  readonly labels: Labels;
  readonly createdAt: number;
}

/** Helm makes a release's Services before its webhook configurations. */
const sameInstallMs = 5 * 60_000;

/** An upgrade adds these, at the configuration's last edit or before. A pod without a gate may simply be older. */
const defaultPodWebhooks = ".default.mpod.elbv2.k8s.aws";

export function trimRegistration({ metadata, webhooks = [] }: MutatingWebhookConfiguration): Registration {
  const createdAt = parseTime(metadata.creationTimestamp) ?? 0;
  const edits = (metadata.managedFields ?? []).flatMap(({ time }) => parseTime(time) ?? []);
  // The API server takes a moment to start calling a webhook.
  const editedAt = edits.length > 0 ? Math.max(...edits) + 2000 : Number.POSITIVE_INFINITY;
  return {
    createdAt,
    webhooks: webhooks.map(({ name, rules = [], namespaceSelector = {}, objectSelector = {} }) => ({
      since: name.endsWith(defaultPodWebhooks) ? editedAt : Number.NEGATIVE_INFINITY,
      resources: rules.flatMap(({ resources = [] }) => resources),
      namespaceSelector,
      objectSelector,
    })),
  };
}

export function unmutatedObjectOf(kind: "Pod" | "Service", { metadata }: KubeObject): UnmutatedObject {
  const { namespace = "", name, uid, labels = {}, creationTimestamp } = metadata;
  return {
    ref: { apiVersion: "v1", kind, namespace, name, uid },
    labels,
    createdAt: parseTime(creationTimestamp) ?? 0,
  };
}

/** Whether a webhook asks for this kind in a namespace with these labels, and for this object if one is given. */
export function isCovered(
  registration: Registration | undefined,
  resource: "pods" | "services",
  namespaceLabels: Labels | undefined,
  object?: UnmutatedObject,
): boolean {
  return (registration?.webhooks ?? []).some(
    ({ since, resources, namespaceSelector, objectSelector }) =>
      resources.includes(resource) &&
      matchesSelector(namespaceSelector, namespaceLabels) &&
      (!object || (object.createdAt > since && matchesSelector(objectSelector, object.labels))),
  );
}

/** An older Service belongs to the cloud provider by right. */
export function missedService(
  { ref, createdAt }: UnmutatedObject,
  registration: Registration,
  className: string,
): Problem[] {
  if (createdAt < registration.createdAt - sameInstallMs) return [];
  const evidence =
    "The Service became a LoadBalancer without passing Ballast's webhook, so it has no class and is left to the cloud provider, which by default makes a public Classic load balancer.";
  const remedy = `A class cannot be added now: create the Service again with loadBalancerClass: ${className}. To leave it to the cloud provider, annotate it ${servicePrefix}aws-load-balancer-type=classic.`;
  return [{ code: "ServiceClassMissed", subject: ref, evidence, remedy }];
}

/** `lacking` are the bindings that have the pod as a target, though it lacks their gates. A later one was no miss. */
export function missedPod(
  { ref, createdAt }: UnmutatedObject,
  lacking: readonly { readonly name: string; readonly createdAt: string }[],
): Problem[] {
  const names = lacking.filter((binding) => (parseTime(binding.createdAt) ?? 0) < createdAt).map(({ name }) => name);
  if (names.length === 0) return [];
  const evidence = `The pod has no readiness gate for TargetGroupBinding ${listInWords(names.sort())}, as Ballast's webhook did not see it. It counts as Ready before it is a healthy target.`;
  const remedy = [
    "Delete it, so that its workload replaces it: ",
    command("kubectl", "delete", "pod", "-n", ref.namespace, ref.name),
  ];
  return [{ code: "ReadinessGateMissed", subject: ref, evidence, remedy }];
}
