// The chart values that put Ballast's pods where upstream's run, with the same environment.
import { wholeValue } from "../../api/quantity.ts";
import { matchesSelector } from "../../api/selector.ts";
import type { Container, LabelSelector, Labels, PodAffinityTerm, PodSpec } from "../../api/wire.ts";
import { filterRecord } from "../../common/collections.ts";
import type { Installation } from "../../diagnosis/session/installations.ts";
import { recordedReplicas, type Values } from "./facts.ts";

/** Upstream's limits are usually too small for Ballast, so one below the chart's default is left behind. */
const defaultMemoryLimit = 2 ** 30;
const defaultCertificateFolder = "/tmp/k8s-webhook-server/serving-certs";
const identityLabel = /^(app|k8s-app|name|release|chart|heritage)$|(kubernetes\.io|helm\.sh|kops\.k8s\.io)\//;
const generatedAnnotation = /^(prometheus\.io|checksum|kubectl\.kubernetes\.io)\//;

export const labelsOfRelease = (release: string): Labels => ({
  "app.kubernetes.io/name": "ballast",
  "app.kubernetes.io/instance": release,
});

/** None by which upstream's Deployment, and so its Service, would select Ballast's pods. */
export function carriedLabels({ deployment: { spec } }: Installation): Labels {
  const labels = filterRecord(spec?.template.metadata?.labels ?? {}, (key) => !identityLabel.test(key));
  const selected = matchesSelector(spec?.selector, labels) ? (spec?.selector.matchLabels ?? {}) : {};
  return filterRecord(labels, (key) => !Object.hasOwn(selected, key));
}

function environmentValues({ env = [], envFrom }: Container): Values {
  // Upstream's chart makes these two optional, and so does Ballast's under the same value.
  const keys = env.filter(
    ({ name, valueFrom }) =>
      /^AWS_.*ACCESS_KEY/.test(name) &&
      valueFrom?.secretKeyRef?.optional &&
      /^(key_id|access_key)$/.test(valueFrom.secretKeyRef.key),
  );
  const kept = env.filter((one) => !keys.includes(one) && !/^GO(MAXPROCS|MEMLIMIT|GC|DEBUG)$/.test(one.name));
  const from = (field: "secretKeyRef" | "configMapKeyRef"): Values =>
    Object.fromEntries(
      kept.flatMap(({ name, valueFrom }) => {
        const source = valueFrom?.[field];
        return source ? [[name, { name: source.name, key: source.key }]] : [];
      }),
    );
  return {
    env: Object.fromEntries(kept.flatMap(({ name, value = "", valueFrom }) => (valueFrom ? [] : [[name, value]]))),
    envSecretName: keys[0]?.valueFrom?.secretKeyRef?.name,
    extraEnvSecrets: from("secretKeyRef"),
    extraEnvConfigMaps: from("configMapKeyRef"),
    envFrom,
  };
}

/** Without the webhooks' certificate, which names upstream's Service, and what only sidecars mount. */
function volumesOf({
  deployment,
  container,
  flags,
}: Installation): Pick<PodSpec, "volumes"> & Pick<Container, "volumeMounts"> {
  const { volumes = [], initContainers = [] } = deployment.spec?.template.spec ?? {};
  const certificates = flags.given.get("webhook-cert-dir")?.at(-1) ?? defaultCertificateFolder;
  const volumeMounts = container.volumeMounts?.filter(({ mountPath }) => mountPath !== certificates) ?? [];
  const mounted = [...volumeMounts, ...initContainers.flatMap((one) => one.volumeMounts ?? [])];
  return { volumeMounts, volumes: volumes.filter(({ name }) => mounted.some((mount) => mount.name === name)) };
}

