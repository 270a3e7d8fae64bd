// One application of the sequence: a plain value, and the manifests that it stands for.
import type { Labels, Manifest } from "../../../src/api/wire.ts";
import { ingressPrefix, servicePrefix, sourceRangesKey } from "../declared.ts";

export type Colour = "blue" | "green";
export const colours: readonly Colour[] = ["blue", "green"];
export const other = (colour: Colour): Colour => (colour === "blue" ? "green" : "blue");

/** An edit that asks for nothing. What the app had before must stand until it is undone. */
export type MistakenEdit =
  | { readonly kind: "empty"; readonly annotation: string; readonly value: string }
  | { readonly kind: "mistyped backend" | "orphaned conditions" }
  /** It names the group, and keeps a scheme that is not the group's. */
  | { readonly kind: "other scheme"; readonly group: string }
  /** These add a rule to a route, or name a configuration that does not exist. */
  | {
      readonly kind: "unsupported filter" | "oversized rule" | "mistyped configuration" | "mistyped rule configuration";
    };

/** What an app has when a route serves it: an HTTPRoute in place of its Ingress, or a TCPRoute for its Service. */
export interface Routing {
  /** Of the Gateway in its own namespace, to which its settings for a load balancer apply. */
  readonly className: string;
  readonly port: number;
  /** `own`, or shared Gateways. */
  readonly parents: readonly string[];
  /** The percentage of `/` that goes to the other colour. Undefined leaves that one out of the rule. */
  readonly share?: number;
  /** Whether the route may reach green, which is in another namespace. */
  readonly isGranted: boolean;
}

/** Two Deployments with a Service each, behind an Ingress. Or blue alone, behind a network load balancer. */
export interface App {
  /** Also its namespace. */
  readonly name: string;
  readonly kind: "ingress" | "service";
  /** False while its Ingress is deleted. */
  readonly isExposed: boolean;
  readonly revisions: Readonly<Record<Colour, number>>;
  readonly replicas: number;
  readonly targetPort: number;
  readonly targetType: "ip" | "instance";
  readonly paths: Readonly<Record<string, Colour>>;
  readonly group: string | undefined;
  readonly order: number;
  readonly hasTls: boolean;
  readonly hasAuthentication: boolean;
  /** Green's paths have a `source-ip` condition. */
  readonly isRestricted: boolean;
  /** These three apply to a load balancer of the app's own. Undefined sets nothing. */
  readonly isInternal: boolean;
  readonly hasOwnSecurityGroup: boolean;
  readonly hasMutualTls?: boolean;
  /** These two apply in the group that it owns, too. */
  readonly clients: readonly string[];
  readonly hasWebAcl?: boolean;
  readonly ownedGroup?: string;
  /** A Service's ranges are in its annotation, and not in its spec. */
  readonly annotatesRanges?: boolean;
  readonly mistake?: MistakenEdit;
  readonly routing?: Routing;
}

/** What the owners add to their manifests to keep from losing requests. By default, nothing. */
export interface Precautions {
  readonly namespaceLabels?: Labels;
  readonly podAnnotations?: Labels;
  readonly sleepSeconds?: Readonly<Record<App["kind"], number>>;
  readonly deregistrationDelaySeconds?: number;
  /** For a controller that would serve an HTTP port without the authentication. */
  readonly closesHttpForAuthentication?: boolean;
}

/** What manifests name of the account. */
export interface Setting extends Precautions {
  readonly certificateArn: string;
  readonly trustStoreArn: string;
  readonly webAclArn: string;
  /** Open to one range, and allowed into the nodes by a rule of the user's. */
  readonly securityGroupId: string;
}

export type AnyManifest = Manifest & Record<string, unknown>;

export const ports = [8080, 9090];
const renamedGreen = "lime";
export const internalGroup = "inner";

const otherNamespace = "-backends";

export const namespaceOf = ({ name, routing }: App, colour: Colour): string =>
  routing && colour === "green" ? name + otherNamespace : name;
export const appIn = (namespace: string | undefined): string | undefined => namespace?.replace(otherNamespace, "");

