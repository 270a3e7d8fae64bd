import { DescribeVpcsCommand } from "@aws-sdk/client-ec2";
import type { Binding } from "../../../api/binding.ts";
import { ignoreErrorCodes } from "../../../aws/errors.ts";
import { minutes } from "../../../common/clock.ts";
import { isPublicIpv4 } from "../decide/address-targets.ts";
import { isWithinAny } from "../decide/addresses.ts";
import type { DesiredTargets } from "../decide/desired-targets.ts";
import type { TargetsDeps } from "../deps.ts";

/** Tells which addresses lie outside a target group's VPC. AWS wants a zone with each of those. */
export class VpcRanges {
  readonly #deps: TargetsDeps;
  readonly #known = new Map<string, { readAt: number; cidrs: Promise<string[]> }>();

  constructor(deps: TargetsDeps) {
    this.#deps = deps;
  }

  async outside({ spec }: Binding, addresses: readonly string[]): Promise<Set<string>> {
    const vpcId = spec.vpcID || this.#deps.vpcId;
    const find = async (oldestMs: number): Promise<Set<string>> => {
      const cidrs = await this.cidrsOf(vpcId, oldestMs);
      return new Set(addresses.filter((address) => !isWithinAny(address, cidrs)));
    };
    const outside = await find(Number.POSITIVE_INFINITY);
    // The VPC may have been given another range.
    return outside.size === 0 ? outside : find(minutes(1));
  }

  /** The addresses that are not pods, and that AWS would refuse. A VPC's own ranges need not be private. */
  async unreachable([first, ...others]: readonly DesiredTargets[]): Promise<Set<string>> {
    const targets = first ? [first, ...others].flatMap((desired) => desired.targets) : [];
    const suspects = targets.flatMap(({ id, isAddress }) => (isAddress && isPublicIpv4(id) ? id : []));
    return first && suspects.length > 0 ? this.outside(first.binding, suspects) : new Set();
  }

  cidrsOf(vpcId: string, oldestMs: number): Promise<string[]> {
    const now = this.#deps.clock.now();
    const known = this.#known.get(vpcId);
    if (known && now - known.readAt < oldestMs) return known.cidrs;
    const cidrs = this.#read(vpcId);
    this.#known.set(vpcId, { readAt: now, cidrs });
    cidrs.catch(() => this.#known.delete(vpcId));
    return cidrs;
  }

  /** A VPC that this account cannot see is another account's, and holds none of our addresses. */
  async #read(vpcId: string): Promise<string[]> {
    const call = this.#deps.aws.reads.ec2.send(new DescribeVpcsCommand({ VpcIds: [vpcId] }));
    const [vpc] = (await ignoreErrorCodes(["InvalidVpcID.NotFound"], call))?.Vpcs ?? [];
    const ranges = [
      ...(vpc?.CidrBlockAssociationSet ?? []).map((one) => [one.CidrBlock, one.CidrBlockState?.State]),
      ...(vpc?.Ipv6CidrBlockAssociationSet ?? []).map((one) => [one.Ipv6CidrBlock, one.Ipv6CidrBlockState?.State]),
    ];
    return ranges.flatMap(([cidr, state]) => (cidr && state === "associated" ? [cidr] : []));
  }
}
