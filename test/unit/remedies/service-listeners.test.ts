// The remedies for a Service's ports and TLS.
import { certificateArn, leftBy } from "../../support/sources.ts";
import { edge, translationRemedy } from "./translations.ts";

const ports = (...list: [protocol: string, nodePort: number][]) => ({
  spec: {
    ports: list.map(([protocol, nodePort]) => ({ name: protocol, protocol, port: 53, targetPort: 53, nodePort })),
  },
});
const both = ports(["TCP", 30053], ["UDP", 30053]);
const joined = { "enable-tcp-udp-listener": "true" };
const tls = { "ssl-cert": certificateArn("edge") };
const after = (before, annotations, options = {}) =>
  edge(annotations, { ...options, ...leftBy(edge(before, options)) });
const encrypted = { ...tls, "backend-protocol": "ssl" };
const hasTlsTargets = /"targetGroups":.*"protocol":"TLS"/;

translationRemedy("InvalidPort", "use TCP in place of SCTP", {
  cause: () => edge({}, ports(["SCTP", 30053])),
  says: /Use (\w+) or/,
  follow: (protocol) => edge({}, ports([protocol, 30053])),
  gives: '"port":53,"protocol":"TCP"',
});

translationRemedy("InvalidPort", "give TCP and UDP one node port", {
  cause: () => edge(joined, ports(["TCP", 30053], ["UDP", 30054])),
  says: /Give both entries the same nodePort/,
  follow: () => edge(joined, both),
  gives: "TCP_UDP",
});

translationRemedy("ChangeHeld", "state that a joined port is to serve both protocols", {
  cause: () => after(joined, {}, both),
  says: /(\S+): it is not set.* Set it to (true)/,
  follow: (key, value) => after(joined, { [key]: value }, both),
  gives: "TCP_UDP",
});

translationRemedy("ChangeHeld", "spell the backend protocol exactly", {
  cause: () => after(tls, { ...tls, "backend-protocol": "https" }),
  says: /Write (\w+) to encrypt/,
  follow: (value) => after(tls, { ...tls, "backend-protocol": value }),
  gives: hasTlsTargets,
});

translationRemedy("IneffectiveAnnotation", "write a backend protocol that it offers", {
  cause: () => after(tls, { ...tls, "backend-protocol": "secure" }),
  says: /plain TCP\..*\b(ssl)\b/,
  follow: (value) => after(tls, { ...tls, "backend-protocol": value }),
  gives: hasTlsTargets,
});

translationRemedy("ChangeHeld", "continue to encrypt to the targets", {
  cause: () => after(encrypted, { ...tls, "backend-protocol": "*" }),
  says: /or (\w+) to continue/,
  follow: (value) => after(encrypted, { ...tls, "backend-protocol": value }),
  gives: hasTlsTargets,
});

translationRemedy("ChangeHeld", "remove the asterisk to use TLS on every port", {
  cause: () => after({}, { ...tls, "ssl-ports": "*" }),
  says: /To use TLS on every port, remove the annotation/,
  follow: () => after({}, tls),
  gives: '"port":80,"protocol":"TLS"',
});

translationRemedy("ChangeHeld", "write true in place of the cloud provider's range", {
  cause: () => after({ scheme: "internet-facing" }, { internal: "0.0.0.0/0" }),
  says: /an internal one, write (\w+)/,
  follow: (internal) => after({ scheme: "internet-facing" }, { internal }),
  gives: '"scheme":"internal"',
});

translationRemedy("ChangeHeld", "spell the target type exactly", {
  cause: () => after({}, { "nlb-target-type": "IP" }),
  says: /pod addresses, write (\w+)/,
  follow: (type) => after({}, { "nlb-target-type": type }),
  gives: '"targetType":"ip"',
});
