import ipaddr from "ipaddr.js";
import { quote } from "../../../common/text.ts";
import { InvalidValue, type Parser, word } from "../../../settings/parsers.ts";
import { autoAssigned } from "../../model/desired.ts";
import { isIpv6 } from "../../model/ranges.ts";

/** Refuses octal, hexadecimal and short forms, which different programs read differently. */
function parseAddress(value: string): ipaddr.IPv4 | ipaddr.IPv6 | undefined {
  if (value.length > 45) return undefined;
  if (ipaddr.IPv4.isValidFourPartDecimal(value)) return ipaddr.IPv4.parse(value);
  return !value.includes("%") && ipaddr.IPv6.isValid(value) ? ipaddr.IPv6.parse(value) : undefined;
}

/** In the form in which EC2 stores it, with the host bits cleared. A bare address is a range of one. */
export const cidr: Parser<string> = {
  type: "CIDR",
  parse(raw) {
    const [, host, bits] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(word(raw)) ?? [];
    const bytes = parseAddress(host ?? "")?.toByteArray();
    const length = Number(bits ?? (bytes?.length ?? 0) * 8);
    if (!bytes || length > bytes.length * 8) {
      throw new InvalidValue(
        `${quote(raw)} is not an address range`,
        "Write a CIDR, as in 10.0.0.0/16 or 2001:db8::/32.",
      );
    }
    const network = bytes.map((byte, index) => byte & (0xff00 >> Math.min(8, Math.max(0, length - index * 8))));
    return `${ipaddr.fromByteArray(network).toString()}/${length}`;
  },
};

export function address(family: "IPv4" | "IPv6"): Parser<string> {
  return {
    type: `${family} address`,
    parse(raw) {
      const parsed = parseAddress(word(raw));
      if (parsed?.kind() === family.toLowerCase()) return parsed.toString();
      const example = family === "IPv4" ? "10.0.1.20" : "2001:db8::20";
      throw new InvalidValue(`${quote(raw)} is not an ${family} address`, `Write one such as ${example}.`);
    },
  };
}

export const sourceNatPrefix: Parser<string> = {
  type: `/80 prefix or ${autoAssigned}`,
  parse(raw) {
    if (word(raw).toLowerCase() === autoAssigned) return autoAssigned;
    const range = cidr.parse(raw);
    if (isIpv6(range) && range.endsWith("/80")) return range;
    throw new InvalidValue(`${quote(raw)} is not an IPv6 prefix of 80 bits`, `Write one, or ${autoAssigned}.`);
  },
};

export function isWithin(addressOrCidr: string, range: string): boolean {
  const host = parseAddress(addressOrCidr.split("/")[0] ?? "");
  const [network, length] = ipaddr.parseCIDR(range);
  return host?.kind() === network.kind() && host.match(network, length);
}
