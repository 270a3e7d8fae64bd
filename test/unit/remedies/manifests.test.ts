// What is wrong with an Ingress or Service as it is written. Admission warnings and `plan` print the same sentences.
import { expect } from "vitest";
import { pasteAll } from "../../support/remedies/index.ts";
import { path, service } from "../../support/sources.ts";
import { type Stacks, stackRemedy } from "./stacks.ts";

const https = { "listen-ports": '[{"HTTPS": 443}]' };
const office = { "inbound-cidrs": "203.0.113.0/24" };
const edge = { "group.name": "edge" };
const idp = ["issuer", "authorizationEndpoint", "tokenEndpoint", "userInfoEndpoint"].map((key) => [
  key,
  "https://idp.example",
]);
const login = {
  "auth-type": "oidc",
  "auth-idp-oidc": JSON.stringify({ ...Object.fromEntries(idp), secretName: "login" }),
};
const certify = (s: Stacks, host = "*.example.com") => s.aws.acm.addCertificate({ domains: [host] });
const servesTls = (s: Stacks) => () => expect(s.answer("site", { port: 443 })).toBe("site-web:80");
const servesEdge = (s: Stacks) => () => expect(s.answer("edge")).toBe("edge:80");
const groups = (s: Stacks) => [...s.aws.elb.targetGroups.values()];
const sources = (s: Stacks) => JSON.stringify(s.aws.ec2.securityGroups.get(s.balancers()[0].securityGroupIds[0]));
const manyPaths = (count: number) => Array.from({ length: count }, (_, index) => path(`/${index}`, "web:80", "Exact"));

stackRemedy("ActionNotFound", "add the annotation that it names", (s) => {
  const paths = [path("/", "closed:use-annotation")];
  s.site({}, { paths });
  const action = '{"type":"fixed-response","fixedResponseConfig":{"contentType":"text/plain","statusCode":"403"}}';
  return {
    says: /needs (\S+), which is not there.* Add the annotation/,
    follow: ({ named: [key] }) => s.site({ [key]: action }, { paths }),
    works: () => expect(s.answer()).toBe("403"),
  };
});

stackRemedy("AccessNarrowed", "move to another group, and state the value", async (s) => {
  s.site(edge);
  await s.settle();
  await s.clock.advance(600_000);
  s.site({ ...edge, ...office }, { name: "admin" });
  return {
    says: /move it to another group, and set (\S+) on it/,
    follow: ({ named: [key] }) => s.site({ "group.name": "open", [key]: "0.0.0.0/0" }),
    works() {
      const { securityGroupIds } = s.balancers().find(({ dnsName }) => dnsName === s.addressOf("site"));
      expect(JSON.stringify(securityGroupIds.map((id) => s.aws.ec2.securityGroups.get(id)))).toContain("0.0.0.0/0");
    },
  };
});

stackRemedy("AuthenticationSkipped", "set the redirect that it names", async (s) => {
  const both = { "listen-ports": '[{"HTTP": 80}, {"HTTPS": 443}]', ...login };
  certify(s);
  s.site(both);
  await s.settle();
  // As upstream leaves it: a plain rule that forwards, and no record.
  const plain = [...s.aws.elb.listeners.values()].find(({ port }) => port === 80);
  const [{ arn }] = s.aws.elb.rulesOf(plain.arn).filter(({ priority }) => priority === 1);
  await pasteAll(s)({
    text: "",
    commands: [
      `aws elbv2 modify-rule --rule-arn ${arn} --actions Type=forward,TargetGroupArn=${groups(s)[0].arn} --region ${s.aws.region}`,
    ],
  });
  for (const { metadata } of s.cluster.all("ConfigMap")) s.cluster.remove("ConfigMap", metadata);
  s.restart();
  return {
    says: /Set (\S+) to (\d+), or drop HTTP/,
    follow: ({ named: [key, port] }) => s.site({ ...both, [key]: port }),
    works: () => expect(s.answer()).toBe("HTTP_301"),
  };
});

stackRemedy("BackendNotFound", "create the Service", (s) => {
  s.site({}, { paths: [path("/", "cart:80")] });
  return {
    says: /Service shop\/(\w+).* Create it/,
    follow: ({ named: [name] }) => s.put(service(name)),
    works: () => expect(s.answer()).toBe("site-cart:80"),
  };
});

stackRemedy("CertificateNotFound", "request one for the host", (s) => {
  s.site(https);
  return {
    says: /for the host "(.*?)"\. Request or import one/,
    follow: ({ named: [host] }) => certify(s, host),
    works: servesTls(s),
  };
});

stackRemedy("CertificateNotFound", "name one, where there is no host", (s) => {
  s.site(https, { host: "" });
  return {
    says: /Set (\S+), or name a host/,
    follow: ({ named: [key] }) => s.site({ ...https, [key]: certify(s).arn }, { host: "" }),
    works: servesTls(s),
  };
});

