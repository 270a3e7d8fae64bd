import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createServingCertificate } from "../src/admission/issue.ts";
import { mutatingWebhookConfigurations, services } from "../src/api/resources.ts";
import type { KubeClient } from "../src/kube/client.ts";
import type { ControlPlane } from "./cluster/index.ts";

export interface PodWebhook {
  /** Holds tls.crt and tls.key. */
  readonly certDir: string;
  /** The loopback ports behind the webhook's Service. The first that is listening gets the call. */
  readonly ports: Set<number>;
}

export const gateInjectionLabel = "elbv2.k8s.aws/pod-readiness-gate-inject";
const service = { namespace: "kube-system", name: "ballast-webhook" };

export { service as webhookService };

type Requirement = { key: string; operator: string; values: string[] };

const [preStopLabel, nameLabel] = ["ballast/pre-stop", "kubernetes.io/metadata.name"];
const is = (key: string, ...values: string[]): Requirement => ({ key, operator: "In", values });
const isNot = (key: string, ...values: string[]): Requirement => ({ key, operator: "NotIn", values });

/** As the chart renders them by default, which a test checks. */
export const namespacesByWebhook: Readonly<Record<string, Requirement[]>> = {
  "mpod.elbv2.k8s.aws": [is(gateInjectionLabel, "enabled")],
  "unlabelled.default.mpod.elbv2.k8s.aws": [
    isNot(gateInjectionLabel, "enabled", "disabled"),
    isNot(nameLabel, service.namespace),
  ],
  "no-gates.default.mpod.elbv2.k8s.aws": [
    is(gateInjectionLabel, "disabled"),
    isNot(preStopLabel, "disabled"),
    isNot(nameLabel, service.namespace),
  ],
  "system.default.mpod.elbv2.k8s.aws": [
    isNot(gateInjectionLabel, "enabled"),
    is(preStopLabel, "enabled"),
    is(nameLabel, service.namespace),
  ],
};

/** Registers the pod webhook as an installation would, behind a Service that leads to loopback ports. */
export async function registerPodWebhook(cluster: ControlPlane, kube: KubeClient): Promise<PodWebhook> {
  const { certificate, key } = await createServingCertificate([`${service.name}.${service.namespace}.svc`]);
  const certDir = join(cluster.dir, "webhook");
  await mkdir(certDir, { recursive: true });
  await writeFile(join(certDir, "tls.crt"), certificate);
  await writeFile(join(certDir, "tls.key"), key, { mode: 0o600 });

  const ports = new Set<number>();
  await kube.create(services, { metadata: service, spec: { ports: [{ name: "webhook", port: 443 }] } });
  await cluster.routeWebhook(service, () => [...ports]);
  await kube.create(mutatingWebhookConfigurations, {
    metadata: { name: service.name },
    webhooks: Object.entries(namespacesByWebhook).map(([name, matchExpressions]) => ({
      name,
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      failurePolicy: "Ignore",
      reinvocationPolicy: "IfNeeded",
      // The longest allowed: on a busy machine a slow answer would silently cost a pod its gate.
      timeoutSeconds: 30,
      namespaceSelector: { matchExpressions },
      rules: [{ apiGroups: [""], apiVersions: ["v1"], resources: ["pods"], operations: ["CREATE"] }],
      clientConfig: {
        service: { ...service, path: "/mutate-v1-pod" },
        caBundle: Buffer.from(certificate).toString("base64"),
      },
    })),
  });
  return { certDir, ports };
}
