import { describe, expect, test } from "vitest";
import { ingressTable } from "../../../src/balancing/sources/annotations/ingress.ts";
import {
  desiredOf,
  ingress,
  path,
  service,
  settingsWith,
  type TranslateOptions,
  told,
  translate,
} from "../../support/sources.ts";
import { acl, cognito, effects, https, jwt, nlb, oidc, type Text } from "./ingress-cases.ts";

function partsOf(annotations: Text, inputs?: TranslateOptions) {
  const to = "actions.web" in annotations ? "web:use-annotation" : "web:80";
  const type = "use-regex-path-match" in annotations ? "ImplementationSpecific" : "Prefix";
  const translation = translate([ingress("store", { annotations, paths: [path("/a", to, type)] })], inputs);
  const { id, balancers, targetGroups, securityGroup } = desiredOf(translation);
  const [balancer, frontend] = balancers;
  const listener = balancer?.listeners.at(-1);
  const [group, frontendGroup] = targetGroups;
  const sources = securityGroup?.inbound.map(({ source }) => source);
  const rule = listener?.rules[0];
  return {
    id,
    balancer,
    listener,
    rule,
    group,
    sources,
    frontend,
    frontendGroup,
    warnings: told(translation),
    records: translation.lastGood,
  };
}

const refusals: [Text, RegExp][] = [
  [{ scheme: "public" }, /scheme: "public" is not one of the choices. Write internal or internet-facing/],
  [{ "auth-type": "cognito" }, /Only HTTPS listeners can check authentication.*Put HTTPS in/],
  [{ "inbound-cidrs": "10.0.0.0/8, 10.0.0.300/8" }, /inbound-cidrs: "10.0.0.300\/8" is not an address range/],
  [{ "inbound-cidr": "10.0.0.0/8" }, /could widen access. Did you mean alb.ingress.kubernetes.io\/inbound-cidrs\?/],
  [{ "alb.ingres.kubernetes.io/auth-type": "oidc" }, /Did you mean alb.ingress.kubernetes.io\/auth-type\?/],
  [{ "listen-ports": '[{"HTTP":80},{"HTTPS":80}]' }, /port 80 is given in two ways/],
  [{ "listen-ports": '[{"HTTP":80]' }, /listen-ports: it is not JSON/],
  [{ "ssl-redirect": "443" }, /no HTTPS listener on port 443/],
  [{ "healthcheck-interval-seconds": "4" }, /"4" is not a whole number from 5 to 300/],
  [{ "healthcheck-interval-seconds": "5" }, /time-out of 5 s is not shorter than its interval of 5 s/],
  [{ "success-codes": "200-503" }, /Use codes from 200 to 499/],
  [{ "load-balancer-name": "a".repeat(33) }, /at most 32/],
  [
    { "load-balancer-attributes": "deletion_protection.enabled=yes" },
    /for "deletion_protection.enabled", "yes" is not true or false/,
  ],
  [{ subnets: "public-a,private-a" }, /are in a. Keep one in each zone/],
  [{ subnets: "public-a" }, /needs 2 zones/],
  [{ "security-groups": "missing" }, /no security group with the ID or Name tag "missing"/],
  [{ "wafv2-acl-name": "missing" }, /no web ACL called "missing"/],
  [{ "conditions.web": '[{"field":"sourceip"}]' }, /at \[0\].field, "sourceip" is not one of the choices/],
  [
    { "conditions.web": '[{"field":"host-header","hostHeaderConfig":{"values":["a","b","c"]}}]' },
    /matches on 6 values/,
  ],
  [
    { "conditions.web": '[{"field":"path-pattern","pathPatternConfig":{"regexValues":["a"]}}]' },
    /mixes plain and regular/,
  ],
  [
    {
      "actions.web":
        '{"type":"forward","forwardConfig":{"targetGroups":[{"serviceName":"web","servicePort":80},{"serviceName":"api","servicePort":80}]}}',
    },
    /not all with a weight/,
  ],
  [
    {
      "actions.web":
        '{"type":"forward","forwardConfig":{"targetGroups":[{"serviceName":"web","servicePort":80,"weight":1},{"serviceName":"gone","servicePort":80,"weight":1}]}}',
    },
    /Service shop\/gone does not exist/,
  ],
  [
    { "actions.web": '{"type":"forward","forwardConfig":{"targetGroups":[{"serviceName":"web","servicePort":81}]}}' },
    /port "81", which Service shop\/web does not have. Name 80 \(http\)/,
  ],
  [
    { ...https, "jwt-validation": jwt.replace("additionalClaims", "additionalClaim") },
    /Did you mean "additionalClaims"/,
  ],
  [{ ...cognito, "jwt-validation": jwt }, /cannot also authenticate users/],
  [oidc("missing"), /Secret "shop\/missing" does not exist/],
  [
    { ...https, "mutual-authentication": '[{"port":443,"mode":"passthrough","trustStore":"ca"}]' },
    /mode passthrough does not take/,
  ],
  [{ ...nlb, "frontend-nlb-eip-allocations": "eipalloc-1,eipalloc-2" }, /internal load balancer takes no Elastic IPs/],
  [{ "waf-acl-id": "abc" }, /UnsupportedFeature.*WAF Classic/],
  [{ "web-acl-id": "abc" }, /UnsupportedFeature.*WAF Classic/],
  [{ "create-acm-cert": "true" }, /ForbiddenAnnotation.*certificate management is off/],
  [{ "target-control-port.web.80": "3000" }, /UnsupportedFeature.*sidecar/],
];

