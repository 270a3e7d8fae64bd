import type { Tags } from "../tags.ts";
import { refuse } from "../wire/errors.ts";
import type { World } from "../world.ts";
import { addressAt, allocate, allocateIpv6, blockSize, cidrContains, claimAddress, release } from "./addresses.ts";
import {
  type ElasticIp,
  emptyEc2State,
  type NetworkInterface,
  type PrefixList,
  type RouteTable,
  type SecurityGroup,
  type SecurityGroupRule,
  type Subnet,
  type Vpc,
  type Zone,
} from "./state.ts";

interface VpcOptions {
  id?: string;
  cidr?: string;
  secondaryCidrs?: string[];
  ipv6?: boolean;
  tags?: Tags;
}

interface SubnetOptions {
  id?: string;
  vpcId: string;
  /** A zone's full name. An unknown one is added as an ordinary zone. */
  zone: string;
  /** Defaults to the VPC's next free /20. */
  cidr?: string;
  /** Defaults to whether the VPC has IPv6. */
  ipv6?: boolean;
  /** Gives it a route table that leads to an internet gateway. */
  public?: boolean;
  outpostArn?: string;
  tags?: Tags;
}

interface SecurityGroupOptions {
  id?: string;
  vpcId: string;
  name: string;
  description?: string;
  ingress?: Omit<SecurityGroupRule, "id">[];
  tags?: Tags;
}

type InterfaceOptions = Partial<Pick<NetworkInterface, "type" | "description" | "instanceId" | "deviceIndex">> & {
  subnetId: string;
  groupIds: string[];
  address?: string;
  ipv6?: boolean;
};

const compass: Record<string, string> = { north: "n", south: "s", east: "e", west: "w", central: "c" };

/** One account's VPCs and what lies in them. The `add…` methods are for test set-up: they pass no API and no quota. */
export class Network {
  state = emptyEc2State();
  readonly world: World;
  readonly accountId: string;

