// A cluster with many load balancers, in an account that is full of another cluster's target groups.

import { randomUUID } from "node:crypto";
import { storeObjects } from "../../sandbox/cluster/storage.ts";
import type { Sandbox } from "../../sandbox/index.ts";
import { nodeOf } from "../../sandbox/kubelets/node-object.ts";
import { endpointSlices, ingresses, namespaces, nodes, secrets, services } from "../../src/api/resources.ts";
import { formatTime } from "../../src/api/time.ts";
import type { EndpointSlice, KubeObject, Labels, Pod } from "../../src/api/wire.ts";
import { mapLimited } from "../../src/common/concurrency.ts";

export interface Size {
  /** Each has ten Ingresses, and each of those two backends. */
  readonly groups: number;
  /** The members of one further group, which share a backend. */
  readonly largeGroup: number;
  readonly balancedServices: number;
  readonly foreignTargetGroups: number;
  readonly secrets: number;
  /** Running pods that are in no EndpointSlice yet. */
  readonly sparePods: number;
}

export interface Name {
  readonly namespace: string;
  readonly name: string;
}
type Endpoint = NonNullable<EndpointSlice["endpoints"]>[number];

export interface SparePod {
  readonly service: Name;
  readonly endpoint: Endpoint;
}

export const largeGroup = "large";
/** Holds a Service named `web`, for Ingresses that come later. */
export const newcomers = "newcomer";
const membersOfGroup = 10;
const podsOfService = 2;

export const range = (length: number): number[] => Array.from({ length }, (_, index) => index);

/** As the EndpointSlice controller stamps each change. */
export const changedNow = (): Labels => ({
  "endpoints.kubernetes.io/last-change-trigger-time": formatTime(Date.now()),
});

/** The Ingress joins the group of this name, and sends a path to each backend. */
export async function addIngress(
  { kube }: Sandbox,
  at: Name,
  group: string,
  backends: readonly string[],
): Promise<void> {
  const annotations = { "alb.ingress.kubernetes.io/target-type": "ip", "alb.ingress.kubernetes.io/group.name": group };
  const paths = backends.map((name) => ({
    path: `/${name}`,
    pathType: "Prefix" as const,
    backend: { service: { name, port: { number: 80 } } },
  }));
  const spec = { ingressClassName: "alb", rules: [{ host: `${at.name}.example.com`, http: { paths } }] };
  await kube.create(ingresses, { metadata: { ...at, annotations }, spec });
}

function store({ cluster }: Sandbox, objects: readonly KubeObject[]): Promise<void> {
  const creationTimestamp = formatTime(Date.now());
  return storeObjects(
    cluster,
    objects.map((object) => ({ ...object, metadata: { ...object.metadata, uid: randomUUID(), creationTimestamp } })),
  );
}

function runningPod(
  { aws }: Sandbox,
  { namespace, name: app }: Name,
  suffix: string,
): { pod: Pod; endpoint: Endpoint } {
  const instances = [...aws.ec2.instances.values()];
  const instance = instances[aws.ec2.state.podAddresses.size % instances.length];
  if (!instance) throw new Error("The sandbox has no node.");
  const [name, nodeName] = [`${app}-${suffix}`, instance.privateDnsName];
  const podIP = aws.ec2.assignPodAddress(instance.id);
  const conditions = ["ContainersReady", "Ready"].map((type) => ({ type, status: "True" }));
  return {
    pod: {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { namespace, name, labels: { app } },
      spec: { nodeName, containers: [{ name: app, image: app }] },
      status: { phase: "Running", podIP, conditions },
    },
    endpoint: {
      addresses: [podIP],
      nodeName,
      conditions: { ready: true },
      targetRef: { kind: "Pod", namespace, name },
    },
  };
}