stackRemedy("ChangeHeld", "remove a guard that has become empty", async (s) => {
  s.site(office);
  await s.settle();
  s.site({ "inbound-cidrs": "" });
  return {
    says: /or remove it if that is what you want/,
    follow: () => s.site(),
    works: () => expect(sources(s)).toContain("0.0.0.0/0"),
  };
});

stackRemedy("ChangeHeld", "state the value that a leaving member had set", async (s) => {
  s.site(edge);
  s.site({ ...edge, ...office }, { name: "admin" });
  await s.settle();
  s.remove("admin");
  return {
    says: /Set (\S+) on a member, to that value or to the one that you want/,
    follow: ({ named: [key] }) => s.site({ ...edge, [key]: "0.0.0.0/0" }),
    works: () => expect(sources(s)).toContain("0.0.0.0/0"),
  };
});

stackRemedy("FactUnreadable", "allow the action that it names", (s) => {
  s.aws.iam.setPolicy("ballast", { Statement: [{ Effect: "Allow", NotAction: "acm:List*", Resource: "*" }] });
  certify(s);
  s.site(https);
  const allow = (Action) => ({ Effect: "Allow", Action, Resource: "*" });
  return {
    says: /Allow (\S+) in the IAM policy/,
    follow: ({ named }) =>
      s.aws.iam.setPolicy("ballast", {
        Statement: [{ Effect: "Allow", NotAction: "acm:List*", Resource: "*" }, allow(named)],
      }),
    works: servesTls(s),
  };
});

stackRemedy("FactUnreadable", "label the Secret", (s) => {
  s.restart({ "required-secrets-label": "shared=yes" });
  certify(s);
  s.site({ ...https, ...login });
  const secret = s.objectOf("Secret", "login");
  return {
    says: /Label it (\w+)=(\w+)/,
    follow: ({ named: [key, value] }) =>
      s.cluster.put({ ...secret, metadata: { ...secret.metadata, labels: { [key]: value } } }),
    works: servesTls(s),
  };
});

stackRemedy("ForbiddenAnnotation", "name the group in a class", (s) => {
  s.restart({ "disable-ingress-group-name-annotation": "true" });
  s.site(edge);
  const parameters = { apiGroup: "elbv2.k8s.aws", kind: "IngressClassParams", name: "edge" };
  return {
    says: /Use a class whose IngressClassParams names the group/,
    follow() {
      s.cluster.put({ kind: "IngressClassParams", metadata: { name: "edge" }, spec: { group: { name: "edge" } } });
      s.cluster.put({
        kind: "IngressClass",
        metadata: { name: "edge" },
        spec: { controller: "ingress.k8s.aws/alb", parameters },
      });
      s.site({}, { spec: { ingressClassName: "edge" } });
    },
    works: () =>
      expect(s.balancers()).toMatchObject([
        { dnsName: s.addressOf("site"), tags: { "ingress.k8s.aws/stack": "edge" } },
      ]),
  };
});

stackRemedy("GroupConflict", "state the value on one member only", async (s) => {
  s.site({ ...edge, scheme: "internal" }, { name: "admin" });
  await s.settle();
  s.site({ ...edge, scheme: "internet-facing" });
  return { says: /state it on one member only/, follow: () => s.site(edge) };
});

stackRemedy("IneffectiveAnnotation", "end the key in a name that it offers", (s) => {
  const attribute = "routing.http.response.server.enabled";
  s.site({ "listener-attributes.HTTP-8080": `${attribute}=false` });
  return {
    says: /End the key in "?([\w-]+)/,
    follow: ({ named: [suffix] }) => s.site({ [`listener-attributes.${suffix}`]: `${attribute}=false` }),
    works: () => expect([...s.aws.elb.listeners.values()]).toMatchObject([{ attributes: { [attribute]: "false" } }]),
  };
});

stackRemedy("InvalidAnnotation", "write one of the choices", (s) => {
  s.site({ scheme: "public" });
  return {
    says: /(internet-facing)/,
    follow: ({ named: [scheme] }) => s.site({ scheme }),
    works: () => expect(s.balancers()).toMatchObject([{ scheme: "internet-facing" }]),
  };
});

stackRemedy("InvalidAnnotation", "add the listener that a redirect needs", (s) => {
  certify(s);
  s.site({ "ssl-redirect": "443" });
  return {
    says: /Add (\{.*\}) to listen-ports/,
    follow: ({ named: [entry] }) => s.site({ "ssl-redirect": "443", "listen-ports": `[{"HTTP": 80}, ${entry}]` }),
    works: servesTls(s),
  };
});