  constructor(world: World, accountId: string) {
    this.world = world;
    this.accountId = accountId;
    for (const letter of "abc") this.addZone(world.region + letter);
    world.stores.set(`${accountId}/ec2`, this);
    world.onTick(() => this.#dropLingeringInterfaces());
  }

  get zones(): Map<string, Zone> {
    return this.state.zones;
  }
  get vpcs(): Map<string, Vpc> {
    return this.state.vpcs;
  }
  get subnets(): Map<string, Subnet> {
    return this.state.subnets;
  }
  get securityGroups(): Map<string, SecurityGroup> {
    return this.state.securityGroups;
  }
  get interfaces(): Map<string, NetworkInterface> {
    return this.state.interfaces;
  }

  vpc(id: string): Vpc {
    return this.vpcs.get(id) ?? refuse("InvalidVpcID.NotFound", `The vpc ID '${id}' does not exist`);
  }

  subnet(id: string): Subnet {
    return this.subnets.get(id) ?? refuse("InvalidSubnetID.NotFound", `The subnet ID '${id}' does not exist`);
  }

  securityGroup(id: string): SecurityGroup {
    if (!id.startsWith("sg-")) refuse("InvalidGroupId.Malformed", `Invalid id: "${id}" (expecting "sg-...")`);
    return this.securityGroups.get(id) ?? refuse("InvalidGroup.NotFound", `The security group '${id}' does not exist`);
  }

  defaultGroupIds(vpcId: string): string[] {
    const groups = [...this.securityGroups.values()];
    return groups.filter((group) => group.vpcId === vpcId && group.name === "default").map(({ id }) => id);
  }

  arn(kind: string, id: string): string {
    return `arn:${this.world.partition}:ec2:${this.world.region}:${this.accountId}:${kind}/${id}`;
  }

  addZone(name: string, type: Zone["type"] = "availability-zone"): Zone {
    const region = this.world.region.replace(/north|south|east|west|central|-/g, (word) => compass[word] ?? "");
    const zone = { name, type, id: `${region}-az${this.zones.size + 1}` };
    this.zones.set(name, zone);
    return zone;
  }

  /** Like AWS, this also makes a main route table and a default security group. */
  addVpc({ id = this.world.id("vpc"), cidr = "10.0.0.0/16", ...options }: VpcOptions = {}): Vpc {
    const vpc: Vpc = { id, cidrs: [cidr, ...(options.secondaryCidrs ?? [])], tags: { ...options.tags } };
    if (options.ipv6) vpc.ipv6Cidr = `2001:db8:${(this.vpcs.size + 1).toString(16)}::/56`;
    this.vpcs.set(id, vpc);
    this.addRouteTable({ vpcId: id, main: true });
    const group = this.addSecurityGroup({ vpcId: id, name: "default", description: "default VPC security group" });
    group.ingress.push({ id: this.world.id("sgr"), protocol: "-1", peer: group.id });
    return vpc;
  }

  addSubnet({ id = this.world.id("subnet"), vpcId, zone, ...options }: SubnetOptions): Subnet {
    const vpc = this.vpc(vpcId);
    const siblings = [...this.subnets.values()].filter((subnet) => subnet.vpcId === vpcId);
    const cidr = options.cidr ?? nextFreeBlock(vpc, siblings);
    const subnet: Subnet = {
      id,
      vpcId,
      zone,
      cidr,
      used: new Set(),
      cursor: 10,
      ipv6Serial: 0,
      tags: { ...options.tags },
    };
    if (options.outpostArn) subnet.outpostArn = options.outpostArn;
    if (vpc.ipv6Cidr && options.ipv6 !== false) {
      subnet.ipv6Cidr = `${addressAt(vpc.ipv6Cidr, BigInt(siblings.length) << 64n)}/64`;
    }
    if (!this.zones.has(zone)) this.addZone(zone);
    this.subnets.set(id, subnet);
    if (options.public) {
      const routes = [{ destination: "0.0.0.0/0", target: vpcId.replace("vpc-", "igw-") }];
      this.addRouteTable({ vpcId, subnetIds: [id], routes });
    }
    return subnet;
  }

  addRouteTable(options: Partial<RouteTable> & { vpcId: string }): RouteTable {
    const local = this.vpc(options.vpcId).cidrs.map((destination) => ({ destination, target: "local" }));
    const routes = [...local, ...(options.routes ?? [])];
    const table = { id: this.world.id("rtb"), main: false, subnetIds: [], tags: {}, ...options, routes };
    this.state.routeTables.set(table.id, table);
    return table;
  }

  addSecurityGroup({ id = this.world.id("sg"), vpcId, name, ...options }: SecurityGroupOptions): SecurityGroup {
    const everywhere = this.vpc(vpcId).ipv6Cidr ? ["0.0.0.0/0", "::/0"] : ["0.0.0.0/0"];
    const group: SecurityGroup = {
      id,
      vpcId,
      name,
      description: options.description ?? name,
      ingress: (options.ingress ?? []).map((rule) => ({ id: this.world.id("sgr"), ...rule })),
      // A new group allows all outbound traffic.
      egress: everywhere.map((peer) => ({ id: this.world.id("sgr"), protocol: "-1", peer })),
      tags: { ...options.tags },
    };
    this.securityGroups.set(id, group);
    return group;
  }

  addElasticIp(options: Partial<ElasticIp> = {}): ElasticIp {
    const publicIp = addressAt("203.0.113.0/24", this.state.elasticIps.size + 1);
    const address = { id: this.world.id("eipalloc"), publicIp, tags: {}, ...options };
    this.state.elasticIps.set(address.id, address);
    return address;
  }

  addPrefixList(options: Partial<PrefixList> = {}): PrefixList {
    const id = options.id ?? this.world.id("pl");
    const list: PrefixList = { id, name: id, family: "IPv4", maxEntries: 1, tags: {}, ...options };
    this.state.prefixLists.set(id, list);
    return list;
  }

  addInterface({ subnetId, groupIds, address, ipv6, ...options }: InterfaceOptions): NetworkInterface {
    const subnet = this.subnet(subnetId);
    const created: NetworkInterface = {
      id: this.world.id("eni"),
      vpcId: subnet.vpcId,
      subnetId,
      type: "interface",
      description: "",
      groupIds: groupIds.map((id) => this.securityGroup(id).id),
      ipv6Addresses: ipv6 ? [allocateIpv6(subnet, "address")] : [],
      addresses: [address ? claimAddress(subnet, address) : allocate(subnet)],
      prefixes: [],
      tags: {},
      ...options,
    };
    this.interfaces.set(created.id, created);
    return created;
  }

  /** Deletes an interface after `delayMs`. Until then it holds its addresses and security groups. */
  removeInterface(id: string, delayMs = 0): void {
    const doomed = this.interfaces.get(id);
    if (!doomed) return;
    if (delayMs > 0) {
      doomed.vanishesAt = this.world.now() + delayMs;
      this.state.lingering.add(id);
      return;
    }
    const { addresses, ipv6Addresses, prefixes } = doomed;
    for (const held of [...addresses, ...prefixes.map(({ cidr }) => cidr)]) release(this.subnet(doomed.subnetId), held);
    for (const address of [...addresses, ...ipv6Addresses, ...prefixes.flatMap(({ used }) => used)]) {
      this.state.podAddresses.delete(address);
    }
    for (const address of this.state.elasticIps.values()) if (address.interfaceId === id) delete address.interfaceId;
    this.interfaces.delete(id);
    this.state.lingering.delete(id);
  }

  #dropLingeringInterfaces(): void {
    for (const id of this.state.lingering) {
      if ((this.interfaces.get(id)?.vanishesAt ?? 0) <= this.world.now()) this.removeInterface(id);
    }
  }
}

function nextFreeBlock(vpc: Vpc, siblings: readonly Subnet[]): string {
  const overlap = (a: string, b: string): boolean =>
    cidrContains(a, addressAt(b, 0)) || cidrContains(b, addressAt(a, 0));
  for (const block of vpc.cidrs) {
    for (let offset = 0; offset + 4096 <= blockSize(block); offset += 4096) {
      const cidr = `${addressAt(block, offset)}/20`;
      if (!siblings.some((subnet) => overlap(subnet.cidr, cidr))) return cidr;
    }
  }
  throw new Error(`${vpc.id} has no free /20 left: give the subnet a cidr`);
}
