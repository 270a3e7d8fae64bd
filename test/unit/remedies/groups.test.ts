// The remedies for members of an IngressGroup that disagree.
import { backend, certificateArn, ingress, leftBy, path, served, service, translate } from "../../support/sources.ts";
import { translationRemedy } from "./translations.ts";

const member = (name: string, annotations = {}, options = {}) =>
  ingress(name, { ...options, annotations: { "group.name": "edge", ...annotations } });
const fallback = { spec: { defaultBackend: backend("api:80") } };
const twins = (name: string) =>
  translate([member(name, {}, { paths: [path("/", "web:80")] }), member("a", {}, { paths: [path("/", "b-web:80")] })], {
    services: [service("web"), service("b-web")],
  });
const secure = { "certificate-arn": certificateArn("site"), "ssl-redirect": "443" };
const beside = (annotations = {}) => translate([member("admin", secure), member("site", annotations)]);
const grouped = (annotations) => translate([served(ingress("site", { annotations }), "edge")]);
const reordered = (order: string) =>
  translate(
    [served(member("site", { "group.order": order }), "edge")],
    leftBy(translate([member("site", { "group.order": "5" })])),
  );
const open = { scheme: "internet-facing" };
const replaced = (annotations = {}) =>
  translate(
    [served(member("admin", annotations), "edge"), served(member("site", open), "edge")],
    leftBy(translate([member("admin"), member("site")])),
  );

translationRemedy("GroupConflict", "keep the default backend on one member", {
  cause: () => translate([member("admin", {}, fallback), member("site", {}, fallback)]),
  says: /Keep it on one member only/,
  follow: () => translate([member("admin", {}, fallback), member("site")]),
  gives: /admin-api:80.*site-web:80/,
});

translationRemedy("GroupConflict", "rename an Ingress whose target group has another's identity", {
  cause: () => twins("a-b"),
  says: /Rename one of the Ingresses/,
  follow: () => twins("c"),
  gives: /a-b-web:80.*c-web:80/,
});

translationRemedy("UnreachableRule", "listen on HTTPS, where a neighbour redirects HTTP", {
  cause: () => beside(),
  says: /Put (\w+) in (listen-ports)/,
  follow: (protocol, key) => beside({ [key]: `[{"${protocol}": 443}]` }),
  gives: "site.example.com",
});

translationRemedy("ChangeHeld", "give an empty group.name a value", {
  cause: () => grouped({ "group.name": "" }),
  says: /stays in (\w+)\. Give it a value/,
  follow: (name) => grouped({ "group.name": name }),
  gives: "shop/site-web:80",
});

translationRemedy("ChangeHeld", "give an empty group.order a value", {
  cause: () => reordered(""),
  says: /has become empty.* Give it a value/,
  follow: () => reordered("5"),
  gives: "shop/site-web:80",
});

translationRemedy("ChangeHeld", "fix an invalid member before the scheme changes", {
  cause: () => replaced({ "healthcheck-path": "up" }),
  says: /Fix or remove the invalid members first/,
  follow: () => replaced({ "healthcheck-path": "/up" }),
  gives: '"scheme":"internet-facing"',
});
