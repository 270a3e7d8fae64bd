// Builders for the inputs of translation, which needs no cluster and no AWS.

import type * as wire from "../../src/api/wire.ts";
import type { ClassParamsSpec, ClusterView, IngressClassObject } from "../../src/balancing/model/cluster-view.ts";
import type { DesiredStack } from "../../src/balancing/model/desired.ts";
import type { Facts, Subnet } from "../../src/balancing/model/facts.ts";
import { type BalancingSettings, balancingFlags, balancingGates } from "../../src/balancing/model/flags.ts";
import { emptyLiveStack, type LiveStack } from "../../src/balancing/model/live.ts";
import type { ServiceObject } from "../../src/balancing/model/objects.ts";
import { type Action, isArn } from "../../src/balancing/model/routing.ts";
import { finalizerOf, resourceIds, type StackId } from "../../src/balancing/model/stack-id.ts";
import type { Translation, TranslationInput } from "../../src/balancing/model/translation.ts";
import * as sources from "../../src/balancing/sources/index.ts";
import { describeProblem } from "../../src/changes/problem.ts";
import { readFlags } from "../../src/settings/flags.ts";

type Text = Record<string, string>;

const given = (values: Text) => new Map(Object.entries(values).map(([name, value]) => [name, [value]]));

export function settingsWith(flags: Text = {}, gates: Text = {}, cluster = "demo"): BalancingSettings {
  return { cluster, flag: readFlags(balancingFlags, given(flags)), gate: readFlags(balancingGates, given(gates)) };
}

/** A key with no slash gets the prefix. */
const prefixed = (prefix: string, annotations: Text = {}): Text =>
  Object.fromEntries(
    Object.entries(annotations).map(([key, value]) => [key.includes("/") ? key : prefix + key, value]),
  );

export const ingressAnnotations = (annotations?: Text) => prefixed("alb.ingress.kubernetes.io/", annotations);
export const serviceAnnotations = (annotations?: Text) =>
  prefixed("service.beta.kubernetes.io/aws-load-balancer-", annotations);

/** `web:80`, `web:http`, or `name:use-annotation`. */
export function backend(text: string): wire.IngressBackend {
  const [name = "", port = "80"] = text.split(":");
  return { service: { name, port: /^\d+$/.test(port) ? { number: Number(port) } : { name: port } } };
}

export function path(at: string, to = "web:80", pathType = "Prefix"): wire.HTTPIngressPath {
  return { path: at, pathType, backend: backend(to) };
}

export interface IngressOptions {
  annotations?: Text;
  host?: string;
  paths?: wire.HTTPIngressPath[];
  spec?: wire.Ingress["spec"];
  metadata?: Partial<wire.ObjectMeta>;
  status?: wire.Ingress["status"];
}

/** Of class `alb` in namespace `shop`, sending `<name>.example.com/` to `web:80`. */
export function ingress(name: string, options: IngressOptions = {}): sources.IngressObject {
  const { annotations, host = `${name}.example.com`, paths = [path("/")], spec, metadata, status } = options;
  return sources.trimIngress({
    metadata: {
      namespace: "shop",
      name,
      uid: `uid-${name}`,
      annotations: ingressAnnotations(annotations),
      ...metadata,
    },
    spec: { ingressClassName: "alb", rules: [{ host, http: { paths } }], ...spec },
    status,
  });
}

export interface ServiceOptions {
  annotations?: Text;
  spec?: wire.Service["spec"];
  metadata?: Partial<wire.ObjectMeta>;
  status?: wire.Service["status"];
}

/** A NodePort Service with the port `http`: 80, 8080 on pods and 30080 on nodes. Annotations are an Ingress's. */
export function service(name: string, { annotations, spec, metadata, status }: ServiceOptions = {}): ServiceObject {
  return sources.trimService({
    metadata: {
      namespace: "shop",
      name,
      uid: `uid-${name}`,
      annotations: ingressAnnotations(annotations),
      ...metadata,
    },
    spec: { type: "NodePort", ports: [{ name: "http", port: 80, targetPort: 8080, nodePort: 30080 }], ...spec },
    status,
  });
}