describe("the annotations of an Ingress", () => {
  test.each(effects)("%j takes effect", (annotations, expected) => {
    expect(partsOf(annotations)).toMatchObject({ ...expected, warnings: [] });
  });

  test.each(refusals)("%j is refused, and nothing changes", (annotations, message) => {
    const to = "actions.web" in annotations ? "web:use-annotation" : "web:80";
    const translation = translate([ingress("store", { annotations, paths: [path("/a", to)] })]);
    expect(translation.desired).toBeUndefined();
    expect(told(translation)).toEqual([expect.stringMatching(message)]);
  });

  test("every one is tried above", () => {
    const tried = [...effects, ...refusals].flatMap(([annotations]) =>
      Object.keys(annotations).map((key) => key.replace("ballast/", "")),
    );
    const isTried = (name: string) =>
      tried.some((key) => (name.includes("<") ? key.startsWith(name.split("<")[0] ?? "") : key === name));
    expect(Object.keys(ingressTable.rows).filter((name) => !isTried(name))).toEqual([]);
  });

  test.each<[Text, RegExp]>([
    [{ "healthcheck-pth": "/up" }, /has no effect. Did you mean alb.ingress.kubernetes.io\/healthcheck-path\?/],
    [{ "transforms.wbe": "[]" }, /End the key in web/],
    [{ "listener-attributes.http-80": "a=b" }, /End the key in HTTP-80/],
    [{ "security-groups": "sg-1", "inbound-cidrs": "10.0.0.0/8" }, /security groups of your own/],
    [{ ...https, "mutual-authentication": '[{"port":8443,"mode":"passthrough"}]' }, /no HTTPS listener on port 8443/],
  ])("%j does nothing, and says so", (annotations, message) => {
    expect(partsOf(annotations).warnings).toEqual([expect.stringMatching(message)]);
  });
});

test("with no annotations, an Ingress gets upstream's defaults", () => {
  const { balancer, group, sources } = partsOf({});
  expect(balancer).toMatchObject({
    scheme: "internal",
    schemeIsStated: false,
    securityGroups: ["ManagedLBSecurityGroup", "backend-sg"],
    listeners: [
      { resourceId: "80", protocol: "HTTP", defaultActions: [{ statusCode: "404", contentType: "text/plain" }] },
    ],
  });
  expect(sources).toEqual(["0.0.0.0/0"]);
  expect(group).toMatchObject({
    targetType: "instance",
    targetTypeIsStated: false,
    port: 30080,
    protocolVersion: "HTTP1",
  });
  expect(group?.healthCheck).toEqual({
    protocol: "HTTP",
    port: "traffic-port",
    path: "/",
    successCodes: "200",
    intervalSeconds: 15,
    timeoutSeconds: 5,
    healthyThreshold: 2,
    unhealthyThreshold: 2,
  });
  expect(group?.binding).toEqual({
    namespace: "shop",
    serviceRef: { name: "web", port: 80 },
    networking: {
      ingress: [{ from: [{ securityGroup: { groupID: "backend-sg" } }], ports: [{ protocol: "TCP", port: 30080 }] }],
    },
  });
});

