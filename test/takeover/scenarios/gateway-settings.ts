import {
  alb,
  at,
  certified,
  defaultGroups,
  groupsOf,
  httpRoute,
  listener,
  nlb,
  pairs,
  plain,
  pods,
  rule,
  ruleConfiguration,
  secure,
  tcpRoute,
  terminating,
  to,
  udpRoute,
} from "../gateway-builder.ts";
import { http, type ScenarioBuilder, type Scenarios } from "../scenario-builder.ts";
import { subnets } from "./ingress-balancers.ts";
import { oidc } from "./ingress-security.ts";
import { dns } from "./services.ts";

const issuer = "https://login.example.com";
const session = {
  scope: "email openid",
  sessionCookieName: "shop-session",
  sessionTimeout: 3600,
  onUnauthenticatedRequest: "deny",
  authenticationRequestExtraParams: { prompt: "login" },
};
const pool = {
  userPoolArn: "arn:aws:cognito-idp:us-west-2:111122223333:userpool/us-west-2_example",
  userPoolClientId: "shop",
  userPoolDomain: "shop-login",
};
export const cognitoLogin = { type: "authenticate-cognito", authenticateCognitoConfig: pool };

const everyProperty = (name: string) => ({
  targetGroupName: name,
  targetType: "ip",
  ipAddressType: "ipv4",
  protocol: "HTTPS",
  protocolVersion: "HTTP1",
  targetControlPort: 3000,
  enableMultiCluster: true,
  nodeSelector: { matchLabels: { pool: "web" } },
  targetGroupAttributes: pairs({ "deregistration_delay.timeout_seconds": "20", "slow_start.duration_seconds": "30" }),
  tags: { owner: name },
  healthCheckConfig: {
    healthCheckProtocol: "HTTP",
    healthCheckPort: "9090",
    healthCheckPath: "/ready",
    healthCheckInterval: 20,
    healthCheckTimeout: 7,
    healthyThresholdCount: 4,
    unhealthyThresholdCount: 5,
    matcher: { httpCode: "200,204", grpcCode: "0" },
  },
});

/** The class's and the Gateway's configurations disagree on all that they can. */
const merging = (mergingMode: string) => (s: ScenarioBuilder) => {
  s.app();
  s.app("api");
  groupsOf(s, "api", { tags: { owner: "api" }, healthCheckConfig: { healthCheckPath: "/api" } });
  const side = (owner: string, number: number) => ({
    sourceRanges: [`192.0.${number}.0/24`],
    tags: { owner, [owner]: "yes" },
    loadBalancerAttributes: pairs({
      "idle_timeout.timeout_seconds": `${number}00`,
      [`routing.http${number === 2 ? "2" : ".drop_invalid_header_fields"}.enabled`]: `${number !== 2}`,
    }),
    ...defaultGroups(
      s,
      `of-${owner}`,
      {
        tags: { owner, [owner]: "yes" },
        healthCheckConfig: number === 2 ? { healthCheckInterval: 20 } : { healthCheckTimeout: 9 },
        ...(number === 2 && { targetType: "ip" }),
      },
      {
        routeConfigurations: [
          { routeIdentifier: { kind: "HTTPRoute" }, targetGroupProps: { tags: { [`route-${owner}`]: "yes" } } },
        ],
      },
    ),
  });
  const policy = { sslPolicy: "ELBSecurityPolicy-TLS13-1-2-2021-06" };
  const attributes = pairs({ "routing.http.response.server.enabled": "false" });
  const listenerConfigurations = [
    ...certified(s).listenerConfigurations,
    { protocolPort: "HTTP:80", listenerAttributes: attributes },
  ];
  alb(s, {
    listeners: [plain, secure],
    ofClass: { mergingMode, ...side("class", 2), ...certified(s, "HTTPS:443", policy), scheme: "internet-facing" },
    own: { ...side("gateway", 3), listenerConfigurations, ipAddressType: "dualstack" },
  });
  httpRoute(s, [rule("/"), rule("/api", { backendRefs: [to("api")] })]);
};

