import type { ClusterView } from "../../model/cluster-view.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import type { GatewayObject } from "../../model/gateway-objects.ts";
import type { ObjectPreview } from "../../model/source.ts";
import { emptyTranslation, type Translation } from "../../model/translation.ts";
import type { TranslationContext } from "../context.ts";

/** Listeners and routes are not translated yet, so AWS is left as it is. */
export function translateGateway(gateway: GatewayObject, _context: TranslationContext): Translation {
  return { ...emptyTranslation, members: [gateway] };
}

export function previewGateway(
  _gateway: GatewayObject,
  _view: ClusterView,
  _settings: BalancingSettings,
): ObjectPreview {
  return { targetGroups: [], problems: [], secrets: [] };
}
