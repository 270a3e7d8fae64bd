// The remedies for an Ingress's backends and their target groups.
import { groupArn, ingress, path, service, translate } from "../../support/sources.ts";
import { flags, site, translationRemedy } from "./translations.ts";

const to = (name: string) => ({ paths: [path("/", name)] });
const web = (spec) => ({ services: [service("web", { spec })] });
const ip = { "target-type": "ip" };
const toAction = to("split:use-annotation");
const forward = (...targetGroups) => ({
  "actions.split": JSON.stringify({ type: "forward", forwardConfig: { targetGroups } }),
});
const share = (serviceName: string, weight = 1) => ({ serviceName, servicePort: 80, weight });
const namedPort = web({ ports: [{ name: "http", port: 80, targetPort: "app" }] });
const ipv6 = web({ ipFamilies: ["IPv6"] });
const bucket = { paths: [{ path: "/", pathType: "Prefix", backend: { resource: { kind: "Bucket", name: "files" } } }] };
const long = (annotations = {}) => translate([ingress("a".repeat(64), { host: "", annotations })]);

translationRemedy("InvalidPort", "name a port that the Service has", {
  cause: () => site({}, to("web:81")),
  says: /Name (\d+) /,
  follow: (port) => site({}, to(`web:${port}`)),
  gives: "shop/site-web:80",
});

translationRemedy("InvalidPort", "add the port to a Service that has none", {
  cause: () => site({}, web({ ports: [] })),
  says: /the port "(\d+)".* Add it to the Service/,
  follow: (port) => site({}, web({ ports: [{ port: Number(port), nodePort: 30080 }] })),
  gives: "shop/site-web:80",
});

translationRemedy("InvalidPort", "write the number of the container port that is checked", {
  cause: () => site({ ...ip, "healthcheck-port": "http" }, namedPort),
  says: /Write the container port's number/,
  follow: () => site({ ...ip, "healthcheck-port": "9090" }, namedPort),
  gives: '"port":"9090"',
});

translationRemedy("ReferenceNotFound", "correct a target group's name", {
  cause: () => site(forward({ targetGroupName: "missing" }), toAction),
  says: /Correct (\w+)\./,
  follow: (key) => site(forward({ [key]: "legacy" }), toAction),
  gives: groupArn("legacy"),
});

translationRemedy("ForbiddenAnnotation", "state the target type that the gate allows", {
  cause: () => site(ip, flags({}, { EnableIPTargetType: "false" })),
  says: /State the target type (\w+)/,
  follow: (type) => site({ "target-type": type }, flags({}, { EnableIPTargetType: "false" })),
  gives: '"targetType":"instance"',
});

translationRemedy("ForbiddenAnnotation", "turn the gate for weights on", {
  cause: () =>
    site(forward(share("web"), share("api")), { ...toAction, ...flags({}, { WeightedTargetGroups: "false" }) }),
  says: /the gate (\w+)=false forbids.* turn the gate on/,
  follow: (gate) => site(forward(share("web"), share("api")), { ...toAction, ...flags({}, { [gate]: "true" }) }),
  gives: "shop/site-api:80",
});

translationRemedy("InvalidAnnotation", "use success codes in the range", {
  cause: () => site({ "success-codes": "200-599" }),
  says: /Use codes from (\d+) to (\d+)/,
  follow: (low, high) => site({ "success-codes": `${low}-${high}` }),
  gives: '"successCodes":"200-499"',
});

translationRemedy("InvalidAnnotation", "become dual-stack for an IPv6 Service", {
  cause: () => site(ip, ipv6),
  says: /Set (\S+) to (\w+)/,
  follow: (key, value) => site({ ...ip, [key]: value }, ipv6),
  gives: '"ipAddressType":"ipv6"',
});

translationRemedy("InvalidRule", "name a Service in place of a resource", {
  cause: () => site({}, bucket),
  says: /Name a Service/,
  follow: () => site(),
  gives: "shop/site-web:80",
});

translationRemedy("InvalidRule", "name a backend once", {
  cause: () => site(forward(share("web"), share("web")), toAction),
  says: /Name it once, with the weights added up/,
  follow: () => site(forward(share("web", 2)), toAction),
  gives: '"weight":2',
});

translationRemedy("InvalidRule", "give an Ingress with a long name a group", {
  cause: () => long(),
  says: /a group of its own with the (\S+) annotation/,
  follow: (key) => long({ [key]: "short" }),
  gives: "aaaa-web:80",
});