export const setsSharedValues = ({ group, ownedGroup }: App): boolean => group === undefined || group === ownedGroup;
export const hasOwnGroupInUse = ({ group, hasOwnSecurityGroup }: App): boolean => !group && hasOwnSecurityGroup;
export const hasConditions = (app: App): boolean => app.isRestricted && Object.values(app.paths).includes("green");

export function newApp(name: string, changes: Partial<App> = {}): App {
  return {
    name,
    kind: "ingress",
    isExposed: true,
    revisions: { blue: 1, green: 1 },
    replicas: 2,
    targetPort: 8080,
    targetType: "ip",
    paths: { "/": "blue" },
    group: undefined,
    order: 0,
    hasTls: false,
    hasAuthentication: false,
    isRestricted: false,
    isInternal: false,
    hasOwnSecurityGroup: false,
    clients: ["0.0.0.0/0"],
    ...changes,
  };
}

export function podTemplate(labels: Labels, revision: number, annotations?: Labels, seconds?: number): object {
  const container = {
    name: "web",
    image: `web:${revision}`,
    ports: ports.map((containerPort) => ({ containerPort })),
    resources: { requests: { cpu: "10m" } },
    lifecycle: seconds === undefined ? undefined : { preStop: { sleep: { seconds } } },
  };
  return {
    metadata: { labels, annotations },
    spec: { containers: [container], terminationGracePeriodSeconds: 30 + (seconds ?? 0) },
  };
}

export function deployment(app: App, colour: Colour, setting: Setting): AnyManifest {
  const labels = { app: colour };
  const spec = {
    replicas: app.replicas,
    revisionHistoryLimit: 0,
    strategy: { rollingUpdate: { maxSurge: "100%", maxUnavailable: 0 } },
    selector: { matchLabels: labels },
    template: podTemplate(labels, app.revisions[colour], setting.podAnnotations, setting.sleepSeconds?.[app.kind]),
  };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { namespace: namespaceOf(app, colour), name: colour },
    spec,
  };
}

type Annotations = Record<string, string | false | undefined>;

const prefixed = (prefix: string, annotations: Annotations): Labels =>
  Object.fromEntries(
    Object.entries(annotations).flatMap(([key, value]) =>
      typeof value === "string" ? [[key.includes("/") ? key : prefix + key, value]] : [],
    ),
  );

const groupAttributes = ({ deregistrationDelaySeconds: seconds }: Setting): string | false =>
  seconds !== undefined && `deregistration_delay.timeout_seconds=${seconds}`;

export const userPool = {
  userPoolARN: "arn:aws:cognito-idp:us-west-2:111122223333:userpool/us-west-2_people",
  userPoolClientID: "client",
  userPoolDomain: "people",
};
export const sourceCondition = [{ field: "source-ip", sourceIPConfig: { values: ["203.0.113.0/25"] } }];

const rangesOf = (app: App): string | false =>
  setsSharedValues(app) && !hasOwnGroupInUse(app) && app.clients.length > 0 && app.clients.join(",");

function ingressAccess(app: App, setting: Partial<Setting>): Annotations {
  const { hasTls, hasAuthentication, hasMutualTls, hasWebAcl } = app;
  const hasHttp = !(hasAuthentication && setting.closesHttpForAuthentication);
  const mutualTls = hasMutualTls ? { mode: "verify", trustStore: setting.trustStoreArn } : { mode: "off" };
  return {
    "listen-ports": JSON.stringify([...(hasHttp ? [{ HTTP: 80 }] : []), ...(hasTls ? [{ HTTPS: 443 }] : [])]),
    // Where the certificate is discovered, only `listen-ports` stands between authentication and plain HTTP.
    "certificate-arn": hasTls && !hasAuthentication && `${setting.certificateArn}`,
    "auth-type": hasAuthentication && "cognito",
    "inbound-cidrs": rangesOf(app),
    "conditions.green": hasConditions(app) && JSON.stringify(sourceCondition),
    // Two quick edits can look like one that takes a path from green's condition, which is held unless blue says this.
    "conditions.blue": hasConditions(app) && Object.values(app.paths).includes("blue") && "[]",
    "mutual-authentication":
      !app.group && hasTls && hasMutualTls !== undefined && JSON.stringify([{ port: 443, ...mutualTls }]),
    "wafv2-acl-arn": setsSharedValues(app) && hasWebAcl !== undefined && (hasWebAcl ? `${setting.webAclArn}` : "none"),
  };
}

