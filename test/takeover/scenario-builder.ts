// What scenarios are written with. Objects are plain data: no scheduler or controller manager takes part.
import type { PodAddressOptions } from "../../sandbox/aws/ec2/ec2.ts";
import type { Instance, SimulatedAws } from "../../sandbox/aws/index.ts";
import { nodeOf } from "../../sandbox/kubelets/node-object.ts";
import { type ClusterNetwork, clusterTag } from "../../sandbox/network.ts";
import type { Labels, Manifest } from "../../src/api/wire.ts";
import { ingressTable } from "../../src/balancing/sources/annotations/ingress.ts";
import { serviceTable } from "../../src/balancing/sources/annotations/service.ts";

export type Item = Manifest & Record<string, unknown>;
/** Keys with no prefix get the usual one, and values that are not text are written as JSON. */
export type Annotations = Record<string, unknown>;

export interface Machine {
  readonly nodeName: string;
  readonly instance?: Instance;
}

export interface Environment {
  readonly aws: SimulatedAws;
  readonly network: ClusterNetwork;
  readonly clusterName: string;
}

export interface PodOptions {
  readonly address?: string;
  readonly placement?: PodAddressOptions;
  readonly machine?: Machine;
  readonly state?: "ready" | "starting" | "terminating";
  /** Where a named target port leads on this pod. */
  readonly namedPort?: number;
}

export interface Port {
  readonly name: string;
  readonly port: number;
  readonly targetPort: number | string;
  readonly protocol?: string;
}

export interface AppOptions {
  readonly ports?: readonly Port[];
  readonly pods?: readonly PodOptions[];
  readonly annotations?: Annotations;
  readonly spec?: Record<string, unknown>;
  readonly ipv6?: boolean;
}

export interface IngressOptions {
  readonly name?: string;
  readonly host?: string;
  readonly paths?: readonly object[];
  readonly spec?: Record<string, unknown>;
}

export const http: Port = { name: "http", port: 80, targetPort: 8080 };

export const backend = (name: string, port: number | string = 80) => ({
  service: { name, port: typeof port === "number" ? { number: port } : { name: port } },
});
const pathOf =
  (pathType: string) =>
  (path: string, service = "web", port?: number | string) => ({
    path,
    pathType,
    backend: backend(service, port),
  });
export const prefix = pathOf("Prefix");
export const exact = pathOf("Exact");
export const pattern = pathOf("ImplementationSpecific");
export const action = (path: string, name: string) => pattern(path, name, "use-annotation");

function written(usualPrefix: string, annotations: Annotations): Labels {
  return Object.fromEntries(
    Object.entries(annotations).map(([key, value]) => [
      key.includes("/") ? key : usualPrefix + key,
      typeof value === "string" ? value : JSON.stringify(value),
    ]),
  );
}

/** What the scenarios of one batch share. */
export class BatchCluster {
  readonly environment: Environment;
  /** There before a controller starts. */
  readonly objects: Item[] = [];
  /** Applied once it has converged, while it runs. */
  readonly edits: Item[] = [];
  /** One ordinary node in each zone. */
  readonly machines: readonly Machine[];
  /** For `*.shared.example`. */
  readonly certificate: string;

  constructor(environment: Environment) {
    this.environment = environment;
    this.machines = ["web", "web", "batch"].map((pool) => this.node({ labels: { pool } }));
    this.certificate = environment.aws.acm.addCertificate({ domains: ["*.shared.example"] }).arn;
    this.objects.push(ingressClass("alb"));
  }

  node(options: { labels?: Labels; spec?: object; ready?: string; securityGroupIds?: string[] }): Machine {
    const { aws, network, clusterName } = this.environment;
    const instance = aws.ec2.launchInstance({
      subnetId: network.privateSubnets[aws.ec2.instances.size % network.privateSubnets.length].id,
      securityGroupIds: options.securityGroupIds ?? [network.nodeSecurityGroup.id],
      bootMs: 0,
      tags: { [clusterTag(clusterName)]: "owned" },
    });
    const { metadata, spec, status } = nodeOf({ ...instance, node: { labels: options.labels } }, aws.region, 0);
    this.objects.push({
      apiVersion: "v1",
      kind: "Node",
      metadata,
      spec: { ...spec, ...options.spec },
      status: { addresses: status?.addresses, conditions: [{ type: "Ready", status: options.ready ?? "True" }] },
    });
    return { nodeName: metadata.name, instance };
  }
}

