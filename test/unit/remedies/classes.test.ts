// The remedies for what makes an object Ballast's: its class, and the annotations that stand for one.
import { expect } from "vitest";
import { missingServiceClass } from "../../../src/balancing/sources/service/unclaimed.ts";
import { describeProblem } from "../../../src/changes/problem.ts";
import { remedy } from "../../support/remedies/index.ts";
import {
  balancedService,
  desiredOf,
  ingress,
  served,
  settingsWith,
  translate,
  translateService,
} from "../../support/sources.ts";
import { edge, flags, site, translationRemedy } from "./translations.ts";

const classed = (name: string, more = {}) => ({ name, controller: "ingress.k8s.aws/alb", isDefault: false, ...more });
const named = (ingressClassName?: string, cluster = {}) =>
  translate([served(ingress("site", { spec: { ingressClassName } }))], cluster);
const parameters = (apiGroup: string, kind: string) => ({
  classes: [classed("own", { parameters: { apiGroup, kind, name: "usual" } })],
  params: { usual: { scheme: "internet-facing" } },
});
const picky = (namespaceLabels = {}) => ({
  params: { picky: { namespaceSelector: { matchLabels: { team: "shop" } } } },
  namespaceLabels,
});
const defaults = { classes: ["one", "two"].map((name) => classed(name, { isDefault: true })) };
const status = { loadBalancer: { ingress: [{ hostname: "other.example" }] } };
const strict = flags({ "disable-ingress-class-annotation": "true" });
const classless = { spec: { loadBalancerClass: undefined } };
const ip = { "nlb-target-type": "ip" };
const inUse = (annotations) => translateService(served(balancedService("edge", { ...classless, annotations })));

translationRemedy("InvalidClass", "give the parameters their group and kind", {
  cause: () => named("own", parameters("example.com", "Params")),
  says: /the apiGroup (\S+) and the kind (\w+)/,
  follow: (group, kind) => named("own", parameters(group, kind)),
  gives: "internet-facing",
});

translationRemedy("InvalidClass", "label the namespace", {
  cause: () => named("picky", picky()),
  says: /Label the namespace/,
  follow: () => named("picky", picky({ team: "shop" })),
  gives: "shop/site-web:80",
});

translationRemedy("InvalidClass", "choose one of two default classes", {
  cause: () => named(undefined, defaults),
  says: /IngressClasses (\w+) and .* Set spec\.ingressClassName/,
  follow: (name) => named(name, defaults),
  gives: "shop/site-web:80",
});

translationRemedy("InvalidClass", "create the class of a served Ingress again", {
  cause: () => named("gone"),
  says: /"(\w+)" does not exist\. Create it/,
  follow: (name) => named("gone", { classes: [classed(name)] }),
  gives: "shop/site-web:80",
});

translationRemedy("ForbiddenAnnotation", "name the class in the spec", {
  cause: () => site({ "kubernetes.io/ingress.class": "alb" }, { ...strict, spec: { ingressClassName: undefined } }),
  says: /Use spec\.(\w+) instead/,
  follow: (field) => site({}, { ...strict, spec: { [field]: "alb" } }),
  gives: "shop/site-web:80",
});

translationRemedy("ChangeHeld", "spell the class of another controller's Ingress exactly", {
  cause: () => site({ "kubernetes.io/ingress.class": "ALB" }, { status }),
  says: /write exactly (\S+): (\w+)/,
  follow: (key, value) => site({ [key]: value }, { status }),
  gives: "shop/site-web:80",
});

translationRemedy("ChangeHeld", "spell the type of another controller's Service exactly", {
  cause: () => edge({ ...ip, type: "External" }, { ...classless, status }),
  says: /write exactly (\S+): (\w+) and the target type (\w+)/,
  follow: (key, value, type) => edge({ [key]: value, "nlb-target-type": type }, { ...classless, status }),
  gives: "shop/edge:80",
});

translationRemedy("InvalidAnnotation", "add the target type that external needs", {
  cause: () => edge({ type: "external" }, classless),
  says: /Set (\S+) to instance or (ip)/,
  follow: (key, value) => edge({ type: "external", [key]: value }, classless),
  gives: '"targetType":"ip"',
});

translationRemedy("UnknownAnnotation", "correct the key that claimed a Service", {
  cause: () => inUse({ ...ip, tpye: "external" }),
  says: /left as it is\. Did you mean (\S+)\?/,
  follow: (key) => inUse({ ...ip, [key]: "external" }),
  gives: "shop/edge:80",
});

remedy("InvalidClass", "create a Service again with the class that it names", () => {
  let object = balancedService("edge", { spec: { loadBalancerClass: "service.k8s.aws/nbl" } });
  return {
    printed() {
      const missing = missingServiceClass(object, settingsWith());
      return missing && describeProblem(missing);
    },
    says: /create the Service again with (\w+): (\S+)\./,
    follow({ named: [field, value] }) {
      object = balancedService("edge", { spec: { [field]: value } });
    },
    works: () => expect(desiredOf(translateService(object)).balancers).toHaveLength(1),
  };
});
