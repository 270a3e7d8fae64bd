// What Ingresses and Services ask for, read without any of the controller's code.
import { z } from "zod";
import type { Ingress, Labels, Service } from "../../src/api/wire.ts";
import { isIpv6 } from "../aws/ec2/addresses.ts";
import { matchesWildcard } from "../aws/wildcard.ts";
import { clientIn, everyone, hasClient, intersection, isCidr } from "./ranges.ts";

export interface Request {
  readonly host: string;
  readonly path: string;
  readonly port: number;
  readonly client: string;
}

export interface Backend {
  /** `namespace/name` */
  readonly service: string;
  readonly port: number | string;
}

/** What should become of a request: an answer by the load balancer itself, or by one of the backends. */
export interface Outcome {
  readonly authentication: boolean;
  readonly status?: string;
  readonly backends: readonly Backend[];
  /** Those at weight zero, which are to be ready for a share. */
  readonly standby?: readonly Backend[];
}

export interface Path {
  readonly host: string | undefined;
  readonly path: string;
  readonly type: string;
  /** From a `source-ip` condition. */
  readonly sources?: readonly string[];
  /** No request is made up for it: it has conditions that none would meet, or is the default backend. */
  readonly isUntraced: boolean;
  /** It may reach no backend, as when a ReferenceGrant is missing. */
  readonly isRefused?: boolean;
  /** For a route, whose rules may differ in this. */
  readonly needsAuthentication?: boolean;
  /** Undefined where the checker cannot tell. */
  readonly outcome: Outcome | undefined;
}

/** What a group's members share: `scheme`, `web ACL`, and for each port as in `clients 80` and `mutual TLS 443`. */
export type Settings = Readonly<Record<string, string>>;

export const portOf = (setting: string): number | undefined => Number(setting.split(" ").at(-1)) || undefined;

/** The ranges that a security group of the user's admits, by its ID or name. */
export type RangesOfGroup = (group: string) => readonly string[];

/** One Ingress, one port of a Service, or one route on one Gateway. */
export interface Declaration {
  readonly group: string;
  readonly order: number;
  readonly listeners: readonly { readonly port: number; readonly isSecure: boolean }[];
  /** What the object itself sets. */
  readonly own: Settings;
  /** What holds for its load balancer. */
  readonly shared: Settings;
  readonly needsAuthentication: boolean;
  readonly redirectsHttp: boolean;
  /** In the order in which they are tried. */
  readonly paths: readonly Path[];
}

/** By owner, as in `Ingress shop/web`. */
export type Declarations = ReadonlyMap<string, Declaration>;

export const anyHost = "any.example.com";
export const ingressPrefix = "alb.ingress.kubernetes.io/";
export const servicePrefix = "service.beta.kubernetes.io/aws-load-balancer-";
export const sourceRangesKey = "service.beta.kubernetes.io/load-balancer-source-ranges";

const portsSchema = z.array(z.record(z.string(), z.number()));
const mutualTlsSchema = z.array(z.object({ port: z.number(), mode: z.string() }));
const conditionsSchema = z.array(z.object({ sourceipconfig: z.object({ values: z.array(z.string()) }).optional() }));
const responseSchema = z.object({ statuscode: z.string() });
const actionSchema = z.object({
  fixedresponseconfig: responseSchema.optional(),
  redirectconfig: responseSchema.optional(),
  forwardconfig: z
    .object({
      targetgroups: z.array(
        z.object({ servicename: z.string(), serviceport: z.coerce.string(), weight: z.number().default(1) }),
      ),
    })
    .optional(),
});

/** The keys in an annotation's JSON may be in any case. */
function readJson<T>(schema: z.ZodType<T>, text: string | undefined): T | undefined {
  try {
    return schema.parse(JSON.parse((text ?? "").replace(/"\w+"\s*:/g, (key) => key.toLowerCase())));
  } catch {
    return undefined;
  }
}

type Annotation = (name: string) => string | undefined;

const listIn = (text: string | undefined): string[] => text?.split(",").flatMap((item) => item.trim() || []) ?? [];

export function clientsOn({ shared }: Declaration, port: number): readonly string[] {
  return shared[`clients ${port}`]?.split(",") ?? everyone;
}