function ingressClass(name: string, parameters?: object, annotations?: Labels): Item {
  const spec = { controller: "ingress.k8s.aws/alb", parameters };
  return { apiVersion: "networking.k8s.io/v1", kind: "IngressClass", metadata: { name, annotations }, spec };
}

/** One scenario's namespace. Its groups, and what it makes in AWS, have its name too. */
export class ScenarioBuilder {
  readonly name: string;
  readonly cluster: BatchCluster;
  readonly aws: SimulatedAws;
  readonly vpcId: string;
  readonly publicSubnets: string[];
  readonly privateSubnets: string[];
  readonly certificate: string;
  #into: Item[];

  constructor(name: string, cluster: BatchCluster) {
    const { aws, network } = cluster.environment;
    this.name = name;
    this.cluster = cluster;
    this.aws = aws;
    this.vpcId = network.vpc.id;
    this.publicSubnets = network.publicSubnets.map(({ id }) => id);
    this.privateSubnets = network.privateSubnets.map(({ id }) => id);
    this.certificate = cluster.certificate;
    this.#into = cluster.objects;
    this.#into.push({ apiVersion: "v1", kind: "Namespace", metadata: { name, labels: { scenario: name } } });
  }

  /** What follows is applied after the controller has converged on what came before. */
  later(): void {
    this.#into = this.cluster.edits;
  }

  add(apiVersion: string, kind: string, metadata: Manifest["metadata"], body: object): void {
    this.#into.push({ apiVersion, kind, metadata: { namespace: this.name, ...metadata }, ...body });
  }

  /** A NodePort Service with its pods and their EndpointSlices. */
  app(name = "web", options: AppOptions = {}): void {
    this.service(name, options);
    for (const [index, pod] of (options.pods ?? [{}]).entries()) this.#pod(`${name}-${index}`, name, pod, options);
  }

  /** Points the Service `web` at another port of its pod. Its EndpointSlice follows, as Kubernetes would have it. */
  retarget(targetPort: number): void {
    this.service("web", { ports: [{ ...http, targetPort }] });
    const slice = this.cluster.objects.find(
      ({ kind, metadata }) => kind === "EndpointSlice" && metadata.namespace === this.name,
    );
    this.#into.push({ ...slice, ports: [{ name: http.name, port: targetPort }] });
  }

  service(name: string, { ports = [http], annotations = {}, spec, ipv6 }: AppOptions = {}): void {
    const families = ipv6 && { ipFamilies: ["IPv6"], ipFamilyPolicy: "SingleStack" };
    this.add(
      "v1",
      "Service",
      { name, annotations: written(ingressTable.prefix, annotations) },
      { spec: { type: "NodePort", selector: { app: name }, ports, ...families, ...spec } },
    );
  }

  /** A Service of upstream's class. Once `later` has been called, it edits the Service and leaves its pods. */
  nlb(annotations: Annotations, options: AppOptions & { name?: string } = {}): void {
    const spec = { type: "LoadBalancer", loadBalancerClass: "service.k8s.aws/nlb", ...options.spec };
    const whole = { ...options, spec, annotations: written(serviceTable.prefix, annotations) };
    if (this.#into === this.cluster.edits) this.service(options.name ?? "web", whole);
    else this.app(options.name, whole);
  }

  ingress(annotations: Annotations = {}, options: IngressOptions = {}): void {
    const { name = "front", host, paths = [prefix("/")], spec } = options;
    this.add(
      "networking.k8s.io/v1",
      "Ingress",
      { name, annotations: written(ingressTable.prefix, annotations) },
      { spec: { ingressClassName: "alb", rules: [{ host, http: { paths } }], ...spec } },
    );
  }

  /** An IngressClass with these parameters. Gives the options of an Ingress of that class. */
  ingressClass(spec: object, { isDefault = false } = {}): IngressOptions {
    const { name } = this;
    const parameters = { apiGroup: "elbv2.k8s.aws", kind: "IngressClassParams", name };
    this.#into.push(
      { apiVersion: "elbv2.k8s.aws/v1beta1", kind: "IngressClassParams", metadata: { name }, spec },
      ingressClass(name, parameters, { "ingressclass.kubernetes.io/is-default-class": `${isDefault}` }),
    );
    return { spec: { ingressClassName: isDefault ? undefined : name } };
  }

