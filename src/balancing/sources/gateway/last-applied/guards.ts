// Tells a restriction that was removed from one that an edit of something else has left behind.

import { keyOf } from "../../../../api/ref.ts";
import { sameValue } from "../../../../common/digest.ts";
import { text } from "../../../../settings/parsers.ts";
import type { AccessKind } from "../../../model/access.ts";
import type { GatewayClassObject, GatewayObject } from "../../../model/gateway-objects.ts";
import { memberKey, type SourceObject } from "../../../model/objects.ts";
import type { Guard, SideEffect } from "../../../model/translation.ts";
import { scalar, verbatim } from "../../annotations/json.ts";
import { tryOrUndefined } from "../../attempt.ts";
import { ProblemCollector, type TranslationContext } from "../../context.ts";
import type { Claim } from "../classes.ts";
import type { BalancerFields } from "../config/configuration.ts";
import { configurationOf } from "../config/index.ts";

const ofSources = ["sourceRanges", "securityGroupPrefixes", "securityGroups"] as const;

/** The object that sets each guard, by the guard's key. An empty value restricts nothing. */
function holdersOf(fields: BalancerFields): Map<string, SourceObject | undefined> {
  const holders = new Map<string, SourceObject | undefined>();
  for (const key of ofSources) {
    if (fields.get(key, (value) => Array.isArray(value) && value.length > 0)) holders.set(key, fields.holderOf(key));
  }
  if (tryOrUndefined(() => fields.nested<{ webACL: string }>("wafV2").get("webACL", verbatim)))
    holders.set("wafV2", fields.holderOf("wafV2"));
  // The strongest entry for a port counts, whole.
  for (const layer of fields.layers.toReversed()) {
    for (const entry of layer.items<{ protocolPort: string; sslPolicy: string }>("listenerConfigurations")) {
      const policy = tryOrUndefined(() => entry.get("sslPolicy", verbatim));
      const key = `sslPolicy for ${entry.get("protocolPort", scalar(text))?.toUpperCase()}`;
      holders.set(key, policy ? entry.holderOf("sslPolicy") : undefined);
    }
  }
  return holders;
}

function scopeOf({ key }: Guard): { kind: AccessKind; port?: number } {
  if (key.startsWith("sslPolicy")) return { kind: "tls-policy", port: Number(key.split(":").at(-1)) };
  return { kind: key === "wafV2" ? "web-acl" : "sources" };
}

function originIn({ kind, name, spec: { parametersRef } }: GatewayClassObject): Guard["origin"] {
  return { kind, name, parameters: parametersRef && keyOf(parametersRef) };
}

/**
 * A field that its configuration drops is given up, and so is one whose parametersRef is removed. One that goes because
 * the Gateway names another class, or either names another configuration, is not.
 */
export function guardsOfGateway(
  gateway: GatewayObject,
  { gatewayClass, behaviour }: Claim,
  { view, records }: TranslationContext,
): { guards: Guard[] | undefined; sideEffects: SideEffect[] } {
  const configuration = tryOrUndefined(() =>
    configurationOf(gateway, gatewayClass, behaviour, { view, collector: new ProblemCollector() }),
  );
  const holders = configuration && tryOrUndefined(() => holdersOf(configuration.fields));
  if (!configuration || !holders) return { guards: undefined, sideEffects: [] };
  const { own } = configuration;
  const ofClass = originIn(gatewayClass);
  const ofGateway: Guard["origin"] = own && { kind: own.kind, name: own.name };
  const guards = [...holders].flatMap(([key, holder]): Guard[] =>
    holder ? [{ key, origin: holder === own ? ofGateway : ofClass }] : [],
  );
  const sideEffects = (records[memberKey(gateway)]?.guards ?? []).flatMap((guard): SideEffect[] => {
    const [{ key, origin }, scope] = [guard, scopeOf(guard)];
    const successor = origin?.kind === gatewayClass.kind ? ofClass : ofGateway;
    if (!origin || !successor || guards.some((one) => sameValue(scopeOf(one), scope))) return [];
    const isRepointed = successor.parameters !== undefined && successor.parameters !== origin.parameters;
    if (successor.name === origin.name && !isRepointed) return [];
    return [
      {
        member: gateway,
        code: "ChangeHeld",
        causes: ({ kind, widens, port }) => widens && kind === scope.kind && port === (scope.port ?? port),
        reason: `${key} of ${origin.kind} ${origin.name} no longer applies to it`,
        remedy: `Set ${key} in the Gateway's LoadBalancerConfiguration or its class's, to the same value or to the one that you want.`,
      },
    ];
  });
  return { guards, sideEffects };
}
