// The remedies for security groups, authentication and other restrictions.
import { certificateArn, leftBy } from "../../support/sources.ts";
import { edge, flags, site, translationRemedy } from "./translations.ts";

const https = { "certificate-arn": certificateArn("site") };
const office = "203.0.113.0/24";
const own = { "security-groups": "sg-own" };
const unshared = flags({ "enable-backend-security-group": "false" });
const bare = { "disable-nlb-sg": "true" };
const ranges = (range: string) => ({ spec: { loadBalancerSourceRanges: [range] } });
const url = "https://idp.example";
const provider = JSON.stringify({
  issuer: url,
  authorizationEndpoint: url,
  tokenEndpoint: url,
  userInfoEndpoint: url,
  secretName: "login",
});
const login = { ...https, "auth-type": "oidc", "auth-idp-oidc": provider };
const jwt = { "jwt-validation": JSON.stringify({ jwksEndpoint: url, issuer: url }) };
const holding = (data) => ({ facts: { secret: () => data } });
const verify = (trustStore: string, port = 443) => ({
  ...https,
  "mutual-authentication": JSON.stringify([{ port, mode: "verify", trustStore }]),
});
const icmp = (value: string) => edge({ "enable-icmp-for-path-mtu-discovery": value }, leftBy(edge()));
const published = () => ({
  live: leftBy(site()).live,
  status: { loadBalancer: { ingress: [{ hostname: leftBy(site()).live.balancers[0].dnsName }] } },
});

translationRemedy("InvalidAnnotation", "stop managing node rules without the shared group", {
  cause: () => site({ ...own, "manage-backend-security-group-rules": "true" }, unshared),
  says: /Set (\S+) to (false)/,
  follow: (key, value) => site({ ...own, [key]: value }, unshared),
  gives: '"securityGroups":["sg-own"]',
});

translationRemedy("InvalidAnnotation", "make an ALB dual-stack for IPv6 clients", {
  cause: () => site({ "inbound-cidrs": "2001:db8::/32" }),
  says: /set (\S+) to (dualstack)/,
  follow: (key, value) => site({ "inbound-cidrs": "2001:db8::/32", [key]: value }),
  gives: '"source":"2001:db8::/32"',
});

translationRemedy("InvalidAnnotation", "make an NLB dual-stack for IPv6 clients", {
  cause: () => edge({}, ranges("2001:db8::/32")),
  says: /set (\S+) to (dualstack)/,
  follow: (key, value) => edge({ [key]: value }, ranges("2001:db8::/32")),
  gives: '"source":"2001:db8::/32"',
});

translationRemedy("IneffectiveAnnotation", "remove an Ingress's ranges beside its own groups", {
  cause: () => site({ ...own, "inbound-cidrs": office }),
  says: /Put the rules into those groups, and remove it/,
  follow: () => site(own),
  gives: "sg-own",
});

translationRemedy("IneffectiveAnnotation", "remove a Service's prefix lists beside its own groups", {
  cause: () => edge({ ...own, "security-group-prefix-lists": "pl-1" }),
  says: /Put the rules into those groups, and remove it/,
  follow: () => edge(own),
  gives: "sg-own",
});

translationRemedy("IneffectiveAnnotation", "remove a Service's source ranges beside its own groups", {
  cause: () => edge(own, ranges(office)),
  says: /loadBalancerSourceRanges .* and remove it/,
  follow: () => edge(own),
  gives: "sg-own",
});

translationRemedy("IneffectiveAnnotation", "make a new Service that has security groups", {
  cause: () => edge(own, leftBy(edge(bare))),
  says: /make a new Service/,
  follow: () => edge(own),
  gives: "sg-own",
});

translationRemedy("InvalidAnnotation", "undo turning security groups off", {
  cause: () => edge(bare, leftBy(edge())),
  says: /Undo the setting/,
  follow: () => edge({}, leftBy(edge())),
  gives: '"source":"0.0.0.0/0"',
});

translationRemedy("ChangeHeld", "spell the path MTU switch exactly", {
  cause: () => icmp("true"),
  says: /write (\w+)\./,
  follow: (value) => icmp(value),
  gives: '"protocol":"icmp"',
});

translationRemedy("IneffectiveAnnotation", "give an empty restriction a value", {
  cause: () => site({ "inbound-cidrs": "" }, published()),
  says: /(\S+) is empty.* Give it a value/,
  follow: (key) => site({ [key]: office }, published()),
  gives: office,
});

translationRemedy("InvalidAnnotation", "describe the identity provider", {
  cause: () => site({ ...https, "auth-type": "oidc" }),
  says: /Describe it in (\S+)\./,
  follow: (key) => site({ ...https, "auth-type": "oidc", [key]: provider }),
  gives: "authenticate-oidc",
});

translationRemedy("ReferenceNotFound", "put both keys in the Secret", {
  cause: () => site(login, holding({ id: "client" })),
  says: /must hold (\w+) and (\w+)/,
  follow: (id, secret) => site(login, holding({ [id]: "client", [secret]: "secret" })),
  gives: '"clientId":"client"',
});

translationRemedy("InvalidAnnotation", "remove a login beside token validation", {
  cause: () => site({ ...login, ...jwt }),
  says: /Remove it, or \S+\/auth-type/,
  follow: () => site({ ...https, "auth-idp-oidc": provider, ...jwt }),
  gives: "jwt-validation",
});

translationRemedy("ReferenceNotFound", "correct a trust store's name", {
  cause: () => site(verify("missing")),
  says: /correct the name/,
  follow: () => site(verify("clients")),
  gives: "arn:truststore/clients",
});

translationRemedy("IneffectiveAnnotation", "listen on the port of mutual TLS", {
  cause: () => site(verify("clients", 8443)),
  says: /on port (\d+),.* Correct it, or (\S+)\./,
  follow: (port, key) => site({ ...verify("clients", 8443), [key]: `[{"HTTPS": ${port}}]` }),
  gives: "arn:truststore/clients",
});

translationRemedy("ReferenceNotFound", "correct a web ACL's name", {
  cause: () => site({ "wafv2-acl-name": "missing" }),
  says: /correct the name/,
  follow: () => site({ "wafv2-acl-name": "front" }),
  gives: "arn:webacl/front",
});

translationRemedy("IneffectiveAnnotation", "remove the flag that turns WAF off", {
  cause: () => site({ "wafv2-acl-name": "front" }, flags({ "enable-wafv2": "false" })),
  says: /under --enable-wafv2=false\. Remove one or the other/,
  follow: () => site({ "wafv2-acl-name": "front" }),
  gives: "arn:webacl/front",
});

translationRemedy("UnknownAnnotation", "correct the key of a restriction", {
  cause: () => site({ "inbound-cidr": office }),
  says: /could widen access\. Did you mean (\S+)\?/,
  follow: (key) => site({ [key]: office }),
  gives: office,
});
