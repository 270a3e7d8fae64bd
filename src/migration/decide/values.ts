// The values for Ballast's chart. They come from what runs, since no file of values says what has been patched since.
import { stringify } from "yaml";
import type { LabelSelector } from "../../api/wire.ts";
import { filterRecord } from "../../common/collections.ts";
import { sameValue } from "../../common/digest.ts";
import type { GivenFlags } from "../../settings/flags.ts";
import { type Facts, type Values, type Webhook, webhooksOf } from "./facts.ts";
import { podValues } from "./pod-values.ts";
import { deletionProtection } from "./protection.ts";

export interface Image {
  readonly repository: string;
  readonly tag?: string;
  readonly digest?: string;
}

export interface ValueInputs {
  /** They win over upstream's. */
  readonly flags: GivenFlags;
  readonly gates: GivenFlags;
  /** Upstream may read and write more than Ballast is granted by default. */
  readonly secrets: readonly { readonly namespace: string; readonly names: readonly string[] }[];
  readonly multiClusterNamespaces: readonly string[];
}

/** The chart acts on these beyond passing them on. */
const namedFlags = {
  "cluster-name": "clusterName",
  "aws-region": "region",
  "aws-vpc-id": "vpcId",
  "ingress-class": "ingressClass",
  "watch-namespace": "watchNamespace",
} as const;
/** Ballast always takes the Lease, and makes its own certificate. */
const droppedFlags = /^(enable-leader-election|leader-elect|webhook-(cert-dir|cert-file|key-file))$/;
const policyKeys = ["podMutatorWebhookConfig", "serviceMutatorWebhookConfig"] as const;

export const isValues = (value: unknown): value is Values =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** As Helm does: maps merge, and anything else replaces. */
export function mergeValues(...layers: readonly Values[]): Values {
  const merged = new Map<string, unknown>();
  for (const [key, value] of layers.flatMap((layer) => Object.entries(layer))) {
    const before = merged.get(key);
    merged.set(key, isValues(before) && isValues(value) ? mergeValues(before, value) : value);
  }
  return Object.fromEntries(merged);
}

const isEmpty = (value: unknown): boolean =>
  value === undefined || value === null || (typeof value === "object" && Object.keys(value).length === 0);
const present = (values: Values): Values => filterRecord(values, (_, value) => !isEmpty(value));

function flagValues({ controller, upstream }: Facts, inputs: ValueInputs): Values {
  const flags = new Map([...upstream.flags.given, ...inputs.flags]);
  const gates = [...new Map([...upstream.flags.givenGates, ...inputs.gates])];
  if (gates.length > 0) flags.set("feature-gates", [gates.map(([name, [value]]) => `${name}=${value}`).join(",")]);
  // The chart gives the release's namespace, where the flag's own default is kube-system.
  if (controller === "autoscaler") flags.set("namespace", [upstream.lease.namespace]);
  if (controller === "autoscaler" && upstream.lease.namespace === upstream.ref.namespace) flags.delete("namespace");

  const named = Object.entries(namedFlags).flatMap(([flag, key]) => {
    const value = flags.get(flag)?.at(-1);
    return value && flags.delete(flag) ? [[key, value]] : [];
  });
  const extraArgs = [...flags]
    .filter(([name]) => !droppedFlags.test(name))
    .flatMap(([name, given]) =>
      given.map((value, index) => [
        // The chart passes them in the order of their keys.
        given.length > 1 ? `${name}_${String(index + 1).padStart(String(given.length).length, "0")}` : name,
        // The kubelet would expand these a second time.
        value.replace(/\$(?=[$(])/g, "$$$$"),
      ]),
    );
  return { ...Object.fromEntries(named), extraArgs: Object.fromEntries(extraArgs) };
}

function expressionsOf({
  matchLabels = {},
  matchExpressions = [],
}: LabelSelector = {}): NonNullable<LabelSelector["matchExpressions"]> {
  const ofLabels = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: "In", values: [value] }));
  return [...matchExpressions, ...ofLabels];
}

