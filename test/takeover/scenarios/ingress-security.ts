import { action, prefix, type ScenarioBuilder, type Scenarios } from "../scenario-builder.ts";

const ip = { "target-type": "ip" };
const https = (s: ScenarioBuilder) => ({ ...ip, "certificate-arn": s.certificate });
const bothPorts = { "listen-ports": [{ HTTP: 80 }, { HTTPS: 443 }] };
const issuer = "https://login.example.com";

export function oidc(s: ScenarioBuilder, rest = {}) {
  s.add("v1", "Secret", { name: "oidc" }, { stringData: { clientID: "shop\n", clientSecret: "made-up\n" } });
  const endpoints = {
    authorizationEndpoint: `${issuer}/a`,
    tokenEndpoint: `${issuer}/t`,
    userInfoEndpoint: `${issuer}/u`,
  };
  return { "auth-type": "oidc", "auth-idp-oidc": { issuer, ...endpoints, secretName: "oidc", ...rest } };
}

export const cognito = {
  "auth-type": "cognito",
  "auth-idp-cognito": {
    userPoolARN: "arn:aws:cognito-idp:us-west-2:111122223333:userpool/us-west-2_example",
    userPoolClientID: "shop",
    userPoolDomain: "shop-login",
  },
};

export const ingressSecurity: Scenarios = {
  certificates(s) {
    s.app();
    const [second, third] = ["b", "c"].map(
      (host) => s.aws.acm.addCertificate({ domains: [`${host}.named.example`] }).arn,
    );
    const group = { ...ip, "group.name": s.name, "ssl-policy": "ELBSecurityPolicy-TLS13-1-2-2021-06" };
    s.ingress({ ...group, "certificate-arn": `${second},${s.certificate}` }, { name: "a", host: "a.example.com" });
    s.ingress({ ...group, "certificate-arn": `${third},${second}` }, { name: "b", host: "b.example.com" });
  },
  "acm-discovery"(s) {
    s.app();
    const { acm } = s.aws;
    acm.addCertificate({ domains: ["*.found.example"] });
    acm.addCertificate({ domains: ["shop.found.example"], keyAlgorithm: "EC_prime256v1" });
    acm.addCertificate({ domains: ["unrelated.example", "only-tls.example"], type: "IMPORTED" });
    acm.addCertificate({ domains: ["shop.found.example"], status: "EXPIRED" });
    const spec = { tls: [{ hosts: ["only-tls.example"] }] };
    s.ingress({ ...ip, "listen-ports": [{ HTTPS: 443 }] }, { host: "shop.found.example", spec });
  },
  "ssl-redirect"(s) {
    s.app();
    const group = { "group.name": s.name };
    s.ingress({ ...https(s), ...group, ...bothPorts, "ssl-redirect": "443" }, { name: "a", host: "a.example.com" });
    s.ingress({ ...https(s), ...group, ...bothPorts }, { name: "b", host: "b.example.com" });
  },
  "oidc-login"(s) {
    s.app();
    s.ingress({
      ...https(s),
      ...bothPorts,
      ...oidc(s, { authenticationRequestExtraParams: { prompt: "login" } }),
      "auth-scope": "email openid",
      "auth-session-cookie": "shop-session",
      "auth-session-timeout": "3600",
      "auth-on-unauthenticated-request": "deny",
    });
  },
  "oidc-default"(s) {
    s.app();
    s.ingress({ ...https(s), ...oidc(s) }, { spec: { rules: undefined, defaultBackend: prefix("/").backend } });
  },
  "cognito-login"(s) {
    s.app();
    s.app("open", { annotations: { "auth-type": "none" } });
    s.ingress(
      {
        ...https(s),
        ...cognito,
        "actions.hello": { type: "fixed-response", fixedResponseConfig: { statusCode: "200" } },
      },
      { paths: [prefix("/open", "open"), prefix("/shop"), action("/hello", "hello")] },
    );
  },
  "jwt-validation"(s) {
    s.app();
    const additionalClaims = [
      { format: "string-array", name: "groups", values: ["ops", "admin"] },
      { format: "single-string", name: "aud", values: ["shop"] },
    ];
    s.ingress({
      ...https(s),
      ...bothPorts,
      "jwt-validation": { jwksEndpoint: `${issuer}/keys`, issuer, additionalClaims },
    });
  },
  "mutual-tls"(s) {
    s.app();
    const { arn } = s.aws.elb.addTrustStore(s.name);
    s.ingress({
      ...https(s),
      "listen-ports": [443, 444, 445, 446, 447].map((port) => ({ HTTPS: port })),
      "mutual-authentication": [
        { port: 443, mode: "verify", trustStore: s.name },
        {
          port: 444,
          mode: "verify",
          trustStore: arn,
          ignoreClientCertificateExpiry: true,
          advertiseTrustStoreCaNames: "on",
        },
        { port: 445, mode: "passthrough" },
        { port: 446, mode: "off" },
      ],
    });
  },
  "inbound-sources"(s) {
    s.app();
    const lists = { "security-group-prefix-lists": s.aws.ec2.addPrefixList().id };
    s.ingress({ ...https(s), ...bothPorts, ...lists, "inbound-cidrs": "192.0.2.0/24,198.51.100.0/24" });
    s.ingress({ ...ip, ...lists }, { name: "lists-only" });
  },
  "own-groups"(s) {
    s.app();
    const [id] = [s.securityGroup("-a"), s.securityGroup("-b")];
    s.ingress({ ...ip, "security-groups": `${s.name}-b,${id}` });
    s.ingress({ ...ip, "security-groups": id, "manage-backend-security-group-rules": "true" }, { name: "managed" });
  },
  "waf-and-shield"(s) {
    s.app();
    s.aws.shield.subscribed = true;
    const { arn } = s.aws.waf.addWebAcl(s.name);
    s.ingress({ ...ip, scheme: "internet-facing", "wafv2-acl-arn": arn, "shield-advanced-protection": "true" });
    s.ingress({ ...ip, "wafv2-acl-name": s.name }, { name: "by-name" });
    s.ingress({ ...ip, "wafv2-acl-arn": "none", "shield-advanced-protection": "false" }, { name: "neither" });
  },
};
