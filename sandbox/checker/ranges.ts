// Ranges of clients: CIDRs, or the IDs of prefix lists and security groups, which equal only themselves.
import { addressAt, cidrContains } from "../aws/ec2/addresses.ts";

export const everyone: readonly string[] = ["0.0.0.0/0", "::/0"];
const stranger = "198.51.100.1";

export const isCidr = (range: string): boolean => range.includes("/");

function contains(outer: string, inner: string): boolean {
  if (!isCidr(inner)) return outer === inner || outer === everyone[0];
  const [address = "", bits] = inner.split("/");
  return isCidr(outer) && Number(outer.split("/")[1]) <= Number(bits) && cidrContains(outer, address);
}

export function isWithin(ranges: readonly string[], range: string): boolean {
  return ranges.some((outer) => contains(outer, range));
}

/** Two CIDRs are either nested or disjoint. */
export function intersection(a: readonly string[], b: readonly string[]): string[] {
  return [...new Set([...a.filter((range) => isWithin(b, range)), ...b.filter((range) => isWithin(a, range))])];
}

export function clientIn(range: string): string {
  return range === everyone[0] || !isCidr(range) ? stranger : addressAt(range, /\/(32|128)$/.test(range) ? 0 : 1);
}

export const hasClient = (ranges: readonly string[], address: string): boolean =>
  ranges.some((range) => isCidr(range) && cidrContains(range, address));