/** The annotations that guard access. Which of them are set does not depend on the setting. */
export function accessOf(app: App, setting: Partial<Setting> = {}): Annotations {
  const { kind, group, mistake } = app;
  return {
    scheme: (group ? group === internalGroup : app.isInternal) ? "internal" : "internet-facing",
    "security-groups": hasOwnGroupInUse(app) && `${setting.securityGroupId}`,
    ...(kind === "ingress"
      ? ingressAccess(app, setting)
      : {
          "ssl-cert": app.hasTls && `${setting.certificateArn}`,
          [sourceRangesKey]: app.annotatesRanges && rangesOf(app),
        }),
    ...(mistake?.kind === "empty" && { [mistake.annotation]: mistake.value }),
  };
}

export function service(app: App, colour: Colour, setting: Setting): AnyManifest {
  const metadata = { namespace: namespaceOf(app, colour), name: colour };
  const spec = { type: "NodePort", selector: { app: colour }, ports: [{ port: 80, targetPort: app.targetPort }] };
  if (app.kind === "ingress" || app.routing) return { apiVersion: "v1", kind: "Service", metadata, spec };
  const annotations = prefixed(servicePrefix, {
    "nlb-target-type": app.targetType,
    "target-group-attributes": groupAttributes(setting),
    ...accessOf(app, setting),
  });
  const balanced = {
    type: "LoadBalancer",
    loadBalancerClass: "service.k8s.aws/nlb",
    loadBalancerSourceRanges: !app.annotatesRanges && rangesOf(app) ? app.clients : undefined,
  };
  return { apiVersion: "v1", kind: "Service", metadata: { ...metadata, annotations }, spec: { ...spec, ...balanced } };
}

/** `backends` are by path prefix. */
export function ingress(app: App, backends: Record<string, object>, setting: Setting): AnyManifest {
  const annotations = prefixed(ingressPrefix, {
    "target-type": app.targetType,
    "target-group-attributes": groupAttributes(setting),
    "group.name": app.mistake?.kind === "other scheme" ? app.mistake.group : app.group,
    "group.order": app.group && `${app.order}`,
    "auth-idp-cognito": app.hasAuthentication && JSON.stringify(userPool),
    ...accessOf(app, setting),
  });
  const paths = Object.entries(backends).map(([path, service]) => ({ path, pathType: "Prefix", backend: { service } }));
  return {
    apiVersion: "networking.k8s.io/v1",
    kind: "Ingress",
    metadata: { namespace: app.name, name: "web", annotations },
    spec: { ingressClassName: "alb", rules: [{ host: `${app.name}.example.com`, http: { paths } }] },
  };
}

function backendOf({ mistake }: App, path: string, colour: Colour): object {
  const isMistyped = mistake?.kind === "mistyped backend" && path === "/";
  const name = mistake?.kind === "orphaned conditions" && colour === "green" ? renamedGreen : colour;
  return { name: isMistyped ? `${name}e` : name, port: { number: 80 } };
}

/** Routes come before pods, so that even the first pods get readiness gates where that is possible. */
export function manifestsOf(app: App, setting: Setting): AnyManifest[] {
  if (app.kind === "service") return [service(app, "blue", setting), deployment(app, "blue", setting)];
  const backends = Object.entries(app.paths).map(([path, colour]) => [path, backendOf(app, path, colour)]);
  return [
    ...colours.map((colour) => service(app, colour, setting)),
    ...(app.mistake?.kind === "orphaned conditions"
      ? [{ ...service(app, "green", setting), metadata: { namespace: app.name, name: renamedGreen } }]
      : []),
    ...(app.isExposed ? [ingress(app, Object.fromEntries(backends), setting)] : []),
    ...colours.map((colour) => deployment(app, colour, setting)),
  ];
}
