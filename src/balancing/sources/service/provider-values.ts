import { quote } from "../../../common/text.ts";
import { word } from "../../../settings/parsers.ts";
import { everyIpv4 } from "../../model/ranges.ts";
import type { ServiceContext } from "./access.ts";

/**
 * Values that only the cloud provider documents. A Service may have had one for long without effect, since other
 * controllers refuse it, so it changes no live load balancer.
 * @throws ProblemError
 */
export function holdProviderValues({ annotations, context: { live } }: ServiceContext): void {
  const hold = (name: "internal" | "ssl-ports" | "backend-protocol", value: string, remedy: string): void => {
    if (word(annotations.raw(name) ?? "") !== value) return;
    throw annotations.problem(name, `${quote(value)} is not what the load balancer has now`, remedy, "ChangeHeld");
  };
  const [balancer] = live.balancers;
  if (!annotations.raw("scheme") && balancer && live.balancers.every(({ scheme }) => scheme !== "internal"))
    hold("internal", everyIpv4, "To replace it with an internal one, write true.");
  if (!annotations.get("ssl-cert")?.length) return;
  if (balancer?.listeners.some(({ protocol }) => protocol === "TCP"))
    hold("ssl-ports", "*", "To use TLS on every port, remove the annotation.");
  if (live.targetGroups.some(({ protocol }) => protocol === "TLS"))
    hold("backend-protocol", "*", "Write tcp to stop encrypting to the targets, or ssl to continue.");
}
