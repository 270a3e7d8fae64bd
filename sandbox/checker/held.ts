// Edits that ask for nothing. Each function gives the object as it stands, with the former values in their place.
import type { Ingress, Labels, Service } from "../../src/api/wire.ts";
import { ingressPrefix, servicePrefix } from "./declared.ts";

const ingressGuards = [
  "scheme",
  "inbound-cidrs",
  "security-groups",
  "security-group-prefix-lists",
  "listen-ports",
  "certificate-arn",
  "ssl-redirect",
  "auth-type",
  "jwt-validation",
  "mutual-authentication",
  "wafv2-acl-arn",
  "wafv2-acl-name",
];
const serviceGuards = ["scheme", "security-groups", "security-group-prefix-lists", "ssl-cert", "ssl-ports"];
const guardKeys = new Set([
  ...ingressGuards.map((name) => ingressPrefix + name),
  ...serviceGuards.map((name) => servicePrefix + name),
]);
const conditionsPrefix = `${ingressPrefix}conditions.`;

/** An empty value keeps the former one, and with none it counts as absent. */
export function holdEmptyValues<T extends Ingress | Service>(now: T, before: T | undefined): T {
  const annotations: Labels = Object.fromEntries(
    Object.entries(now.metadata.annotations ?? {}).flatMap(([key, value]) => {
      const isEmpty = (guardKeys.has(key) || key.startsWith(conditionsPrefix)) && /^[\s,]*$/.test(value);
      const kept = isEmpty ? before?.metadata.annotations?.[key] : value;
      return kept === undefined ? [] : [[key, kept]];
    }),
  );
  return { ...now, metadata: { ...now.metadata, annotations } };
}

/** A path keeps its backend if the new one does not exist, or if the change leaves its conditions with no path. */
export function holdBackends(now: Ingress, before: Ingress | undefined, exists: (service: string) => boolean): Ingress {
  const pathsOf = (ingress: Ingress | undefined) =>
    (ingress?.spec?.rules ?? []).flatMap(({ host, http }) => (http?.paths ?? []).map((path) => ({ host, path })));
  const held = structuredClone(now);
  const used = new Set(pathsOf(now).map(({ path }) => path.backend.service?.name));
  const former = pathsOf(before);
  for (const { host, path } of pathsOf(held)) {
    const was = former.find((one) => one.host === host && one.path.path === path.path)?.path.backend.service;
    const { service } = path.backend;
    if (!was || !service) continue;
    const isMissing = service.port?.name !== "use-annotation" && !exists(`${now.metadata.namespace}/${service.name}`);
    const isOrphaning = !used.has(was.name) && now.metadata.annotations?.[conditionsPrefix + was.name] !== undefined;
    if (isMissing || isOrphaning) Object.assign(service, was);
  }
  return held;
}
