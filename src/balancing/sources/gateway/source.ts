import { type Gateway, gateways } from "../../../api/gateway.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import { emptyStack } from "../../model/desired.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import type { GatewayObject } from "../../model/gateway-objects.ts";
import type { Source } from "../../model/source.ts";
import type { StackId } from "../../model/stack-id.ts";
import { emptyTranslation, type Translation, type TranslationInput } from "../../model/translation.ts";
import { contextOf } from "../context.ts";
import { claimOf, gateOf, isGatewaySource, likeUpstream } from "./classes.ts";
import { configuredAttributes } from "./config/index.ts";
import { withLastApplied } from "./last-applied/index.ts";
import { narrowingsOf, pastOf } from "./last-applied/past.ts";
import { gatewayClassMistake, missingGatewayClass, stacksOfGateway, whyUnclaimed } from "./membership.ts";
import { recordAddOns } from "./status/add-ons.ts";
import { gatewayStatus } from "./status/index.ts";
import { previewGateway, translateGateway } from "./translate.ts";
import { trimGateway } from "./trim.ts";

function translate(
  stack: StackId,
  [gateway]: readonly GatewayObject[],
  view: ClusterView,
  settings: BalancingSettings,
  input: TranslationInput,
): Translation {
  const ending = { ...emptyTranslation, desired: emptyStack(stack) };
  if (!gateway || gateway.isDeleting) return ending;
  const [claim, context] = [claimOf(gateway, view, settings), contextOf(stack, view, settings, input, [gateway])];
  // Its load balancer may go on serving for a while, or until its deletion is confirmed.
  if (claim?.source !== stack.source)
    return { ...ending, narrowings: narrowingsOf(pastOf(gateway, likeUpstream, ending, input, context)) };
  return withLastApplied(translateGateway(gateway, context), { gateway, claim }, input, context);
}

/** It has two names, one for each type of load balancer, since upstream marks their resources differently. */
export const gatewaySource: Source<GatewayObject, Gateway> = {
  resource: gateways,
  usesIngressClasses: false,
  readsTargetGroupAttributes: false,
  isEnabled: (settings, name) => isGatewaySource(name) && settings.gate(gateOf[name]),
  trim: trimGateway,
  stacksOf: stacksOfGateway,
  shardClass: () => undefined,
  whyUnclaimed,
  missingClass: missingGatewayClass,
  classMistake: gatewayClassMistake,
  translate,
  preview: previewGateway,
  // Its routes name them.
  backendServices: () => [],
  ownsTargetGroup: () => true,
  balancerAttributes: configuredAttributes,
  reportsFinalizerFailures: true,
  beforeApply: recordAddOns,
  status: gatewayStatus,
};