export async function addApp(sandbox: Sandbox, at: Name, isBalanced = false): Promise<void> {
  const annotations: Labels = isBalanced
    ? { "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type": "ip" }
    : {};
  const balanced = { type: "LoadBalancer", loadBalancerClass: "service.k8s.aws/nlb" } as const;
  const ports = [{ name: "http", port: 80, targetPort: 8080 }];
  await sandbox.kube.create(services, {
    metadata: { ...at, annotations },
    spec: { selector: { app: at.name }, ports, ...(isBalanced && balanced) },
  });
  const running = range(podsOfService).map((index) => runningPod(sandbox, at, `${index}`));
  const slice: EndpointSlice = {
    apiVersion: endpointSlices.apiVersion,
    kind: endpointSlices.kind,
    metadata: { ...at, labels: { "kubernetes.io/service-name": at.name }, annotations: changedNow() },
    addressType: "IPv4",
    ports: [{ name: "http", port: 8080 }],
    endpoints: running.map(({ endpoint }) => endpoint),
  };
  await store(sandbox, [...running.map(({ pod }) => pod), slice]);
}

export async function addSparePod(sandbox: Sandbox, service: Name): Promise<SparePod> {
  const { pod, endpoint } = runningPod(sandbox, service, "spare");
  await store(sandbox, [pod]);
  return { service, endpoint };
}

/** They have no simulated kubelets, which would rewrite every pod's status. */
export async function addNodes(sandbox: Sandbox): Promise<void> {
  for (const instance of await sandbox.addNodes(3, { node: { neverJoins: true } })) {
    await sandbox.kube.create(nodes, nodeOf(instance, sandbox.aws.region, Date.now()));
  }
}

/** They are in the same VPC and have generated names, so only their tags tell that they are foreign. */
function addForeignTargetGroups({ aws, network }: Sandbox, count: number): void {
  for (const index of range(count)) {
    const Tags = [{ Key: "elbv2.k8s.aws/cluster", Value: "another" }];
    aws.elb.addTargetGroup({
      Name: `k8s-another-${index}`,
      VpcId: network.vpc.id,
      Protocol: "HTTP",
      Port: 80,
      TargetType: "ip",
      Tags,
    });
  }
}

/** Makes the objects, in a sandbox that has no nodes. No load balancer exists until a controller has run. */
export async function crowd(sandbox: Sandbox, size: Size, signal: AbortSignal): Promise<SparePod[]> {
  const { kube } = sandbox;
  const each = <In, Out>(items: readonly In[], make: (item: In) => Promise<Out>): Promise<Out[]> =>
    mapLimited(items, (item) => (signal.aborted ? Promise.reject(signal.reason) : make(item)));
  await addNodes(sandbox);
  addForeignTargetGroups(sandbox, size.foreignTargetGroups);
  const teams = range(size.groups).map((index) => `team-${index}`);
  await each([...teams, largeGroup, newcomers, "streams"], (name) => kube.create(namespaces, { metadata: { name } }));

  const members = range(membersOfGroup).flatMap((index) =>
    teams.map((namespace) => ({ namespace, name: `app-${index}` })),
  );
  await each(members, async ({ namespace, name }) => {
    const backends = [`${name}-web`, `${name}-api`];
    for (const backend of backends) await addApp(sandbox, { namespace, name: backend });
    await addIngress(sandbox, { namespace, name }, namespace, backends);
  });
  await each([largeGroup, newcomers], (namespace) => addApp(sandbox, { namespace, name: "web" }));
  await each(range(size.largeGroup), (index) =>
    addIngress(sandbox, { namespace: largeGroup, name: `app-${index}` }, largeGroup, ["web"]),
  );
  await each(range(size.balancedServices), (index) =>
    addApp(sandbox, { namespace: "streams", name: `stream-${index}` }, true),
  );
  const data = { payload: Buffer.alloc(4096).toString("base64") };
  await each(range(size.secrets), (index) =>
    kube.create(secrets, { metadata: { namespace: largeGroup, name: `unused-${index}` }, data }),
  );
  return each(members.slice(0, size.sparePods), ({ namespace, name }) =>
    addSparePod(sandbox, { namespace, name: `${name}-web` }),
  );
}