/** The same as a LoadBalancer of our class. Annotations are a Service's. */
export function balancedService(name: string, options: ServiceOptions = {}): ServiceObject {
  return service(name, {
    ...options,
    annotations: serviceAnnotations(options.annotations),
    spec: { type: "LoadBalancer", loadBalancerClass: "service.k8s.aws/nlb", ...options.spec },
  });
}

export function subnet(id: string, zone: string, more: Partial<Subnet> = {}): Subnet {
  return { id, zone, zoneId: zone, ipv6Cidrs: [], freeAddresses: 200, isOutpost: false, tags: {}, ...more };
}

const usualSubnets = ["private-a", "private-b", "public-a", "public-b"].map((name, index) =>
  subnet(`subnet-${name}`, name.slice(-1), {
    ipv4Cidr: `10.0.${index}.0/24`,
    ipv6Cidrs: [`2001:db8:0:${index + 1}::/64`],
    tags: { Name: name, [`kubernetes.io/role/${name.startsWith("public") ? "elb" : "internal-elb"}`]: "1" },
  }),
);

export const certificateArn = (name: string) => `arn:aws:acm:eu-west-1:111122223333:certificate/${name}`;
export const groupArn = (name: string) => `arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/${name}`;

/** Four tagged subnets, a certificate for `*.example.com`, and every named thing but those called `missing`. */
export function factsWith(overrides: Partial<Facts> = {}): Facts {
  const unlessMissing = <T>(name: string, found: T) => (name.includes("missing") ? undefined : found);
  return {
    now: () => Date.now(),
    vpc: () => ({ id: "vpc-1", ipv4Cidrs: ["10.0.0.0/16"], ipv6Cidrs: ["2001:db8::/56"] }),
    subnets: () => usualSubnets,
    publicSubnetIds: (subnets) => new Set(subnets.map(({ id }) => id).filter((id) => id.includes("public"))),
    zoneKinds: () => new Map(),
    securityGroupIds: (name) => unlessMissing(name, [name.startsWith("sg-") ? name : `sg-${name}`]) ?? [],
    certificates: () => [{ arn: certificateArn("wildcard"), names: ["*.example.com"], isPrivate: false }],
    targetGroupArn: (name) => unlessMissing(name, groupArn(name)),
    trustStoreArn: (name) => unlessMissing(name, `arn:truststore/${name}`),
    webAclArn: (name) => unlessMissing(name, `arn:webacl/${name}`),
    quota: () => undefined,
    secret: (_namespace, name) => unlessMissing(name, { clientID: "client\n", clientSecret: "hunter2\n" }),
    ...overrides,
  };
}

export interface Cluster {
  /** By default, `web` and `api`. */
  services?: ServiceObject[];
  /** The parameters of each class of ours, beside the plain class `alb`. */
  params?: Record<string, ClassParamsSpec>;
  classes?: IngressClassObject[];
  namespaceLabels?: Text;
}

export function viewOf(cluster: Cluster = {}): ClusterView {
  const { services = [service("web"), service("api")], params = {}, classes = [], namespaceLabels = {} } = cluster;
  const ours = ["alb", ...Object.keys(params)].map((name) => ({
    name,
    controller: "ingress.k8s.aws/alb",
    isDefault: false,
    parameters: name in params ? { apiGroup: "elbv2.k8s.aws", kind: "IngressClassParams", name } : undefined,
  }));
  return {
    ingressClasses: () => [...ours, ...classes],
    classParams: (name) => params[name] && sources.trimClassParams({ metadata: { name }, spec: params[name] }),
    namespaceLabels: () => namespaceLabels,
    service: (namespace, name) => services.find((each) => each.namespace === namespace && each.name === name),
  };
}

export interface TranslateOptions extends Cluster, Partial<Omit<TranslationInput, "facts">> {
  settings?: BalancingSettings;
  facts?: Partial<Facts>;
  /** By default, the first stack of the first object. */
  stack?: string;
}

