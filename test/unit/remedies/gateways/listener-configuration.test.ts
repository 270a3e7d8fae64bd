import { onPort, pairs } from "../../../support/gateway-configurations.ts";
import { editRemedy, https, ineffectiveRemedy, invalidRemedy, nlb, nothing } from "./configuration-cases.ts";

ineffectiveRemedy(
  "let the Gateway's entry win",
  { ...https, ofClass: onPort("HTTPS:443"), own: onPort("HTTPS:443", { sslPolicy: "strict" }) },
  /names the same listener. Remove it, or set (\w+) to (\S+) in/,
  (field, value) => ({ ofClass: { ...onPort("HTTPS:443"), [field]: value } }),
  "strict",
);
ineffectiveRemedy(
  "make one entry of two",
  {
    ...https,
    own: {
      listenerConfigurations: [{ protocolPort: "HTTPS:443", sslPolicy: "strict" }, ...https.own.listenerConfigurations],
    },
  },
  /Make one entry of the two/,
  { own: onPort("HTTPS:443", { sslPolicy: "strict" }) },
  "strict",
);

const passthrough = { ...nlb, listeners: [{ name: "tls", protocol: "TLS", port: 443, tls: { mode: "Passthrough" } }] };
const idle = (protocolPort: string) => ({
  own: { listenerConfigurations: [{ protocolPort, listenerAttributes: pairs({ "tcp.idle_timeout.seconds": "400" }) }] },
});
ineffectiveRemedy(
  "name the load balancer's protocol",
  { ...passthrough, ...idle("TLS:443") },
  /has no listener TLS:443, so the entry has no effect. Write (\S+), or/,
  idle,
  '"400"',
);
ineffectiveRemedy(
  "name a port that exists",
  { ...nlb, ...idle("TCP:81") },
  /Write (\S+), or remove the entry/,
  idle,
  '"400"',
);
ineffectiveRemedy(
  "take a certificate from a plain listener",
  { own: onPort("HTTP:80") },
  /with the protocol HTTP. Remove it/,
  nothing,
);
editRemedy(
  "UnsupportedFeature",
  "do without QUIC",
  { ...nlb, listeners: ["UDP:80"], own: { listenerConfigurations: [{ protocolPort: "UDP:80", quicEnabled: true }] } },
  /does not serve QUIC.*Remove it/,
  { ...nothing, routes: [] },
);
const clients = (mutualAuthentication: object) => ({ ...https, own: onPort("HTTPS:443", { mutualAuthentication }) });
invalidRemedy(
  "keep only the mode",
  clients({ mode: "off", trustStore: "a" }),
  /Keep only mode/,
  clients({ mode: "off" }),
);