export const gatewaySettings: Scenarios = {
  "gw-balancer"(s) {
    pods(s);
    alb(s, {
      own: {
        loadBalancerName: "Edge-1",
        scheme: "internet-facing",
        ipv4IPAMPoolId: "ipam-pool-0123456789abcdef0",
        minimumLoadBalancerCapacity: { capacityUnits: 200 },
        loadBalancerAttributes: pairs({ "idle_timeout.timeout_seconds": "120", "deletion_protection.enabled": "true" }),
        tags: { team: "edge" },
        listenerConfigurations: [
          { protocolPort: "HTTP:80", listenerAttributes: pairs({ "routing.http.response.server.enabled": "false" }) },
        ],
      },
    });
    httpRoute(s);
  },
  "gw-subnets"(s) {
    subnets(s, 20, { tags: { tier: "edge" } });
    alb(s, { own: { loadBalancerSubnets: ["b", "a"].map((zone) => ({ identifier: `${s.name}-${zone}` })) } });
    alb(s, { name: "selected", own: { loadBalancerSubnetsSelector: { tier: ["edge", "dmz"] } } });
  },
  "gw-outpost"(s) {
    const [identifier] = subnets(s, 22, {
      outpostArn: "arn:aws:outposts:us-west-2:111122223333:outpost/op-0123456789abcdef0",
    });
    alb(s, {
      own: { loadBalancerSubnets: [{ identifier }], customerOwnedIpv4Pool: "ipv4pool-coip-0123456789abcdef0" },
    });
  },
  "gw-sources"(s) {
    const securityGroupPrefixes = [s.aws.ec2.addPrefixList().id];
    const sources = { sourceRanges: ["192.0.2.0/24", "2001:db8:ff::/48"], securityGroupPrefixes, enableICMP: true };
    alb(s, { listeners: [plain, listener("HTTP", 81)], own: { ...sources, ipAddressType: "dualstack" } });
    alb(s, { name: "ipv4", own: sources });
    alb(s, { name: "lists", own: { sourceRanges: [], securityGroupPrefixes } });
  },
  "gw-own-groups"(s) {
    pods(s);
    const [id] = [s.securityGroup("-a"), s.securityGroup("-b")];
    alb(s, { own: { securityGroups: [`${s.name}-b`, id] } });
    alb(s, { name: "managed", own: { securityGroups: [id], manageBackendSecurityGroupRules: true } });
    for (const name of ["edge", "managed"]) httpRoute(s, undefined, { name, parent: { name } });
  },
  "gw-waf-and-shield"(s) {
    s.aws.shield.subscribed = true;
    const wafV2 = { webACL: s.aws.waf.addWebAcl(s.name).arn };
    alb(s, { ofClass: { scheme: "internet-facing", wafV2, shieldConfiguration: { enabled: true } } });
  },
  "gw-certificates"(s) {
    pods(s);
    const certificates = ["b", "c"].map((host) => s.aws.acm.addCertificate({ domains: [`${host}.named.example`] }).arn);
    const listenerConfigurations = [
      {
        protocolPort: "HTTPS:443",
        defaultCertificate: s.certificate,
        certificates,
        sslPolicy: "ELBSecurityPolicy-TLS13-1-2-2021-06",
      },
      { protocolPort: "HTTPS:444", certificates: certificates.toReversed() },
    ];
    const placeholder = { tls: { certificateRefs: [{ name: "placeholder" }] } };
    alb(s, { listeners: [secure, listener("HTTPS", 444, placeholder)], own: { listenerConfigurations } });
    httpRoute(s);
  },
  "gw-discovery"(s) {
    pods(s);
    for (const domain of ["*.found.example", "own.example", "unrelated.example"])
      s.aws.acm.addCertificate({ domains: [domain] });
    alb(s, { listeners: [{ ...secure, hostname: "*.found.example" }, listener("HTTPS", 444)] });
    httpRoute(s, undefined, { hostnames: ["shop.found.example", "own.example"] });
  },
  "gw-mutual-tls"(s) {
    const { arn } = s.aws.elb.addTrustStore(s.name);
    const modes = [
      { mode: "verify", trustStore: s.name },
      { mode: "verify", trustStore: arn, ignoreClientCertificateExpiry: true, advertiseTrustStoreCaNames: "on" },
      { mode: "passthrough" },
      { mode: "off" },
    ];
    const listenerConfigurations = modes.flatMap(
      (mutualAuthentication, index) =>
        certified(s, `HTTPS:${443 + index}`, { mutualAuthentication }).listenerConfigurations,
    );
    alb(s, { listeners: modes.map((_mode, index) => listener("HTTPS", 443 + index)), own: { listenerConfigurations } });
    pods(s);
    httpRoute(s);
  },
  "gw-prefer-class": merging("prefer-gateway-class"),
  "gw-prefer-gateway": merging("prefer-gateway"),
  "gw-target-groups"(s) {
    s.app();
    groupsOf(s, "web", everyProperty("gw-named"), { targetReference: { group: "", kind: "Service", name: "web" } });
    const ports = [http, { name: "health", port: 81, targetPort: 8081 }];
    const byName = { healthCheckConfig: { healthCheckPort: "health" } };
    pods(s, "controlled", { ports }, { ...byName, targetControlPort: 3000 });
    s.app("nodes", { ports });
    groupsOf(s, "nodes", {
      ...byName,
      nodeSelector: { matchExpressions: [{ key: "pool", operator: "In", values: ["batch"] }] },
    });
    alb(s);
    httpRoute(
      s,
      ["web", "controlled", "nodes"].map((name) => rule(`/${name}`, { backendRefs: [to(name)] })),
    );
  },
  "gw-route-entries"(s) {
    s.app();
    const entry = (routeIdentifier: object, targetGroupProps: object) => ({
      routeIdentifier: { kind: "HTTPRoute", ...routeIdentifier },
      targetGroupProps,
    });
    const routeConfigurations = [
      entry({}, { tags: { entry: "kind" } }),
      entry({ namespace: s.name }, { tags: { entry: "namespace" }, targetType: "ip" }),
      entry({ namespace: s.name, name: "exact" }, everyProperty("gw-exact")),
    ];
    groupsOf(
      s,
      "web",
      { tags: { entry: "none", team: "shop" }, healthCheckConfig: { healthCheckInterval: 30 } },
      { routeConfigurations },
    );
    alb(s);
    for (const name of ["exact", "other"]) httpRoute(s, [rule(`/${name}`)], { name });
  },
  "gw-rule-settings"(s) {
    pods(s);
    pods(s, "canary");
    alb(s);
    const acting = (name: string, action: object) => ruleConfiguration(s, name, { actions: [action] });
    const sticky = {
      type: "forward",
      forwardConfig: { targetGroupStickinessConfig: { enabled: true, durationSeconds: 600 } },
    };
    const answer = { statusCode: 418, contentType: "application/json", messageBody: '{"tea": true}' };
    const office = { field: "source-ip", sourceIPConfig: { values: ["192.0.2.0/24", "198.51.100.7/32"] } };
    const redirect = { type: "RequestRedirect", requestRedirect: { scheme: "https" } };
    httpRoute(s, [
      rule("/sticky", { backendRefs: [to(), to("canary")], filters: [acting("sticky", sticky)] }),
      rule("/loose", {
        backendRefs: [to(), to("canary")],
        filters: [acting("loose", { type: "forward", forwardConfig: {} })],
      }),
      rule("/tea", { filters: [acting("tea", { type: "fixed-response", fixedResponseConfig: answer })] }),
      rule("/gone", {
        backendRefs: undefined,
        filters: [acting("gone", { type: "fixed-response", fixedResponseConfig: { statusCode: 410 } })],
      }),
      rule("/query", {
        backendRefs: undefined,
        filters: [acting("query", { type: "redirect", redirectConfig: { query: "from=old" } }), redirect],
      }),
      rule("/same", {
        backendRefs: undefined,
        filters: [acting("same", { type: "redirect", redirectConfig: {} }), redirect],
      }),
      rule("/office", {
        filters: [ruleConfiguration(s, "office", { conditions: [office], tags: { access: "office" } })],
      }),
      {
        matches: [at("/open"), at("/closed")],
        backendRefs: [to()],
        filters: [ruleConfiguration(s, "second", { conditions: [{ ...office, matchIndexes: [1] }] })],
      },
    ]);
  },
  "gw-oidc"(s) {
    pods(s);
    const { secretName: name, ...provider } = oidc(s)["auth-idp-oidc"];
    const authenticateOIDCConfig = { ...provider, ...session, secret: { name }, useExistingClientSecret: false };
    alb(s, { listeners: [secure], own: certified(s) });
    httpRoute(s, [
      rule("/", {
        filters: [ruleConfiguration(s, "login", { actions: [{ type: "authenticate-oidc", authenticateOIDCConfig }] })],
      }),
    ]);
  },
  "gw-cognito-and-jwt"(s) {
    pods(s);
    const additionalClaims = [{ format: "string-array", name: "groups", values: ["ops", "admin"] }];
    const actions = {
      usual: [cognitoLogin],
      stated: [
        { ...cognitoLogin, authenticateCognitoConfig: { ...pool, ...session } },
        { type: "fixed-response", fixedResponseConfig: { statusCode: 200 } },
      ],
      token: [
        { type: "jwt-validation", jwtValidationConfig: { issuer, jwksEndpoint: `${issuer}/keys`, additionalClaims } },
      ],
    };
    alb(s, { listeners: [secure], own: certified(s) });
    httpRoute(
      s,
      Object.entries(actions).map(([name, each]) =>
        rule(`/${name}`, { filters: [ruleConfiguration(s, name, { actions: each })] }),
      ),
    );
  },
};

export const gatewaysUnderFlags: Scenarios = {
  "gw-flags-alb"(s) {
    s.app();
    alb(s, { listeners: [secure], own: { ...certified(s), tags: { team: "shop", cost: "1" } } });
    alb(s, { name: "own", own: { securityGroups: [s.securityGroup()] } });
    for (const name of ["edge", "own"]) httpRoute(s, undefined, { name, parent: { name } });
  },
  "gw-flags-nlb"(s) {
    s.app("web", { ports: [http, dns("UDP")] });
    const tls = { ...terminating(443), allowedRoutes: { kinds: [{ kind: "TCPRoute" }] } };
    nlb(s, { listeners: [tls, listener("UDP", 53)], own: certified(s, "TLS:443") });
    tcpRoute(s);
    udpRoute(s, [{ backendRefs: [to("web", 53)] }]);
  },
};