stackRemedy("InvalidAnnotation", "raise the health check's interval", (s) => {
  s.site({ "healthcheck-timeout-seconds": "20" });
  return {
    says: /or raise (\S+)\./,
    follow: ({ named: [key] }) => s.site({ "healthcheck-timeout-seconds": "20", [key]: "30" }),
  };
});

stackRemedy("InvalidClass", "create the parameters", (s) => {
  const parameters = { apiGroup: "elbv2.k8s.aws", kind: "IngressClassParams", name: "usual" };
  s.cluster.put({
    kind: "IngressClass",
    metadata: { name: "alb" },
    spec: { controller: "ingress.k8s.aws/alb", parameters },
  });
  s.site();
  return {
    says: /names (\w+) "(\w+)", which does not exist\. Create it/,
    follow: ({ named: [kind, name] }) => s.cluster.put({ kind, metadata: { name }, spec: {} }),
  };
});

stackRemedy("InvalidPort", "state the target type ip, for a ClusterIP Service", (s) => {
  s.put(service("web", { spec: { type: "ClusterIP", ports: [{ port: 80, targetPort: 8080 }] } }));
  s.site({ "target-type": "instance" });
  return { says: /or state the target type (\w+)/, follow: ({ named: [type] }) => s.site({ "target-type": type }) };
});

stackRemedy("InvalidPort", "allow TCP and UDP on one port", (s) => {
  const spec = { ports: ["TCP", "UDP"].map((protocol) => ({ name: protocol, protocol, port: 80, targetPort: 8080 })) };
  s.edge({}, { spec });
  return {
    says: /Set (\S+) to (true)/,
    follow: ({ named: [key, value] }) => s.edge({ [key]: value }, { spec }),
    works: servesEdge(s),
  };
});

stackRemedy("InvalidRule", "use the path type that allows a wildcard", (s) => {
  s.site({}, { paths: [path("/*.html")] });
  return {
    says: /or use (\w+)/,
    follow: ({ named: [type] }) => s.site({}, { paths: [path("/*.html", "web:80", type)] }),
    works: () => expect(s.answer("site", { path: "/index.html" })).toBe("site-web:80"),
  };
});

for (const [title, keep] of [
  ["that one zone has", 1],
  ["that are all for another cluster but one", 0],
] as const) {
  stackRemedy("NoUsableSubnets", `tag subnets beside those ${title}`, (s) => {
    const { publicSubnets } = s.network;
    for (const subnet of publicSubnets.slice(1))
      subnet.tags = keep ? {} : { "kubernetes.io/cluster/other": "owned", "kubernetes.io/role/elb": "1" };
    if (!keep)
      s.aws.ec2.addSubnet({ vpcId: s.network.vpc.id, zone: publicSubnets[1].zone, cidr: "10.0.32.0/24", public: true });
    s.site({ scheme: "internet-facing" });
    return {
      says: /or tag a public one in each zone/,
      follow: pasteAll(s),
      works: () => expect(s.balancers()[0].zones).toHaveLength(keep ? 3 : 2),
    };
  });
}

stackRemedy("NoUsableSubnets", "create a subnet, where there is none to tag", (s) => {
  for (const { id } of s.network.publicSubnets.slice(1)) s.aws.ec2.subnets.delete(id);
  s.site({ scheme: "internet-facing" });
  const place = { vpcId: s.network.vpc.id, zone: `${s.aws.region}b`, cidr: "10.0.32.0/24", public: true };
  return {
    says: /with (\S+)=1, creating it/,
    follow: ({ named: [key] }) => s.aws.ec2.addSubnet({ ...place, tags: { [key]: "1" } }),
  };
});

stackRemedy("NoUsableSubnets", "share another cluster's subnets", (s) => {
  s.restart({}, "second");
  s.site();
  return {
    says: /tag it (\S+)=(shared)/,
    follow({ named: [key, value] }) {
      for (const { tags } of s.network.privateSubnets) tags[key] = value;
    },
  };
});

stackRemedy("QuotaExceeded", "ask AWS for more rules", (s) => {
  s.site({}, { paths: manyPaths(101) });
  return {
    says: /ask AWS for more/,
    async follow(printed) {
      await pasteAll(s)(printed);
      s.aws.grantQuotaRequests();
    },
    works: () => expect(s.answer("site", { path: "/100" })).toBe("site-web:80"),
  };
});

stackRemedy("QuotaExceeded", "split an Ingress, since the target groups of a load balancer are fixed", (s) => {
  const ports = Array.from({ length: 101 }, (_, index) => ({ name: `p${index}`, port: 80 + index, targetPort: 8080 }));
  const paths = ports.map(({ port }) => path(`/${port}`, `web:${port}`, "Exact"));
  s.aws.quotas.rulesPerLoadBalancer = 200;
  s.put(service("web", { spec: { ports } }));
  s.site({}, { paths });
  return {
    says: /split this one\. AWS does not raise this quota\.$/,
    follow: () => s.site({}, { paths: paths.slice(0, 2) }),
    works: () => expect(s.answer("site", { path: "/81" })).toBe("site-web:81"),
  };
});

