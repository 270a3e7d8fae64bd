import { distance } from "fastest-levenshtein";
import { quote } from "../../../common/text.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import type { ServiceObject } from "../../model/objects.ts";
import type { MissingClass } from "../../model/source.ts";

/** No object defines a `loadBalancerClass`, so only a near miss shows that one is nobody's. */
export function missingServiceClass({ spec }: ServiceObject, settings: BalancingSettings): MissingClass | undefined {
  const [named, ours] = [spec.loadBalancerClass, settings.flag("load-balancer-class")];
  if (named === undefined || named === ours || !settings.gate("EnableServiceController")) return undefined;
  if (distance(named.toLowerCase(), ours) > 2) return undefined;
  return {
    evidence: `No controller has given the Service an address: its loadBalancerClass is ${quote(named)}, and Ballast serves ${quote(ours)}.`,
    remedy: `The field cannot be changed, so create the Service again with loadBalancerClass: ${ours}.`,
    isMeantForUs: true,
    patienceMs: 0,
  };
}
