// A cluster with years behind it holds what no fresh start would make: stale names and ports, and retagged rules.
import { type Annotations, action, http, prefix, type ScenarioBuilder, type Scenarios } from "../scenario-builder.ts";

const ip = { "target-type": "ip" };
const nlbIp = { "nlb-target-type": "ip" };

/** One of a group's two members moves to a load balancer of its own. */
export const leavingGroup = (annotations: Annotations) => (s: ScenarioBuilder) => {
  s.app();
  const group = { ...annotations, "group.name": s.name };
  s.ingress(group, { name: "a", host: "a.example.com" });
  s.ingress(group, { name: "b", host: "b.example.com" });
  s.later();
  s.ingress(annotations, { name: "a", host: "a.example.com" });
};

export const edited: Scenarios = {
  "moved-rules"(s) {
    s.app();
    s.app("api");
    s.ingress(ip, { paths: [prefix("/a"), prefix("/bb", "api"), prefix("/")] });
    s.later();
    s.ingress(ip, { paths: [prefix("/ccc"), prefix("/bb", "api"), prefix("/", "api")] });
  },
  "new-target-port"(s) {
    s.app();
    s.ingress(ip);
    s.later();
    s.retarget(9090);
  },
  "new-listeners"(s) {
    s.app();
    s.ingress({ ...ip, "load-balancer-name": "first-name", "listen-ports": [{ HTTP: 80 }, { HTTP: 81 }] });
    s.later();
    s.ingress({
      ...ip,
      "load-balancer-name": "second-name",
      "listen-ports": [{ HTTP: 80 }, { HTTPS: 443 }],
      "certificate-arn": s.certificate,
      "ssl-redirect": "443",
      "ip-address-type": "dualstack",
      "inbound-cidrs": "192.0.2.0/24",
    });
  },
  "shifted-weights"(s) {
    s.app("blue");
    s.app("green");
    const shift = (weight: number) => {
      const targetGroups = [
        { serviceName: "blue", servicePort: 80, weight: 100 - weight },
        { serviceName: "green", servicePort: 80, weight },
      ];
      s.ingress(
        { ...ip, "actions.web": { type: "forward", forwardConfig: { targetGroups } } },
        { paths: [action("/*", "web")] },
      );
    };
    shift(0);
    s.later();
    shift(100);
  },
  "joined-group"(s) {
    s.app();
    s.ingress({ ...ip, "group.name": s.name }, { name: "b", host: "b.example.com" });
    s.later();
    s.ingress({ ...ip, "group.name": s.name, tags: "team=a" }, { name: "a", host: "a.example.com" });
  },
  "dropped-settings"(s) {
    s.app();
    s.ingress({
      ...ip,
      subnets: s.privateSubnets.slice(1).join(","),
      tags: "team=shop",
      "wafv2-acl-arn": s.aws.waf.addWebAcl(s.name).arn,
      "load-balancer-attributes": "idle_timeout.timeout_seconds=600",
      "healthcheck-path": "/ready",
    });
    s.later();
    s.ingress(ip);
  },
  "nlb-kept-as-made"(s) {
    s.nlb({ ...nlbIp, scheme: "internet-facing", "disable-nlb-sg": "true", "proxy-protocol": "*" });
    s.later();
    s.nlb({ ...nlbIp, "healthcheck-interval": "30", "healthcheck-protocol": "HTTP" });
  },
  "new-scheme"(s) {
    s.app();
    s.ingress({ ...ip, scheme: "internal" });
    s.later();
    s.ingress({ ...ip, scheme: "internet-facing" });
  },
  "new-target-type"(s) {
    s.app();
    s.ingress({ "target-type": "instance" });
    s.nlb({ "nlb-target-type": "instance" }, { name: "stream" });
    s.later();
    s.ingress(ip);
    s.nlb(nlbIp, { name: "stream" });
  },
  "left-group": leavingGroup(ip),
  "new-certificates"(s) {
    s.app();
    const [second, third] = ["b", "c"].map((host) => s.aws.acm.addCertificate({ domains: [`${host}.example`] }).arn);
    const rewrite = { type: "url-rewrite", urlRewriteConfig: { rewrites: [{ regex: "^/old", replace: "/new" }] } };
    const mutual = { "mutual-authentication": [{ port: 443, mode: "passthrough" }] };
    s.ingress({ ...ip, ...mutual, "certificate-arn": `${s.certificate},${second}`, "transforms.web": [rewrite] });
    s.nlb({ ...nlbIp, "ssl-cert": s.certificate, "alpn-policy": "HTTP2Only" }, { name: "stream" });
    s.later();
    s.ingress({ ...ip, "certificate-arn": `${third},${second}`, "ssl-policy": "ELBSecurityPolicy-TLS13-1-2-2021-06" });
    s.nlb({ ...nlbIp, "ssl-cert": second }, { name: "stream" });
  },
  "new-security-groups"(s) {
    s.app();
    const own = { ...ip, "security-groups": s.securityGroup() };
    s.ingress(ip);
    s.ingress(own, { name: "back" });
    s.later();
    s.ingress(own);
    s.ingress(ip, { name: "back" });
  },
  "new-frontend"(s) {
    s.app();
    const frontend = { ...ip, "enable-frontend-nlb": "true" };
    s.ingress(ip);
    s.ingress(frontend, { name: "dropped" });
    s.later();
    s.ingress(frontend);
    s.ingress(ip, { name: "dropped" });
  },
  "nlb-new-ports"(s) {
    const second = { name: "second", port: 81, targetPort: 8080 };
    s.nlb(nlbIp, { ports: [http, second] });
    s.later();
    s.nlb({ ...nlbIp, "ssl-cert": s.certificate, "ssl-ports": "80" }, { ports: [http, { ...second, port: 82 }] });
  },
  "bind-by-name"(s) {
    s.app();
    s.targetGroup();
    s.later();
    s.binding({ targetGroupName: s.name });
  },
  "bind-arn-only"(s) {
    s.app();
    const { targetGroupARN } = s.targetGroup("instance");
    s.later();
    s.binding({ targetGroupARN });
  },
};
