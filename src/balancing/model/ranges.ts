// The sources that a security group admits: CIDRs, prefix lists and other security groups.
import ipaddr from "ipaddr.js";
import { unique } from "../../common/collections.ts";

export const everyIpv4 = "0.0.0.0/0";
export const everyIpv6 = "::/0";

export const isIpv6 = (addressOrCidr: string): boolean => addressOrCidr.includes(":");
export const isCidr = (source: string): boolean => ipaddr.isValidCIDR(source);

/** What a prefix list or a security group holds is not read, so only everyone is sure to contain it. */
export function contains(wide: string, narrow: string): boolean {
  if (wide === narrow) return true;
  if (!isCidr(narrow)) return wide === everyIpv4;
  if (!isCidr(wide)) return false;
  const [[network, length], [inner, innerLength]] = [ipaddr.parseCIDR(wide), ipaddr.parseCIDR(narrow)];
  return network.kind() === inner.kind() && length <= innerLength && inner.match(network, length);
}

/** False only when no client can be in both. */
export const mayShareClients = (a: string, b: string): boolean =>
  !isCidr(a) || !isCidr(b) || contains(a, b) || contains(b, a);

export function notWithin(sources: readonly string[], others: readonly string[]): string[] {
  return sources.filter((source) => !others.includes(source) && !others.some((other) => contains(other, source)));
}

export function intersection(a: readonly string[], b: readonly string[]): string[] {
  const within = (some: readonly string[], others: readonly string[]): string[] =>
    some.filter((source) => others.some((other) => contains(other, source)));
  return unique([...within(a, b), ...within(b, a)]);
}

/** `sources` less the clients that `allowed` certainly lacks. */
export function narrowedTo(sources: readonly string[], allowed: readonly string[]): readonly string[] {
  const hasUnknownClients = notWithin(allowed, sources).some((source) => !isCidr(source));
  return hasUnknownClients || notWithin(sources, allowed).length === 0 ? sources : intersection(sources, allowed);
}
