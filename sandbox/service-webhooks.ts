import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { mutatingWebhookConfigurations, validatingWebhookConfigurations } from "../src/api/resources.ts";
import type { ValidatingWebhookConfiguration } from "../src/api/wire.ts";
import type { SandboxParts } from "./parts.ts";
import { webhookService } from "./webhook.ts";

type Webhook = NonNullable<ValidatingWebhookConfiguration["webhooks"]>[number];

/** The chart's other webhooks. Public charts rely on the first for their Services' class. Here all fail open. */
export async function registerServiceWebhooks({ kube, webhook }: SandboxParts): Promise<void> {
  if (!webhook) return;
  const caBundle = await readFile(join(webhook.certDir, "tls.crt"), "base64");
  const hook = (name: string, path: string, group: string, resource: string): Webhook => ({
    name: `${name}.elbv2.k8s.aws`,
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    failurePolicy: "Ignore",
    timeoutSeconds: 30,
    rules: [{ apiGroups: [group], apiVersions: ["v1"], resources: [resource], operations: ["CREATE", "UPDATE"] }],
    clientConfig: { service: { ...webhookService, path }, caBundle },
  });
  const metadata = { name: `${webhookService.name}-services` };
  await kube.create(mutatingWebhookConfigurations, {
    metadata,
    webhooks: [hook("mservice", "/mutate-v1-service", "", "services")],
  });
  await kube.create(validatingWebhookConfigurations, {
    metadata,
    webhooks: [
      hook("vservice", "/validate-v1-service", "", "services"),
      hook("vingress", "/validate-networking-v1-ingress", "networking.k8s.io", "ingresses"),
    ],
  });
}
