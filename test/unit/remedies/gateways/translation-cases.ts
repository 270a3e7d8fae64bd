// A case for a bad Gateway, ListenerSet or route: the condition's reason, the remedy, and that a neighbour keeps serving.
import { expect } from "vitest";
import { issue, tlsData } from "../../../support/certificates.ts";
import {
  type GatewayOptions,
  gateway,
  listener,
  route,
  rule,
  to,
  translateGateway,
} from "../../../support/gateways.ts";
import { desiredOf, service } from "../../../support/sources.ts";
import { translationRemedy } from "../translations.ts";

const services = [
  service("web"),
  service("api"),
  service("db", { metadata: { namespace: "data" } }),
  service("cname", { spec: { type: "ExternalName" } }),
];
const keyPair = tlsData(await issue(["a.example.com"]));
const neighbour = route("neighbour", [rule("/neighbour", { backendRefs: [to("api")] })]);

interface Case {
  /** Of the condition that is not as it should be. None for a Warning. */
  reason?: string;
  bad: object[];
  says: RegExp;
  good: object[];
  gives?: string | RegExp;
  /** For `bad` only. */
  options?: GatewayOptions;
  /** The Gateway itself is refused. */
  stopsAll?: boolean;
}

export function gatewayRemedy(
  code: string,
  title: string,
  { reason, bad, says, good, gives = "shop-web", options, stopsAll }: Case,
) {
  const isNetwork = bad.some(({ spec }) => spec.gatewayClassName === "nlb");
  const translate = (manifests, more?) =>
    translateGateway(isNetwork ? manifests : [...manifests, neighbour], {
      services,
      facts: { secret: () => keyPair },
      ...more,
    });
  translationRemedy(code, title, {
    cause() {
      const translation = translate(bad, options);
      const reasons = [...JSON.stringify(translation.report).matchAll(/"reason":"(\w+)"/g)].map(([, one]) => one);
      expect([...new Set(reasons)]).toEqual(reason ? reason.split(" ") : []);
      if (stopsAll) expect(translation.desired).toBeUndefined();
      else if (!isNetwork) expect(JSON.stringify(desiredOf(translation).balancers)).toContain("/neighbour");
      return translation;
    },
    says,
    follow: () => translate(good),
    gives,
  });
}

export const site = route("site");
export const withListener = (second: object | string, more: object[] = [site]) => [
  gateway("ballast", ["HTTP:80", second]),
  ...more,
];
export const second = (text: string, more = {}) => listener(text, { name: "second", ...more });
export const forHost = (host: string) => route("site", [rule()], { hostnames: [host] });

export const tcp = (name: string, backend: object, more = {}) =>
  route(name, [{ backendRefs: [backend] }], { kind: "TCPRoute", ...more });
