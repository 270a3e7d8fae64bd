import ipaddr from "ipaddr.js";
import { refuse } from "../wire/errors.ts";
import type { Subnet } from "./state.ts";

/** AWS keeps the first four addresses of a subnet, and the last. */
const reservedAtStart = 4;
const reserved = 5;

export function isIpv6(addressOrCidr: string): boolean {
  return addressOrCidr.includes(":");
}

export function isAddress(text: string): boolean {
  return ipaddr.IPv4.isValidFourPartDecimal(text) || ipaddr.IPv6.isValid(text);
}

/** The block with its host bits cleared, as EC2 stores it; nothing if it is malformed. */
export function canonicalCidr(cidr: string): string | undefined {
  const [address = "", bits] = cidr.split("/");
  if (!isAddress(address) || !ipaddr.isValidCIDR(cidr)) return undefined;
  return `${(isIpv6(cidr) ? ipaddr.IPv6 : ipaddr.IPv4).networkAddressFromCIDR(cidr)}/${Number(bits)}`;
}

export function cidrContains(cidr: string, address: string): boolean {
  // Left to guess the family, the library tries IPv6 first and throws, which is slow.
  const family = isIpv6(cidr) ? ipaddr.IPv6 : ipaddr.IPv4;
  return isIpv6(cidr) === isIpv6(address) && family.parse(address).match(family.parseCIDR(cidr));
}

function toNumber(addressOrCidr: string): bigint {
  const bytes = ipaddr.parse(addressOrCidr.replace(/\/.*/, "")).toByteArray();
  return BigInt(`0x${Buffer.from(bytes).toString("hex")}`);
}

/** The address `offset` places into a block. */
export function addressAt(cidr: string, offset: number | bigint): string {
  const hex = (toNumber(cidr) + BigInt(offset)).toString(16).padStart(isIpv6(cidr) ? 32 : 8, "0");
  return ipaddr.fromByteArray([...Buffer.from(hex, "hex")]).toString();
}

function offsetOf(subnet: Subnet, addressOrCidr: string): number {
  return Number(toNumber(addressOrCidr) - toNumber(subnet.cidr));
}

export function blockSize(ipv4Cidr: string): number {
  return 2 ** (32 - Number(ipv4Cidr.split("/")[1]));
}

export function freeAddressCount(subnet: Subnet): number {
  return blockSize(subnet.cidr) - reserved - subnet.used.size;
}

function isOffsetFree(subnet: Subnet, offset: number): boolean {
  return offset >= reservedAtStart && offset < blockSize(subnet.cidr) - 1 && !subnet.used.has(offset);
}

export function isAddressFree(subnet: Subnet, address: string): boolean {
  return isOffsetFree(subnet, offsetOf(subnet, address));
}

export function claimAddress(subnet: Subnet, address: string): string {
  subnet.used.add(offsetOf(subnet, address));
  return address;
}

/** Takes an aligned run of `count` IPv4 addresses, and gives the first. */
export function allocate(subnet: Subnet, count = 1): string {
  const size = blockSize(subnet.cidr);
  const first = Math.ceil(subnet.cursor / count) * count;
  for (let step = 0; step < size; step += count) {
    const start = (first + step) % size;
    const run = Array.from({ length: count }, (_, index) => start + index);
    if (!run.every((offset) => isOffsetFree(subnet, offset))) continue;
    for (const offset of run) subnet.used.add(offset);
    subnet.cursor = start + count;
    return addressAt(subnet.cidr, start);
  }
  return refuse("InsufficientFreeAddressesInSubnet", `There are not enough free addresses in subnet '${subnet.id}'.`);
}

/** Gives back an IPv4 address or prefix. IPv6 addresses are never reused. */
export function release(subnet: Subnet, addressOrCidr: string): void {
  if (isIpv6(addressOrCidr)) return;
  const start = offsetOf(subnet, addressOrCidr);
  const count = addressOrCidr.includes("/") ? blockSize(addressOrCidr) : 1;
  for (let offset = start; offset < start + count; offset++) subnet.used.delete(offset);
}

export function allocateIpv6(subnet: Subnet, what: "address" | "prefix"): string {
  const block = subnet.ipv6Cidr ?? refuse("InvalidParameterValue", `Subnet ${subnet.id} has no IPv6 CIDR block`);
  const serial = BigInt(++subnet.ipv6Serial);
  return what === "address" ? addressAt(block, 0x1000n + serial) : `${addressAt(block, serial << 48n)}/80`;
}

export function canonicalAddress(address: string): string {
  return ipaddr.parse(address).toString();
}