  binding(spec: object, name = "own"): void {
    const whole = { serviceRef: { name: "web", port: 80 }, ...spec };
    this.add("elbv2.k8s.aws/v1beta1", "TargetGroupBinding", { name }, { spec: whole });
  }

  /** A target group of the user's. Gives what upstream's webhook would put in a binding to it. */
  targetGroup(
    targetType: "ip" | "instance" = "ip",
    { suffix = "", ipv6 = false, account = this.aws.elb, vpcId = this.vpcId } = {},
  ) {
    const ipAddressType = ipv6 ? "ipv6" : "ipv4";
    const { arn } = account.addTargetGroup({
      Name: `${this.name}${suffix}`,
      VpcId: vpcId,
      Protocol: "HTTP",
      Port: 80,
      TargetType: targetType,
      IpAddressType: ipAddressType,
      Tags: [{ Key: "scenario", Value: this.name }],
    });
    return { targetGroupARN: arn, targetType, targetGroupProtocol: "HTTP", ipAddressType, vpcID: vpcId };
  }

  /** Its `Name` tag is the scenario's name and the suffix. */
  securityGroup(suffix = "", tags: Labels = {}): string {
    const name = `${this.name}${suffix}`;
    return this.aws.ec2.addSecurityGroup({
      vpcId: this.vpcId,
      name,
      tags: { Name: name, scenario: this.name, ...tags },
    }).id;
  }

  elasticIps(count: number): string {
    return Array.from({ length: count }, () => this.aws.ec2.addElasticIp().id).join(",");
  }

  #pod(name: string, app: string, pod: PodOptions, { ports = [http], ipv6 }: AppOptions): void {
    const { machines } = this.cluster;
    const { machine = machines[this.cluster.objects.length % machines.length], state = "ready" } = pod;
    const { nodeName, instance } = machine;
    const placement = { family: ipv6 ? "ipv6" : "ipv4", ...pod.placement } as const;
    const podIP = pod.address ?? this.aws.ec2.assignPodAddress(instance?.id ?? "", placement);
    const own = pod.placement?.mode === "branch" ? this.aws.ec2.interfaceOfPod(podIP) : undefined;
    const annotations = own && { "vpc.amazonaws.com/pod-eni": JSON.stringify([{ eniId: own.id, privateIp: podIP }]) };
    const numberOf = ({ targetPort }: Port) => (typeof targetPort === "number" ? targetPort : (pod.namedPort ?? 8000));
    const named = ports.filter(({ targetPort }) => typeof targetPort === "string");
    const containerPorts = named.map((port) => ({ name: port.targetPort, containerPort: numberOf(port) }));
    const conditions = ["ContainersReady", "Ready"].map((type) => ({
      type,
      status: state === "starting" ? "False" : "True",
    }));
    this.add(
      "v1",
      "Pod",
      { name, labels: { app }, annotations },
      {
        spec: { nodeName, containers: [{ name: app, image: app, ports: containerPorts }] },
        status: { phase: "Running", podIP, podIPs: [{ ip: podIP }], conditions },
      },
    );
    const endpoint = {
      addresses: [podIP],
      nodeName,
      targetRef: { kind: "Pod", namespace: this.name, name },
      conditions: { ready: state === "ready", serving: state !== "starting", terminating: state === "terminating" },
    };
    this.add(
      "discovery.k8s.io/v1",
      "EndpointSlice",
      { name, labels: { "kubernetes.io/service-name": app } },
      {
        addressType: ipv6 ? "IPv6" : "IPv4",
        ports: ports.map((port) => ({ name: port.name, protocol: port.protocol, port: numberOf(port) })),
        endpoints: [endpoint],
      },
    );
  }
}

export type Scenarios = Readonly<Record<string, (stage: ScenarioBuilder) => void>>;