test("an OIDC secret loses its newline and appears in no JSON", () => {
  const { rule, records } = partsOf(oidc("login"));
  const [login] = rule?.actions ?? [];
  expect(login?.type === "authenticate-oidc" && login.clientSecret?.()).toBe("hunter2");
  expect(JSON.stringify([rule, records])).not.toContain("hunter2");
});

test("a backend Service's annotations win on its target group and its authentication", () => {
  const annotations = {
    "healthcheck-path": "/svc",
    tags: "a=svc",
    "target-group-attributes": "x=1",
    "auth-type": "none",
  };
  const own = { ...cognito, "healthcheck-path": "/ing", tags: "a=ing,b=ing", "target-group-attributes": "y=2" };
  const { group, rule } = partsOf(own, { services: [service("web", { annotations })] });
  expect(group).toMatchObject({ healthCheck: { path: "/svc" }, tags: { a: "svc", b: "ing" } });
  expect(group?.attributes).toEqual({ x: "1" });
  expect(rule?.actions.map(({ type }) => type)).toEqual(["forward"]);
});

test("a fault in a backend Service is reported on the Ingress, and names the Service", () => {
  const services = [service("web", { annotations: { "target-type": "pod" } })];
  expect(told(translate([ingress("store")], { services }))).toEqual([
    expect.stringMatching(/^store .*target-type on Service shop\/web: "pod"/),
  ]);
});

test.each<[Text, Text, Text, object]>([
  [{ "default-tags": "a=flag" }, {}, { tags: "a=own" }, { balancer: { tags: { a: "flag" } } }],
  [
    { "default-tags": "a=flag" },
    { EnableDefaultTagsLowPriority: "true" },
    { tags: "a=own" },
    { group: { tags: { a: "own" } } },
  ],
  [
    { "enable-backend-security-group": "false" },
    {},
    {},
    {
      balancer: { securityGroups: ["ManagedLBSecurityGroup"] },
      group: {
        binding: { networking: { ingress: [{ from: [{ securityGroup: { groupID: "ManagedLBSecurityGroup" } }] }] } },
      },
    },
  ],
  [
    { "disable-restricted-sg-rules": "true" },
    {},
    { "healthcheck-port": "9000" },
    { group: { binding: { networking: { ingress: [{ ports: [{ port: undefined }] }] } } } },
  ],
  [
    { "enable-wafv2": "false" },
    {},
    { "wafv2-acl-arn": acl },
    { balancer: { webAcl: undefined }, warnings: [expect.stringContaining("--enable-wafv2=false")] },
  ],
  [{ "default-target-type": "ip" }, {}, {}, { group: { targetType: "ip", targetTypeIsStated: false } }],
  [{}, { EnhancedDefaultBehavior: "true" }, https, { listener: { mutualAuthentication: { mode: "off" } } }],
  [
    {},
    { ALBSingleSubnet: "true" },
    { subnets: "public-a" },
    { balancer: { subnets: [{ subnetId: "subnet-public-a" }] } },
  ],
])("flags %j and gates %j shape the result", (flags, gates, annotations, expected) => {
  expect(partsOf(annotations, { settings: settingsWith(flags, gates) })).toMatchObject(expected);
});

test.each<[Text, Text, Text, RegExp]>([
  [{ "external-managed-tags": "a" }, {}, { tags: "a=1" }, /leaves "a" to another system/],
  [{}, { EnableIPTargetType: "false" }, { "target-type": "ip" }, /EnableIPTargetType=false/],
  [
    { "enable-backend-security-group": "false" },
    {},
    { "security-groups": "sg-1", "manage-backend-security-group-rules": "true" },
    /needs the shared backend group/,
  ],
])("flags %j and gates %j forbid %j", (flags, gates, annotations, message) => {
  const translation = translate([ingress("store", { annotations })], { settings: settingsWith(flags, gates) });
  expect([translation.desired, ...told(translation)]).toEqual([undefined, expect.stringMatching(message)]);
});
