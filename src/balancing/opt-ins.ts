// Upstream injects these into pods. Ballast does not, and says so to whoever asks for them.

import { kubectl } from "../api/kubectl.ts";
import { namespaces, pods, type Resource, refTo } from "../api/resources.ts";
import type { KubeObject } from "../api/wire.ts";
import type { Problem } from "../changes/problem.ts";
import { aborted } from "../common/clock.ts";
import type { Watches } from "../kube/watches.ts";
import type { LeaderContext } from "../runtime/controller.ts";

const sidecar = "the target control sidecar";
const podLabel = "elbv2.k8s.aws/alb-target-control-agent-inject";
const optIns = [
  { kind: "Namespace", label: "elbv2.k8s.aws/quic-server-id-inject", value: "enabled", feature: "QUIC server IDs" },
  { kind: "Namespace", label: "elbv2.k8s.aws/alb-target-control-agent-injection", value: "enabled", feature: sidecar },
  { kind: "Pod", label: podLabel, value: "true", feature: sidecar },
];

function problemsOf(resource: Resource, { metadata }: KubeObject): Problem[] | undefined {
  const asked = optIns.filter(({ kind, label, value }) => kind === resource.kind && metadata.labels?.[label] === value);
  if (asked.length === 0) return undefined;
  const subject = refTo(resource, metadata);
  const inTemplate = metadata.ownerReferences?.length ? ", from the pod's template too" : "";
  return asked.map(({ label, feature }) => ({
    code: "Unsupported",
    subject,
    evidence: `The label ${label} asks for ${feature}, which Ballast does not inject.`,
    remedy: [
      `Serve these pods with the AWS Load Balancer Controller, or remove the label${inTemplate}: `,
      kubectl("label", subject, `${label}-`),
    ],
  }));
}

/** Declares its caches. The result reports while this replica leads. */
export function watchOptIns(watches: Watches, namespace: string | undefined): (leader: LeaderContext) => Promise<void> {
  const caches = [
    watches.cache(namespaces, {
      metadataOnly: true,
      trim: (raw) => ((namespace ?? raw.metadata.name) === raw.metadata.name ? problemsOf(namespaces, raw) : undefined),
    }),
    watches.cache(pods, {
      namespace,
      metadataOnly: true,
      labelSelector: `${podLabel}=true`,
      trim: (raw) => problemsOf(pods, raw),
    }),
  ];
  return async ({ reporter, signal }) => {
    const subscriptions = caches.map((cache) => {
      const report = (key: string): void => reporter.report(`opt-in ${key}`, cache.get(key) ?? []);
      cache.keys().forEach(report);
      return cache.onChange((_now, _before, key) => report(key));
    });
    await aborted(signal);
    for (const unsubscribe of subscriptions) unsubscribe();
  };
}
