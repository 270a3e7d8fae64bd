// The remedies for an Ingress's rules and their conditions.
import { leftBy, path } from "../../support/sources.ts";
import { site, translationRemedy } from "./translations.ts";

const when = (...conditions) => ({ "conditions.web": JSON.stringify(conditions) });
const hosts = (hostHeaderConfig) => when({ field: "host-header", hostHeaderConfig });
const methods = (...values: string[]) => ({ field: "http-request-method", httpRequestMethodConfig: { values } });
const exact = (length: number) => ({ paths: [path("/".padEnd(length, "a"), "web:80", "Exact")] });
const label = (length: number) => ({ host: `${"a".repeat(length)}.example.com` });
const apiAs = (type: string) => ({ paths: [path("/"), path("/api", "api:80", type)] });
const moved = {
  "actions.moved": '{"type":"redirect","redirectConfig":{"statusCode":"HTTP_301","host":"new.example.com"}}',
};
const redirecting = (at: string) => ({
  paths: [path(at, "moved:use-annotation", "ImplementationSpecific"), path("/api", "api:80", "ImplementationSpecific")],
});
const inUse = () => ({
  ...leftBy(site()),
  status: { loadBalancer: { ingress: [{ hostname: leftBy(site()).live.balancers[0].dnsName }] } },
});
const alsoApi = (at: string) => site({}, { ...inUse(), paths: [path("/"), path(at, "api:80")] });

translationRemedy("InvalidRule", "use one kind of host value", {
  cause: () => site(hosts({ regexValues: ["^shop"] })),
  says: /Use one kind in the rule and its conditions/,
  follow: () => site(hosts({ values: ["shop.example.com"] })),
  gives: '["site.example.com","shop.example.com"]',
});

translationRemedy("InvalidRule", "shorten a path to the limit", {
  cause: () => site({}, exact(200)),
  says: /AWS allows (\d+)\. Shorten it/,
  follow: (most) => site({}, exact(Number(most))),
  gives: /"\/a{127}"/,
});

translationRemedy("InvalidRule", "shorten a host's label to the limit", {
  cause: () => site({}, label(70)),
  says: /DNS allows (\d+) characters\. Shorten it/,
  follow: (most) => site({}, label(Number(most))),
  gives: /"a{63}\./,
});

translationRemedy("InvalidRule", "spread values over several rules", {
  cause: () => site(when(methods("GET", "PUT", "POST", "HEAD"))),
  says: /Spread the values over several rules/,
  follow: () =>
    site(
      {
        ...when(methods("GET", "PUT")),
        "conditions.rest": JSON.stringify([methods("POST", "HEAD")]),
        "actions.rest": '{"type":"forward","forwardConfig":{"targetGroups":[{"serviceName":"web","servicePort":80}]}}',
      },
      { paths: [path("/"), path("/", "rest:use-annotation")] },
    ),
  gives: /"GET","PUT".*"POST","HEAD"/,
});

translationRemedy("InvalidRule", "join two conditions of one field", {
  cause: () => site(when(methods("GET"), methods("PUT"))),
  says: /Put the values into one condition/,
  follow: () => site(when(methods("GET", "PUT"))),
  gives: '["GET","PUT"]',
});

translationRemedy("UnreachableRule", "change a pathType", {
  cause: () => site({}, apiAs("ImplementationSpecific")),
  says: /(Exact) paths go first.* Change a pathType/,
  follow: (type) => site({}, apiAs(type)),
  gives: /"\/api".*"\/\*"/,
});

translationRemedy("UnreachableRule", "narrow a redirect", {
  cause: () => site(moved, redirecting("/*")),
  says: /narrow the redirect/,
  follow: () => site(moved, redirecting("/old")),
  gives: '["/api"]',
});

translationRemedy("ChangeHeld", "spell a condition's field exactly", {
  cause: () => site(when({ ...methods("GET"), field: "HTTP-Request-Method" }), leftBy(site())),
  says: /write its field as "(\S+)"/,
  follow: (field) => site(when({ ...methods("GET"), field }), leftBy(site())),
  gives: '["GET"]',
});

translationRemedy("ChangeHeld", "write a Prefix path without its wildcard", {
  cause: () => alsoApi("/api/*"),
  says: /write the path as "(\S+)"/,
  follow: (at) => alsoApi(at),
  gives: '["/api","/api/*"]',
});