/** Security groups of the user's take the place of the ranges. */
function clientsOf(
  ranges: readonly string[],
  annotation: Annotation,
  rangesOfGroup: RangesOfGroup,
): string | undefined {
  const groups = listIn(annotation("security-groups"));
  if (groups.length > 0) return groups.flatMap(rangesOfGroup).join(",");
  return [...ranges, ...listIn(annotation("security-group-prefix-lists"))].sort().join(",") || undefined;
}

export function settingsOf(
  entries: readonly (readonly [string, string | undefined])[],
): Pick<Declaration, "own" | "shared"> {
  const own = Object.fromEntries(entries.flatMap(([key, value]) => (value === undefined ? [] : [[key, value]])));
  return { own, shared: own };
}

type IngressBackend = NonNullable<NonNullable<Ingress["spec"]>["defaultBackend"]>;

function outcomeOf(namespace: string, { service }: IngressBackend, annotation: Annotation): Outcome | undefined {
  if (!service) return undefined;
  const authentication = (annotation("auth-type") ?? "none") !== "none";
  const port = service.port?.number ?? service.port?.name ?? "";
  if (port !== "use-annotation")
    return { authentication, backends: [{ service: `${namespace}/${service.name}`, port }] };
  const action = readJson(actionSchema, annotation(`actions.${service.name}`));
  const status = (action?.fixedresponseconfig ?? action?.redirectconfig)?.statuscode;
  const backends = (action?.forwardconfig?.targetgroups ?? [])
    .filter(({ weight }) => weight > 0)
    .map((to) => ({ service: `${namespace}/${to.servicename}`, port: Number(to.serviceport) || to.serviceport }));
  return status || backends.length > 0 ? { authentication, status, backends } : undefined;
}

function rank({ type, path }: Path): number {
  return { Exact: Number.MAX_SAFE_INTEGER, Prefix: path.length }[type] ?? 0;
}

function pathsOf({ metadata: { namespace = "" }, spec }: Ingress, annotation: Annotation): Path[] {
  const paths = (spec?.rules ?? []).flatMap(({ host, http }) =>
    (http?.paths ?? [])
      .map(({ path = "/*", pathType: type, backend }): Path => {
        const conditions = readJson(conditionsSchema, annotation(`conditions.${backend.service?.name}`)) ?? [];
        return {
          host,
          path,
          type,
          sources: conditions.find(({ sourceipconfig }) => sourceipconfig)?.sourceipconfig?.values,
          isUntraced: conditions.some(({ sourceipconfig }) => !sourceipconfig),
          outcome: outcomeOf(namespace, backend, annotation),
        };
      })
      .sort((a, b) => rank(b) - rank(a)),
  );
  const fallback = { host: undefined, path: "/", type: "Prefix", isUntraced: true, outcome: undefined };
  return spec?.defaultBackend ? [...paths, fallback] : paths;
}

export function declaredByIngress(ingress: Ingress, rangesOfGroup: RangesOfGroup): Declaration | undefined {
  const { namespace = "", name, annotations = {}, deletionTimestamp } = ingress.metadata;
  const className = ingress.spec?.ingressClassName ?? annotations["kubernetes.io/ingress.class"];
  if (className !== "alb" || deletionTimestamp) return undefined;
  const annotation: Annotation = (key) => annotations[ingressPrefix + key];
  const usualPorts: Record<string, number>[] = [annotation("certificate-arn") ? { https: 443 } : { http: 80 }];
  const listeners = (readJson(portsSchema, annotation("listen-ports")) ?? usualPorts)
    .flatMap((one) => Object.entries(one))
    .map(([protocol, port]) => ({ port, isSecure: protocol === "https" }));
  const clients = clientsOf(listIn(annotation("inbound-cidrs")), annotation, rangesOfGroup);
  const webAcl = annotation("wafv2-acl-name") ?? annotation("wafv2-acl-arn");
  const mutualTls = readJson(mutualTlsSchema, annotation("mutual-authentication")) ?? [];
  const hasAuthentication = (annotation("auth-type") ?? "none") !== "none";
  return {
    group: annotation("group.name") ?? `${namespace}/${name}`,
    order: Number(annotation("group.order") ?? 0),
    listeners,
    ...settingsOf([
      ["scheme", annotation("scheme")],
      ["web ACL", webAcl && (webAcl === "none" ? "off" : "on")],
      ...listeners.map(({ port }) => [`clients ${port}`, clients] as const),
      ...mutualTls.map(({ port, mode }) => [`mutual TLS ${port}`, mode === "verify" ? "on" : "off"] as const),
    ]),
    needsAuthentication:
      (hasAuthentication && annotation("auth-on-unauthenticated-request") !== "allow") ||
      annotation("jwt-validation") !== undefined,
    redirectsHttp: annotation("ssl-redirect") !== undefined,
    paths: pathsOf(ingress, annotation),
  };
}

