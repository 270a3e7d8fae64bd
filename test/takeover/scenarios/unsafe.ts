// What 6039a59 applied and later releases would not. An upgrade must leave it as it is.

import { prefix, type Scenarios } from "../scenario-builder.ts";
import { leavingGroup } from "./edited.ts";
import { cognito } from "./ingress-security.ts";

const ip = { "target-type": "ip", scheme: "internet-facing" };
const nlbIp = { "nlb-target-type": "ip", scheme: "internet-facing" };
const office = "203.0.113.0/24";

export const unsafe: Scenarios = {
  "open-http-port"(s) {
    s.app();
    s.ingress({ ...ip, ...cognito, "certificate-arn": s.certificate, "listen-ports": [{ HTTP: 80 }, { HTTPS: 443 }] });
  },
  "empty-cidrs"(s) {
    s.app();
    for (const name of ["blank", "comma"]) s.ingress({ ...ip, "inbound-cidrs": office }, { name });
    s.later();
    s.ingress({ ...ip, "inbound-cidrs": "" }, { name: "blank" });
    s.ingress({ ...ip, "inbound-cidrs": " , " }, { name: "comma" });
  },
  "empty-ports"(s) {
    s.app();
    const host = { host: "shop.shared.example" };
    s.ingress({ ...ip, ...cognito, "listen-ports": [{ HTTPS: 443 }] }, host);
    s.later();
    s.ingress({ ...ip, ...cognito, "listen-ports": "" }, host);
  },
  "empty-groups"(s) {
    s.app();
    s.ingress({ ...ip, "security-groups": s.securityGroup() });
    s.later();
    s.ingress({ ...ip, "security-groups": "" });
  },
  "empty-ssl-cert"(s) {
    s.nlb({ ...nlbIp, "ssl-cert": s.certificate });
    s.later();
    s.nlb({ ...nlbIp, "ssl-cert": "" });
  },
  "orphaned-conditions"(s) {
    s.app();
    s.app("renamed");
    const annotations = { ...ip, "conditions.web": [{ field: "source-ip", sourceIPConfig: { values: [office] } }] };
    s.ingress(annotations);
    s.later();
    s.ingress(annotations, { paths: [prefix("/", "renamed")] });
  },
  "hostless-member"(s) {
    s.app();
    s.app("other");
    const group = { ...ip, "group.name": s.name };
    s.ingress(group, { name: "served", host: "shop.example.com" });
    s.later();
    s.ingress(group, { name: "hostless", paths: [prefix("/", "other")] });
  },
  "list-setter-left"(s) {
    s.app();
    const group = { ...ip, "group.name": s.name };
    s.ingress({ ...group, "inbound-cidrs": office }, { name: "a", host: "a.example.com" });
    s.ingress(group, { name: "b", host: "b.example.com" });
    s.later();
    s.ingress({ ...ip, "inbound-cidrs": office }, { name: "a", host: "a.example.com" });
  },
};

/** Each is recorded while the old load balancer, or the old rule, still serves. */
export const overlapping: Scenarios = {
  "going-public"(s) {
    s.app();
    s.ingress({ ...ip, scheme: "internal" });
    s.nlb({ ...nlbIp, scheme: "internal" }, { name: "stream" });
    s.later();
    s.ingress(ip);
    s.nlb(nlbIp, { name: "stream" });
  },
  "moving-member": leavingGroup(ip),
};
