// The remedies for subnets, and for the addresses in them.
import { factsWith, subnet } from "../../support/sources.ts";
import { edge, site, translationRemedy } from "./translations.ts";

const two = "private-a,private-b";
const plus = (...more) => ({
  facts: { subnets: () => [...factsWith().subnets(), ...more], zoneKinds: () => new Map([["lax", "local-zone"]]) },
});
const local = plus(subnet("subnet-local", "lax"));
const ipv4Only = plus(subnet("subnet-old", "c"));
const byTags = (Name: string[]) =>
  site({}, { spec: { ingressClassName: "tagged" }, params: { tagged: { subnets: { tags: { Name } } } } });
const dual = { "ip-address-type": "dualstack" };
const fixed = (addresses: string, more = {}) => edge({ subnets: two, "private-ipv4-addresses": addresses, ...more });
const nat = { "enable-prefix-for-ipv6-source-nat": "on" };
const prefixes = (list: string[], more = {}) =>
  edge({ ...dual, subnets: two, "source-nat-ipv6-prefixes": list.join(), ...more });
const [inA, inB] = ["2001:db8:0:1::/80", "2001:db8:0:2::/80"];
const ipv6 = { subnets: "private-a", "ipv6-addresses": "2001:db8:0:1::20" };

translationRemedy("NoUsableSubnets", "name subnets of one kind of zone", {
  cause: () => site({ subnets: "private-a,subnet-local" }, local),
  says: /Name subnets of one kind of zone/,
  follow: () => site({ subnets: "subnet-local" }, local),
  gives: "subnet-local",
});

translationRemedy("NoUsableSubnets", "keep one in each zone", {
  cause: () => site({ subnets: `${two},public-a` }),
  says: /(\S+) and \S+ are in a\. Keep one in each zone/,
  follow: (kept) => site({ subnets: `${kept},private-b` }),
  gives: "subnet-private-a",
});

translationRemedy("NoUsableSubnets", "use ipv4 in a subnet with no IPv6 range", {
  cause: () => site({ ...dual, subnets: "private-a,subnet-old" }, ipv4Only),
  says: /or use (\w+)\./,
  follow: (type) => site({ "ip-address-type": type, subnets: "private-a,subnet-old" }, ipv4Only),
  gives: "subnet-old",
});

translationRemedy("NoUsableSubnets", "change the tags that the class selects by", {
  cause: () => byTags(["private-a"]),
  says: /change spec\.subnets\.tags/,
  follow: () => byTags(["private-*"]),
  gives: "subnet-private-b",
});

translationRemedy("ReferenceNotFound", "remove a subnet that does not exist", {
  cause: () => site({ subnets: `${two},gone` }),
  says: /Correct it, or remove it/,
  follow: () => site({ subnets: two }),
  gives: "subnet-private-b",
});

translationRemedy("InvalidAnnotation", "give an address for each subnet", {
  cause: () => fixed("10.0.0.9"),
  says: /Give one for each of subnet-private-a and subnet-private-b/,
  follow: () => fixed("10.0.0.9,10.0.1.9"),
  gives: '"privateIpv4":"10.0.1.9"',
});

translationRemedy("InvalidAnnotation", "give an address in the range that it shows", {
  cause: () => fixed("10.0.0.9,10.0.0.10"),
  says: /\(([\d.]+)\.0\/24.* Give one in each subnet/,
  follow: (network) => fixed(`10.0.0.9,${network}.9`),
  gives: '"privateIpv4":"10.0.1.9"',
});

translationRemedy("InvalidAnnotation", "state the scheme that private addresses need", {
  cause: () => fixed("10.0.0.9,10.0.1.9", { scheme: "internet-facing" }),
  says: /State the scheme (\w+),/,
  follow: (scheme) => fixed("10.0.0.9,10.0.1.9", { scheme }),
  gives: '"privateIpv4":"10.0.1.9"',
});

translationRemedy("InvalidAnnotation", "become dual-stack for IPv6 addresses", {
  cause: () => edge(ipv6),
  says: /Set (\S+) to (\w+)/,
  follow: (key, value) => edge({ ...ipv6, [key]: value }),
  gives: '"ipv6":"2001:db8:0:1::20"',
});

translationRemedy("InvalidAnnotation", "become dual-stack for source NAT", {
  cause: () => edge(nat),
  says: /Set (\S+) to (\w+)/,
  follow: (key, value) => edge({ ...nat, [key]: value }),
  gives: '"ipAddressType":"dualstack"',
});

translationRemedy("InvalidAnnotation", "turn source NAT on for its prefixes", {
  cause: () => prefixes([inA, inB]),
  says: /Set (\S+) to (on)/,
  follow: (key, value) => prefixes([inA, inB], { [key]: value }),
  gives: inB,
});

translationRemedy("InvalidAnnotation", "list prefixes in the order of the subnets", {
  cause: () => prefixes([inB, inA], nat),
  says: /List the prefixes in the order of the subnets/,
  follow: () => prefixes([inA, inB], nat),
  gives: inB,
});