/** Each port is a declaration of its own, since each leads to its own backend. */
export function declaredByService({ metadata, spec }: Service, rangesOfGroup: RangesOfGroup): Map<number, Declaration> {
  const isServed = spec?.type === "LoadBalancer" && spec.loadBalancerClass === "service.k8s.aws/nlb";
  const service = `${metadata.namespace}/${metadata.name}`;
  const ports = isServed && !metadata.deletionTimestamp ? (spec.ports ?? []) : [];
  const annotation: Annotation = (key) => metadata.annotations?.[servicePrefix + key];
  const ranges = spec?.loadBalancerSourceRanges?.join(",") || metadata.annotations?.[sourceRangesKey];
  const clients = clientsOf(listIn(ranges), annotation, rangesOfGroup);
  const tlsPorts = listIn(annotation("ssl-ports"));
  return new Map(
    ports.map(({ port, name, protocol }) => {
      const isListed = tlsPorts.length === 0 || tlsPorts.some((one) => one === name || one === `${port}`);
      const outcome = { authentication: false, backends: [{ service, port }] };
      const declaration: Declaration = {
        group: `Service ${service}`,
        order: 0,
        listeners: [{ port, isSecure: annotation("ssl-cert") !== undefined && protocol !== "UDP" && isListed }],
        ...settingsOf([
          ["scheme", annotation("scheme")],
          [`clients ${port}`, clients],
        ]),
        needsAuthentication: false,
        redirectsHttp: false,
        paths: [{ host: undefined, path: "/", type: "Prefix", isUntraced: false, outcome }],
      };
      return [port, declaration];
    }),
  );
}

export const exampleOf = (pattern: string): string => pattern.replace(/[*?]/g, "x");

/** One for each host, path, port and range of clients. */
export function requestsOf(declaration: Declaration): Request[] {
  const traced = declaration.paths.filter(({ isUntraced }) => !isUntraced);
  return traced.flatMap(({ host = anyHost, path, sources = everyone }) =>
    declaration.listeners.flatMap(({ port }) =>
      intersection(clientsOn(declaration, port), sources)
        .filter((range) => isCidr(range) && !isIpv6(range))
        .map((range) => ({ host: exampleOf(host), path: exampleOf(path), port, client: clientIn(range) })),
    ),
  );
}

export function matchesUrl({ host = "*", path, type }: Path, request: Pick<Request, "host" | "path">): boolean {
  if (!matchesWildcard(host, request.host)) return false;
  if (type === "Exact") return path === request.path;
  if (type === "Prefix") return `${request.path}/`.startsWith(path.replace(/\/?$/, "/"));
  return matchesWildcard(path, request.path);
}

const matches = (path: Path, request: Request): boolean =>
  !path.isUntraced && matchesUrl(path, request) && hasClient(path.sources ?? everyone, request.client);

const redirect: Outcome = { authentication: false, status: "HTTP_301", backends: [] };

/** What the owner's group, as a whole, declares for a request. Undefined when it promises nothing. */
export function resolve(all: Declarations, owner: string, request: Request): Outcome | undefined {
  const own = all.get(owner);
  if (!own || !hasClient(clientsOn(own, request.port), request.client)) return undefined;
  const members = [...all]
    .filter(([, { group }]) => group === own.group)
    .sort(([nameA, a], [nameB, b]) => a.order - b.order || (nameA < nameB ? -1 : 1))
    .map(([, member]) => member);
  for (const { listeners, paths } of members) {
    const listener = listeners.find(({ port }) => port === request.port);
    const path = listener && paths.find((one) => matches(one, request));
    if (!listener || !path) continue;
    if (listener.isSecure) return path.outcome;
    if (members.some(({ redirectsHttp }) => redirectsHttp)) return redirect;
    return path.outcome?.authentication ? redirect : path.outcome;
  }
  return undefined;
}

export function selects({ metadata, spec }: Service, pod: { namespace?: string; labels?: Labels }): boolean {
  const selector = Object.entries(spec?.selector ?? {});
  const isMatch = selector.length > 0 && selector.every(([key, value]) => pod.labels?.[key] === value);
  return isMatch && metadata.namespace === pod.namespace;
}
