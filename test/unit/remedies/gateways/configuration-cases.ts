import { type Configured, configured, onPort } from "../../../support/gateway-configurations.ts";
import { desiredOf, liveOf, service } from "../../../support/sources.ts";
import { translationRemedy } from "../translations.ts";

type Step = Configured | ((...named: string[]) => Configured);

/** `fix` is applied over what `cause` has. */
export function editRemedy(
  code: string,
  title: string,
  cause: Configured,
  says: RegExp,
  ...[fix, gives = "LoadBalancer"]: [Step, (string | RegExp)?]
) {
  translationRemedy(code, title, {
    cause: () => configured(cause),
    says,
    follow: (...named) => configured({ ...cause, ...(typeof fix === "function" ? fix(...named) : fix) }),
    gives,
  });
}

export const invalidRemedy = editRemedy.bind(undefined, "InvalidConfiguration");
export const ineffectiveRemedy = editRemedy.bind(undefined, "IneffectiveConfiguration");
export const found = (options: Configured) => ({ live: liveOf(desiredOf(configured(options))) });
export const nlb = { type: "nlb" };
export const https = { listeners: ["HTTPS:443"], own: onPort("HTTPS:443") };
export const office = "192.0.2.0/24";
export const [nothing, noGroup] = [{ own: {} }, { group: {} }];
export const web = (options: object) => ({ services: [service("web", options)] });
