import type { Member } from "../model/objects.ts";
import type { Source } from "../model/source.ts";
import type { SourceName } from "../model/stack-id.ts";
import { gatewaySource } from "./gateway/source.ts";
import { ingressSource } from "./ingress/source.ts";
import { serviceSource } from "./service/source.ts";

export const sourcesByName: Readonly<Record<SourceName, Source>> = {
  ingress: ingressSource,
  service: serviceSource,
  "alb-gateway": gatewaySource,
  "nlb-gateway": gatewaySource,
};

/** One for each kind. */
export const allSources: readonly Source[] = [...new Set(Object.values(sourcesByName))];

export function sourceOf({ kind }: Member): Source {
  const source = allSources.find(({ resource }) => resource.kind === kind);
  if (!source) throw new Error(`No load balancer is made for a ${kind}.`);
  return source;
}