function webhookValues(webhooks: readonly Webhook[]): Values {
  const [forPods, forServices] = ["/mutate-v1-pod", "/mutate-v1-service"].map((path) =>
    webhooks.find(({ clientConfig }) => clientConfig.service?.path === path),
  );
  // This keeps upstream's exemption of its own pods, which must be able to start while Ballast is down.
  const objectsOf = (webhook: Webhook | undefined): Values =>
    present({ matchExpressions: expressionsOf(webhook?.objectSelector) });
  const namespaces = expressionsOf(forPods?.namespaceSelector);
  const usual = [{ key: "elbv2.k8s.aws/pod-readiness-gate-inject", operator: "In", values: ["enabled"] }];
  return {
    webhookNamespaceSelectors: sameValue(namespaces, usual) ? undefined : namespaces,
    objectSelector: objectsOf(forPods),
    podMutatorWebhookConfig: forPods?.failurePolicy === "Fail" ? { failurePolicy: "Fail" } : undefined,
    // Without it, a LoadBalancer Service with no class is the cloud provider's, and must remain so.
    enableServiceMutatorWebhook: forServices ? undefined : false,
    serviceMutatorWebhookConfig: present({
      failurePolicy: forServices?.failurePolicy === "Ignore" ? "Ignore" : undefined,
      namespaceSelectors: expressionsOf(forServices?.namespaceSelector),
      objectSelector: objectsOf(forServices),
    }),
  };
}

export function valuesFor(facts: Facts, inputs: ValueInputs): Values {
  const { controller, upstream, upstreamRelease, releaseName } = facts;
  const { serviceMonitor, clusterSecretsPermissions } = upstreamRelease?.values ?? {};
  // The same account, and so the same IAM role.
  const name = upstream.deployment.spec?.template.spec?.serviceAccountName || "default";
  const ofController =
    controller === "autoscaler"
      ? { loadBalancers: { enabled: false } }
      : {
          autoscaler: { enabled: false },
          createIngressClassResource: false,
          rbac: present({ secrets: inputs.secrets, multiClusterNamespaces: inputs.multiClusterNamespaces }),
          clusterSecretsPermissions,
          ...webhookValues(webhooksOf(upstream)),
        };
  return present({
    ...flagValues(facts, inputs),
    serviceAccount: { create: false, name },
    deletionProtection: deletionProtection(facts),
    ...ofController,
    ...podValues(upstream, releaseName),
    // The Cluster Autoscaler's chart has these defaults, and Prometheus may select by them.
    serviceMonitor:
      controller === "autoscaler" && isValues(serviceMonitor) && serviceMonitor.enabled
        ? mergeValues({ namespace: "monitoring", selector: { release: "prometheus-operator" } }, serviceMonitor)
        : serviceMonitor,
  });
}

/** A webhook is registered before its pods are ready. Until they are, it must refuse nothing. */
export const failingOpen = (values: Values): Values =>
  mergeValues(values, Object.fromEntries(policyKeys.map((key) => [key, { failurePolicy: "Ignore" }])));

/** The values of a release that was installed with `failingOpen`, without what that added. */
export function withoutPolicies(values: Values): Values {
  const stripped = policyKeys.map((key) => {
    const config = values[key];
    return [key, isValues(config) ? filterRecord(config, (name) => name !== "failurePolicy") : undefined];
  });
  return present({ ...values, ...Object.fromEntries(stripped) });
}

/** What `values` and the chart's defaults make of the two. */
export function policiesOf(values: Values): Record<string, { failurePolicy: unknown }> {
  const policyOf = (key: string, fallback: string): { failurePolicy: unknown } => {
    const config = values[key];
    return { failurePolicy: (isValues(config) && config.failurePolicy) || fallback };
  };
  const [forPods, forServices] = policyKeys;
  return {
    [forPods]: policyOf(forPods, "Ignore"),
    ...(values.enableServiceMutatorWebhook !== false && { [forServices]: policyOf(forServices, "Fail") }),
  };
}

export const hasFailClosedWebhook = (values: Values): boolean =>
  Object.values(policiesOf(values)).some(({ failurePolicy }) => failurePolicy === "Fail");

const secretName = /^[A-Z0-9_]*(SECRET|TOKEN|PASSWORD)(?![A-Z0-9_]*_(FILE|PATH|ARN)$)[A-Z0-9_]*$/;
const mask = "REDACTED";

function maskedValue(value: unknown, key = ""): unknown {
  if (typeof value === "string") return secretName.test(key) ? mask : value.replace(/(?<=:\/\/)[^\s/]+(?=@)/g, mask);
  if (Array.isArray(value)) return value.map((item) => maskedValue(item));
  return isValues(value) ? masked(value) : value;
}

/** For printing: without the credentials in variables and URLs. Helm gets the real values. */
export function masked(values: Values): Values {
  const nameOf = (key: string): string => (key === "value" ? String(values.name) : key);
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [key, maskedValue(value, nameOf(key))]));
}

/** Helm and Kubernetes read YAML 1.1, in which more must be quoted. */
export const asYaml = (value: unknown): string =>
  stringify(value, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false });