function inputOf({
  facts,
  live = emptyLiveStack,
  lastGood = {},
  rejected = new Set(),
  ...rest
}: TranslateOptions): TranslationInput {
  return { ...rest, facts: factsWith(facts), live, lastGood, rejected };
}

export function translate(ingresses: sources.IngressObject[], inputs: TranslateOptions = {}): Translation {
  const [view, settings] = [viewOf(inputs), inputs.settings ?? settingsWith()];
  const [first] = ingresses.flatMap((each) => sources.sourcesByName.ingress.stacksOf(each, view, settings));
  const stack: StackId = { source: "ingress", name: inputs.stack ?? first?.name ?? "" };
  return sources.sourcesByName.ingress.translate(stack, ingresses, view, settings, inputOf(inputs));
}

export function translateService(object: ServiceObject, inputs: TranslateOptions = {}): Translation {
  const stack: StackId = { source: "service", name: `${object.namespace}/${object.name}` };
  const settings = inputs.settings ?? settingsWith();
  return sources.sourcesByName.service.translate(stack, [object], viewOf(inputs), settings, inputOf(inputs));
}

/** The desired stack, or an error that says why there is none. */
export function desiredOf({ desired, problems }: Translation): DesiredStack {
  if (desired) return desired;
  throw new Error(`Nothing is desired: ${problems.map(({ evidence }) => evidence).join(" ")}`);
}

/** Each problem on one line: its object, code, evidence and remedy. */
export function told({ problems }: Pick<Translation, "problems">): string[] {
  return problems.map((problem) => `${problem.subject.name} ${problem.code}: ${describeProblem(problem)}`);
}

/** The object with the finalizer of a stack: by default, its own. */
export function served<T extends sources.IngressObject | ServiceObject>(
  object: T,
  name = `${object.namespace}/${object.name}`,
): T {
  return { ...object, finalizers: [finalizerOf({ source: object.kind === "Ingress" ? "ingress" : "service", name })] };
}

function asStored(action: Action): Action {
  if (action.type === "authenticate-oidc") return { ...action, clientSecret: undefined };
  if (action.type !== "forward") return action;
  return {
    ...action,
    groups: action.groups.map((each) => ({ ...each, group: isArn(each.group) ? each.group : groupArn(each.group) })),
  };
}

/** What AWS would hold once `desired` was made from nothing. */
export function liveOf(desired: DesiredStack): LiveStack {
  const ids: Text = {
    [resourceIds.managedSecurityGroup]: "sg-managed",
    [resourceIds.backendSecurityGroup]: "sg-backend",
  };
  return {
    securityGroups: desired.securityGroup ? [{ ...desired.securityGroup, id: "sg-managed" }] : [],
    targetGroups: desired.targetGroups.map((group) => ({
      ...group,
      arn: groupArn(group.resourceId),
      balancerTargets: group.balancerPort
        ? [{ arn: `arn:balancer/${desired.balancers[0]?.name}`, port: group.balancerPort }]
        : undefined,
    })),
    balancers: desired.balancers.map((balancer) => ({
      ...balancer,
      arn: `arn:balancer/${balancer.name}`,
      dnsName: `${balancer.name}.elb.example`,
      state: "active",
      shield: undefined,
      securityGroups: balancer.securityGroups.map((group) => ids[group] ?? group),
      listeners: balancer.listeners.map((listener) => ({
        ...listener,
        arn: `arn:listener/${listener.port}`,
        defaultCertificate: listener.certificates[0],
        defaultActions: listener.defaultActions.map(asStored),
        rules: listener.rules.map(({ conditions, actions, transforms, tags }, index) => ({
          arn: `arn:rule/${listener.port}/${index}`,
          priority: index + 1,
          conditions,
          actions: actions.map(asStored),
          transforms,
          tags,
        })),
      })),
    })),
  };
}

/** The inputs that a translation leaves behind once it is applied. */
export function leftBy(translation: Translation): Pick<TranslationInput, "live" | "lastGood"> {
  return { live: liveOf(desiredOf(translation)), lastGood: translation.lastGood };
}
