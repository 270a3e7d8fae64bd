// Edits that are held because they would change who reaches a route, or take its requests.
import { expect } from "vitest";
import { backend, path, service } from "../../support/sources.ts";
import { type Stacks, stackRemedy } from "./stacks.ts";

const onlyGet = '[{"field":"http-request-method","httpRequestMethodConfig":{"values":["GET"]}}]';
const toApi = { paths: [path("/", "api:80")] };
const answers = (s: Stacks) => ["GET", "PUT"].map((method) => s.answer("site", { method }));
const edge = { "group.name": "edge" };

stackRemedy("ChangeHeld", "end the key of conditions in the new backend's name", async (s) => {
  s.site({ "conditions.web": onlyGet });
  await s.settle();
  s.site({ "conditions.web": onlyGet }, toApi);
  return {
    says: /End the key in the backend's present name/,
    follow: () => s.site({ "conditions.api": onlyGet }, toApi),
    works: () => expect(answers(s)).toEqual(["site-api:80", "404"]),
  };
});

stackRemedy("ChangeHeld", "state that the new backend has no conditions", async (s) => {
  const old = path("/old");
  s.site({ "conditions.web": onlyGet }, { paths: [old, path("/")] });
  await s.settle();
  const moved = { paths: [old, ...toApi.paths] };
  s.site({ "conditions.web": onlyGet }, moved);
  return {
    says: /conditions of its own, or "(.*)" for none/,
    follow: ({ named: [none] }) => s.site({ "conditions.web": onlyGet, "conditions.api": none }, moved),
    works: () => expect(answers(s)).toEqual(["site-api:80", "site-api:80"]),
  };
});

stackRemedy("ChangeHeld", "state the clients of an Ingress that moves from a restricted port", async (s) => {
  s.site(edge);
  s.site({ ...edge, "inbound-cidrs": "203.0.113.0/24" }, { name: "admin" });
  await s.settle();
  const moved = { ...edge, "listen-ports": '[{"HTTP": 8080}]' };
  s.site(moved);
  return {
    says: /Set (\S+) on this Ingress, to the value that you want there/,
    follow: ({ named: [key] }) => s.site({ ...moved, [key]: "0.0.0.0/0" }),
    works: () => expect(s.answer("site", { port: 8080 })).toBe("site-web:80"),
  };
});

stackRemedy("GroupConflict", "lower the order, to take requests from a default backend", async (s) => {
  s.site(edge, { name: "admin", spec: { defaultBackend: backend("api:80") } });
  await s.settle();
  await s.clock.advance(600_000);
  s.site(edge, { host: "" });
  return {
    says: /give this Ingress a lower (\S+) to let it take them/,
    follow: ({ named: [key] }) => s.site({ ...edge, [key]: "-1" }, { host: "" }),
  };
});

stackRemedy("ChangeHeld", "state that a login which Ballast has no record of is not wanted", async (s) => {
  s.aws.acm.addCertificate({ domains: ["site.example.com"] });
  const https = { "listen-ports": '[{"HTTPS": 443}]' };
  const url = "https://idp.example";
  const provider = {
    issuer: url,
    authorizationEndpoint: url,
    tokenEndpoint: url,
    userInfoEndpoint: url,
    secretName: "login",
  };
  s.site({ ...https, "auth-type": "oidc", "auth-idp-oidc": JSON.stringify(provider) });
  await s.settle();
  for (const { metadata } of s.cluster.all("ConfigMap")) s.cluster.remove("ConfigMap", metadata);
  s.site(https);
  s.restart();
  return {
    says: /Set (\S+) on this Ingress: to (none)/,
    follow: ({ named: [key, value] }) => s.site({ ...https, [key]: value }),
    works: () => expect(JSON.stringify([...s.aws.elb.rules.values()])).not.toContain("authenticate-oidc"),
  };
});

stackRemedy("UnknownAnnotation", "correct the key of one of Ballast's switches", async (s) => {
  s.site();
  await s.settle();
  s.site({ "ballast/allow-downtim": "true" });
  return {
    says: /Did you mean (ballast\/\S+)\?/,
    follow({ named: [key] }) {
      s.setHealth(() => false);
      s.site({ [key]: "true" }, toApi);
    },
    works: () => expect(s.answer()).toBe("site-api:80"),
  };
});

stackRemedy("InvalidAnnotation", "write a switch as it says", (s) => {
  s.site({ "ballast/paused": "perhaps" });
  return {
    says: /It is taken as true\. .*\b(false)\b/,
    follow: ({ named: [value] }) => s.site({ "ballast/paused": value }),
  };
});

stackRemedy("ChangeHeld", "create the Service of a new path that would take a served route's requests", async (s) => {
  s.site();
  await s.settle();
  s.site({}, { paths: [path("/"), path("/cart", "cart:80")] });
  return {
    says: /Service shop\/(\w+).*Create/,
    follow: ({ named: [name] }) => s.put(service(name)),
    works: () => expect(s.answer("site", { path: "/cart" })).toBe("site-cart:80"),
  };
});

stackRemedy("ChangeHeld", "wait for a member to leave before its port is opened", async (s) => {
  s.restart({ "replacement-overlap": "30m" });
  const office = { "inbound-cidrs": "203.0.113.0/24" };
  s.site({ ...edge, ...office });
  s.site(edge, { name: "admin" });
  await s.settle();
  s.site({ "group.name": "inner", ...office }, { name: "admin" });
  s.site({ ...edge, "inbound-cidrs": "0.0.0.0/0" });
  const sources = () =>
    s
      .balancers()
      .find(({ dnsName }) => dnsName === s.addressOf("site"))
      .securityGroupIds.flatMap((id) => s.aws.ec2.securityGroups.get(id).ingress.map(({ peer }) => peer));
  return {
    says: /The change is applied once that Ingress has left/,
    follow() {
      expect(sources()).toEqual(["203.0.113.0/24"]);
      return s.clock.advance(1_800_000);
    },
    works: () => expect(sources()).toEqual(["0.0.0.0/0"]),
  };
});