/** The Secrets and ConfigMaps that Ballast's pods will refer to. */
export function referencesOf(upstream: Installation): { secrets: string[]; configMaps: string[] } {
  const { env = [], envFrom = [] } = upstream.container;
  const { volumes = [] } = volumesOf(upstream);
  const projected = volumes.flatMap((volume) => volume.projected?.sources ?? []);
  const namesIn = (references: readonly ({ name?: string } | undefined)[]): string[] =>
    references.flatMap((reference) => reference?.name ?? []);
  return {
    secrets: namesIn([
      ...env.map(({ valueFrom }) => valueFrom?.secretKeyRef),
      ...envFrom.map(({ secretRef }) => secretRef),
      ...volumes.map(({ secret }) => ({ name: secret?.secretName })),
      ...projected.map(({ secret }) => secret),
      ...(upstream.deployment.spec?.template.spec?.imagePullSecrets ?? []),
    ]),
    configMaps: namesIn([
      ...env.map(({ valueFrom }) => valueFrom?.configMapKeyRef),
      ...envFrom.map(({ configMapRef }) => configMapRef),
      ...[...volumes, ...projected].map(({ configMap }) => configMap),
    ]),
  };
}

/** A rule that keeps upstream's replicas apart is to keep Ballast's apart. */
function placementValues({ deployment }: Installation, release: string): Values {
  const { metadata, spec } = deployment.spec?.template ?? {};
  const retarget = <T extends { labelSelector?: LabelSelector }>(rule: T): T =>
    matchesSelector(rule.labelSelector, metadata?.labels)
      ? { ...rule, labelSelector: { matchLabels: labelsOfRelease(release) } }
      : rule;
  const { podAntiAffinity: apart, ...affinity } = spec?.affinity ?? {};
  const required: PodAffinityTerm[] | undefined = apart?.requiredDuringSchedulingIgnoredDuringExecution?.map(retarget);
  // The chart's own spreading does the job of a preference.
  const preferred = apart?.preferredDuringSchedulingIgnoredDuringExecution?.filter(
    ({ podAffinityTerm }) => !matchesSelector(podAffinityTerm.labelSelector, metadata?.labels),
  );
  const podAntiAffinity = {
    ...(required && { requiredDuringSchedulingIgnoredDuringExecution: required }),
    ...(preferred?.length && { preferredDuringSchedulingIgnoredDuringExecution: preferred }),
  };
  return {
    nodeSelector: spec?.nodeSelector,
    tolerations: spec?.tolerations,
    affinity: { ...affinity, ...((required || preferred?.length) && { podAntiAffinity }) },
    topologySpreadConstraints: spec?.topologySpreadConstraints?.map(retarget),
  };
}

export function podValues(upstream: Installation, release: string): Values {
  const { deployment, container } = upstream;
  const { metadata, spec } = deployment.spec?.template ?? {};
  const { volumes, volumeMounts } = volumesOf(upstream);
  const replicas = deployment.spec?.replicas || recordedReplicas(deployment) || 1;
  const unlessDefault = <T>(value: T, fallback: T): T | undefined => (value === fallback ? undefined : value);
  return {
    replicaCount: spec?.hostNetwork || replicas > 2 ? replicas : undefined,
    resources: (wholeValue(container.resources?.limits?.memory) ?? 0) >= defaultMemoryLimit ? container.resources : {},
    ...placementValues(upstream, release),
    priorityClassName: unlessDefault(spec?.priorityClassName, "system-cluster-critical"),
    runtimeClassName: spec?.runtimeClassName,
    hostNetwork: spec?.hostNetwork,
    dnsPolicy: unlessDefault(spec?.dnsPolicy, "ClusterFirst"),
    dnsConfig: spec?.dnsConfig,
    imagePullSecrets: spec?.imagePullSecrets,
    initContainers: spec?.initContainers,
    podLabels: carriedLabels(upstream),
    podAnnotations: filterRecord(metadata?.annotations ?? {}, (key) => !generatedAnnotation.test(key)),
    ...environmentValues(container),
    extraVolumes: volumes,
    extraVolumeMounts: volumeMounts,
  };
}