stackRemedy("ReferenceNotFound", "use a security group's ID in place of its group name", (s) => {
  const id = s.ownGroup("front");
  s.site({ "security-groups": "front" });
  return { says: /Use the group's ID or its Name tag/, follow: () => s.site({ "security-groups": id }) };
});

stackRemedy("UnknownAnnotation", "write the key that it suggests", (s) => {
  s.site({ "healthcheck-pth": "/up" });
  return {
    says: /Did you mean (\S+)\?/,
    follow: ({ named: [key] }) => s.site({ [key]: "/up" }),
    works: () => expect(JSON.stringify(groups(s))).toContain('"/up"'),
  };
});

stackRemedy("UnreachableRule", "give the Ingress a lower group.order", (s) => {
  const options = { host: "site.example.com" };
  s.site({ ...edge, "group.order": "1" }, { ...options, name: "all" });
  s.site({ ...edge, "group.order": "2" }, { ...options, paths: [path("/api", "api:80")] });
  return {
    says: /Give this Ingress a lower (group.order)/,
    follow: ({ named: [key] }) => s.site({ ...edge, [key]: "0" }, { ...options, paths: [path("/api", "api:80")] }),
    works: () => expect(s.answer("site", { path: "/api" })).toBe("site-api:80"),
  };
});

stackRemedy("UnsupportedFeature", "remove the annotation", (s) => {
  s.site({ "waf-acl-id": "0a1b" });
  return { says: /Remove the annotation/, follow: () => s.site() };
});

stackRemedy("InvalidClass", "give up the load balancer of an Ingress that has lost its class", async (s) => {
  s.site();
  await s.settle();
  const classless = { spec: { ingressClassName: undefined } };
  s.site({}, classless);
  return {
    says: /annotate the Ingress with (\S+)=(true)/,
    follow: ({ named: [key, value] }) => s.site({ [key]: value }, classless),
    works: () => expect(s.balancers()).toEqual([]),
  };
});

stackRemedy("InvalidAnnotation", "give up the load balancer of a Service with a mistyped type", async (s) => {
  const options = { spec: { loadBalancerClass: undefined } };
  s.edge({ type: "external" }, options);
  await s.settle();
  s.edge({ type: "extrenal" }, options);
  return {
    says: /annotate the Service with (\S+)=(true)/,
    follow: ({ named: [key, value] }) => s.edge({ type: "extrenal", [key]: value }, options),
    works: () => expect(s.balancers()).toEqual([]),
  };
});

stackRemedy("InvalidAnnotation", "add HTTPS for a login", (s) => {
  certify(s);
  const plain = { ...login, "listen-ports": '[{"HTTP": 80}]' };
  s.site(plain);
  return {
    says: /Put HTTPS in (\S+),/,
    follow: ({ named: [key] }) => s.site({ ...login, [key]: https["listen-ports"] }),
    works: servesTls(s),
  };
});

stackRemedy("InvalidAnnotation", "state the scheme that Elastic IPs need", (s) => {
  const subnets = s.network.publicSubnets[0].id;
  const addressed = { subnets, "eip-allocations": s.aws.ec2.addElasticIp().id };
  s.edge(addressed);
  return {
    says: /State the scheme (\S+),/,
    follow: ({ named: [scheme] }) => s.edge({ ...addressed, scheme }),
    works: servesEdge(s),
  };
});

stackRemedy("ChangeHeld", "state that a login is not wanted, after its Service has lost it", async (s) => {
  certify(s);
  s.put(service("web", { annotations: login }));
  s.site(https);
  await s.settle();
  const toApi = { paths: [path("/", "api:80")] };
  s.site(https, toApi);
  return {
    says: /Set (\S+) on Ingress shop\/site, to the same value or to the one that you want/,
    follow: ({ named: [key] }) => s.site({ ...https, [key]: "none" }, toApi),
    works: () => expect(s.answer("site", { port: 443 })).toBe("site-api:80"),
  };
});

stackRemedy("GroupConflict", "set a wider value on a member that is served", async (s) => {
  s.site({ ...edge }, { name: "admin" });
  await s.settle();
  await s.clock.advance(600_000);
  const wide = { ...edge, scheme: "internet-facing" };
  s.site(wide);
  return { says: /Set that value on a member that is already served/, follow: () => s.site(wide, { name: "admin" }) };
});

stackRemedy("NoUsableSubnets", "name a subnet in another zone", (s) => {
  const [first, second] = s.network.privateSubnets.map(({ id }) => id);
  s.site({ subnets: first });
  return { says: /Name a subnet in another zone/, follow: () => s.site({ subnets: `${first},${second}` }) };
});
