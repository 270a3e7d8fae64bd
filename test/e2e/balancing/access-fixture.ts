import { expect } from "vitest";
import { admitsClient } from "../../../sandbox/aws/elb/reach.ts";
import { configMaps, services } from "../../../src/api/resources.ts";
import { afterEachWrite, answerOf, nlb, type Request, stackIn } from "../../support/balancers.ts";
import { eventually, type Space, type World } from "../../support/world.ts";

export const flags = ["--controllers=load-balancers", "--aws-api-throttle=Elastic Load Balancing v2:.=1000:1000"];

export const clients = { office: "203.0.113.7", partner: "198.51.100.7", colleague: "10.9.9.9", stranger: "8.8.8.8" };
export const [office, partner] = ["203.0.113.0/24", "198.51.100.0/24"];
export const everyone = Object.keys(clients);

export const open = { scheme: "internet-facing" };
export const https = { "listen-ports": '[{"HTTPS": 443}]' };
export const bothPorts = { "listen-ports": '[{"HTTP": 80}, {"HTTPS": 443}]' };
export const login = {
  "auth-type": "cognito",
  "auth-idp-cognito": JSON.stringify({
    userPoolARN: "arn:aws:cognito-idp:us-west-2:111122223333:userpool/pool",
    userPoolClientID: "client",
    userPoolDomain: "login",
  }),
};
export const fromOffice = JSON.stringify([{ field: "source-ip", sourceIpConfig: { values: [office] } }]);

export const hostOf = (name: string, port = 80) => ({ host: `${name}.example.com`, port });

export const [web, secureWeb] = [hostOf("web"), hostOf("web", 443)];

export const balancerAt = (world: World, hostname: string) =>
  [...world.aws.elb.loadBalancers.values()].find(({ dnsName }) => dnsName.toLowerCase() === hostname);

/** The clients that reach a backend, past security groups and rule conditions. */
export function admitted(world: World, hostname: string, { port = 80, ...request }: Request = {}) {
  const balancer = balancerAt(world, hostname);
  const reaches = (sourceIp: string) =>
    balancer &&
    admitsClient(world.aws.elb, balancer, sourceIp, { protocol: "TCP", port }) &&
    world.aws.elb.route({ loadBalancer: hostname, port, sourceIp, ...request })?.action?.Type === "forward";
  return Object.entries(clients).flatMap(([name, address]) => (reaches(address) ? name : []));
}

export const admits = (world: World, hostname: string, expected: string[], request?: Request) =>
  eventually(() => expect(admitted(world, hostname, request)).toEqual(expected));

/** The clients that are admitted after each write. */
export const watch = (world: World, hostname: string, request = web) =>
  afterEachWrite(world, () => admitted(world, hostname, request).join());

export const isGone = (world: World, hostname: string) =>
  eventually(() => expect(balancerAt(world, hostname)).toBeUndefined());

export const ownGroup = (world: World, name: string) =>
  world.aws.ec2.addSecurityGroup({ vpcId: world.network.vpc.id, name }).id;

export const certificateOf = (world: World) => [...world.aws.acm.certificates.keys()][0];

/** What a request meets, or "gone" once the load balancer is. */
export const met = (world: World, hostname: string, request?: Request) =>
  balancerAt(world, hostname) ? answerOf(world, hostname, request) : "gone";

/** A new load balancer's address does not wait for its targets. */
const groupsWithoutTargets = ({ aws }: World, ingress: string) =>
  [...aws.elb.targetGroups.values()]
    .filter(({ tags }) => tags["ingress.k8s.aws/resource"]?.startsWith(`${ingress}-`))
    .filter(({ arn }) => !aws.elb.targetsOf(arn).some(({ state }) => state === "healthy" || state === "unhealthy"))
    .map(({ name }) => name);

/** A namespace with the backend `web`, whose Ingresses each have a host. With `isGroup` they share a load balancer. */
export async function fixtureIn(world: World, isGroup = false) {
  const space = await world.namespace();
  await space.app("web", { replicas: 1 });
  const put = (name: string, annotations = {}, more = {}) =>
    space.ingress(name, {
      host: hostOf(name).host,
      paths: { "/": "web" },
      annotations: { ...(isGroup && { "group.name": space.name }), ...annotations },
      ...more,
    });
  const serve = async (name: string, annotations = {}, more = {}) => {
    await put(name, annotations, more);
    const hostname = await space.hostname(name);
    await eventually(() => expect(groupsWithoutTargets(world, `${space.name}/${name}`)).toEqual([]));
    return hostname;
  };
  const now = (name = "web") => stackIn(world, isGroup ? space.name : `${space.name}/${name}`);
  return { space, put, serve, now };
}

export function networkService(space: Space, annotations = {}, type = "LoadBalancer") {
  const all = Object.entries({ type: "external", "nlb-target-type": "ip", ...annotations });
  const serviceAnnotations = Object.fromEntries(all.map(([key, value]) => [key.includes("/") ? key : nlb(key), value]));
  return space.service("web", { serviceType: type, serviceAnnotations });
}

export const ranges = (list: string) => ({ "service.beta.kubernetes.io/load-balancer-source-ranges": list });
export const addressOfService = (space: Space) => space.hostname("web", services);

export const newAddress = (read: () => Promise<string>, old: string) =>
  eventually(async () => {
    const hostname = await read();
    expect(hostname).not.toBe(old);
    return hostname;
  });

/** Restarts the controller with every stack an hour older, or with no record of any. */
export async function restartWith(world: World, records: "aged" | "lost") {
  await world.controller.stop();
  for (const record of await world.kube.list(configMaps, { labelSelector: "ballast/state=stack" })) {
    const value = JSON.parse(record.data.value);
    const data = { value: JSON.stringify({ ...value, createdAt: value.createdAt - 3_600_000 }) };
    if (records === "lost") await world.kube.delete(configMaps, record.metadata);
    else await world.kube.patch(configMaps, record.metadata, { data });
  }
  await world.controller.start();
}
