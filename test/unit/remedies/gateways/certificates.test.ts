import { gateway, grant, listener } from "../../../support/gateways.ts";
import { certificateArn } from "../../../support/sources.ts";
import { forHost, gatewayRemedy, second, site, withListener } from "./translation-cases.ts";

const secure = (more = {}) => [gateway("alb", [listener("HTTPS:443:a.example.com", more)]), site];
gatewayRemedy("IneffectiveField", "certificateRefs under upstream's class", {
  bad: secure({ tls: { certificateRefs: [{ name: "tls" }] } }),
  says: /Remove the listener's tls/,
  good: secure(),
});

const importing = (ref: object) => withListener(second("HTTPS:443", { tls: { certificateRefs: [ref] } }));
gatewayRemedy("CertificateNotFound", "a certificateRef of another kind", {
  reason: "InvalidCertificateRef",
  bad: importing({ kind: "ConfigMap", name: "tls" }),
  says: /of kind "ConfigMap". Name a Secret/,
  good: importing({ name: "tls" }),
  gives: '"kind":"import"',
});
gatewayRemedy("RefNotPermitted", "a Secret of another namespace", {
  reason: "RefNotPermitted",
  bad: importing({ namespace: "data", name: "tls" }),
  says: /in namespace data, from kind Gateway in namespace shop to kind Secret/,
  good: [...importing({ namespace: "data", name: "tls" }), grant("data", "Gateway", "Secret")],
  gives: '"kind":"import"',
});
const [withRefs] = secure({ tls: { certificateRefs: [{ name: "tls" }] } });
gatewayRemedy("IneffectiveField", "certificateRefs that are to be imported", {
  bad: [withRefs, site],
  says: /annotating the Gateway with ballast\/import-certificates=true/,
  good: [
    { ...withRefs, metadata: { ...withRefs.metadata, annotations: { "ballast/import-certificates": "true" } } },
    site,
  ],
  gives: '"kind":"import"',
});

const https = (hostname: string, more = [site]) => withListener(second(`HTTPS:443${hostname}`), more);
const none = { facts: { certificates: () => [] } };
gatewayRemedy("CertificateNotFound", "a listener's hostname", {
  reason: "InvalidCertificateRef",
  bad: https(":a.example.com"),
  options: none,
  says: /"a.example.com". Request or import one/,
  good: https(":a.example.com"),
  gives: certificateArn("wildcard"),
});
gatewayRemedy("CertificateNotFound", "no hostname at all", {
  reason: "InvalidCertificateRef",
  bad: https(""),
  says: /Give it or a route such a hostname/,
  good: https("", [forHost("a.example.com")]),
  gives: certificateArn("wildcard"),
});
