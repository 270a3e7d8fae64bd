// Turns a Gateway's translation, and what came of applying it, into the status of the Gateway and of its parts.

import { listenerSets } from "../../../../api/gateway.ts";
import type { ClusterView } from "../../../model/cluster-view.ts";
import type { BalancingSettings } from "../../../model/flags.ts";
import type { GatewayObject } from "../../../model/gateway-objects.ts";
import type { ObjectWrite, Progress, StackResult, StackWrites } from "../../../model/status.ts";
import { claimOf } from "../classes.ts";
import { forgetAddOns } from "./add-ons.ts";
import { addressWrite, gatewayWrite, untranslatedWrite, withdrawal } from "./gateway.ts";
import { listenerSetWrite } from "./listener-sets.ts";
import { withRefusals } from "./refusals.ts";
import { routeWrites } from "./routes.ts";
import { causeOn, standingOf } from "./standing.ts";

/** A Gateway that is moving on has another stack, or another controller, to speak for it. */
function withoutReport(
  progress: Progress<GatewayObject>,
  view: ClusterView,
  settings: BalancingSettings,
): ObjectWrite[] {
  return progress.objects.flatMap((gateway) => {
    const hasClass = view.gateways.gatewayClass(gateway.spec.gatewayClassName) !== undefined;
    const isOurs = !hasClass || claimOf(gateway, view, settings)?.source === progress.stack.source;
    const cause = causeOn(gateway, progress);
    return isOurs && cause ? untranslatedWrite(gateway, cause, progress.nowMs) : [];
  });
}

export function gatewayStatus(
  { addresses: [found], progress }: StackResult<GatewayObject>,
  view: ClusterView,
  settings: BalancingSettings,
): StackWrites {
  if (!progress) {
    if (!found) return { writes: [] };
    const { member, addresses } = found;
    return { writes: addresses.length > 0 ? addressWrite(member, addresses) : withdrawal(member) };
  }
  const report = progress.translation?.report && withRefusals(progress.translation.report, progress);
  if (!report) return { writes: withoutReport(progress, view, settings) };
  const standing = standingOf(report.gateway, found?.addresses ?? report.gateway.addresses, progress);
  const hasListenerSets = settings.gate("GatewayListenerSet") && !view.gateways.isUnread(listenerSets);
  return {
    writes: [
      ...gatewayWrite(report, standing, found?.addresses, hasListenerSets),
      ...forgetAddOns(standing),
      ...report.listenerSets.flatMap((one) => listenerSetWrite(one, standing)),
      ...routeWrites(report, standing),
    ],
    awaitsAws: !standing.isActive && standing.balancer?.state === "provisioning",
  };
}
