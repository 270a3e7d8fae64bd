// Which listeners of a Gateway and its ListenerSets can share one load balancer.

import { gatewayGroup, isRouteKind, type Listener, type RouteKind } from "../../../api/gateway.ts";
import { describeRef } from "../../../api/ref.ts";
import { unique } from "../../../common/collections.ts";
import { listInWords, quote } from "../../../common/text.ts";
import type { DesiredBalancer } from "../../model/desired.ts";
import type { GatewayObject, ListenerSetObject } from "../../model/gateway-objects.ts";
import type { ClassBehaviour } from "./classes.ts";
import { ConditionError } from "./fault.ts";

export type BalancerType = DesiredBalancer["type"];
export type ListenerParent = GatewayObject | ListenerSetObject;
export type PortProtocol = "HTTP" | "HTTPS" | "TCP" | "UDP" | "TLS" | "TCP_UDP";

export interface CheckedListener {
  readonly parent: ListenerParent;
  readonly spec: Listener;
  /** Of the routes that may attach. */
  readonly kinds: readonly RouteKind[];
  /** Why it is not accepted. */
  readonly refusal?: ConditionError;
  /** It lists kinds that it cannot serve. */
  readonly invalidKinds?: ConditionError;
}

interface Protocol {
  readonly name: PortProtocol;
  readonly type: BalancerType;
  readonly kinds: readonly RouteKind[];
}

const protocols: readonly Protocol[] = [
  { name: "HTTP", type: "application", kinds: ["HTTPRoute"] },
  { name: "HTTPS", type: "application", kinds: ["HTTPRoute", "GRPCRoute"] },
  { name: "TCP", type: "network", kinds: ["TCPRoute"] },
  { name: "UDP", type: "network", kinds: ["UDPRoute"] },
  { name: "TLS", type: "network", kinds: ["TLSRoute", "TCPRoute"] },
];

const protocolOf = ({ protocol }: Listener): Protocol | undefined => protocols.find(({ name }) => name === protocol);

export const isPassthrough = ({ protocol, tls }: Listener): boolean =>
  protocol === "TLS" && tls?.mode === "Passthrough";

export const describeListener = ({ spec }: Pick<CheckedListener, "spec">): string => `Listener ${quote(spec.name)}`;

/** The protocol of the one listener in AWS that accepted listeners on one port become. */
export function portProtocolOf(listeners: readonly CheckedListener[]): PortProtocol {
  const [first = "TCP", second] = unique(
    listeners.map(({ spec }) => (isPassthrough(spec) ? "TCP" : protocolOf(spec)?.name)),
  );
  return second ? "TCP_UDP" : first;
}

function kindsOf(
  spec: Listener,
  type: BalancerType,
  behaviour: ClassBehaviour,
): Pick<CheckedListener, "kinds" | "invalidKinds"> {
  const { checksKinds } = behaviour;
  const usual: readonly RouteKind[] =
    checksKinds && isPassthrough(spec) ? ["TLSRoute"] : (protocolOf(spec)?.kinds ?? []);
  const listed = spec.allowedRoutes?.kinds ?? [];
  if (listed.length === 0) return { kinds: usual };
  const possible = checksKinds ? usual : unique(protocols.flatMap((one) => (one.type === type ? one.kinds : [])));
  const valid = listed.filter(
    ({ group = gatewayGroup, kind }) =>
      possible.some((one) => one === kind) && (!checksKinds || group === gatewayGroup),
  );
  const kinds = unique(valid.map(({ kind }) => kind).filter(isRouteKind));
  const invalid = listed.filter((one) => !valid.includes(one));
  if (invalid.length === 0) return { kinds };
  const names = invalid.map(({ group = gatewayGroup, kind }) =>
    quote(group === gatewayGroup ? kind : `${group}/${kind}`),
  );
  const evidence = `${describeListener({ spec })} cannot serve routes of kind ${listInWords(names, "or")}.`;
  const remedy = possible.length
    ? `List only ${listInWords(possible, "or")} in allowedRoutes.kinds.`
    : "Remove allowedRoutes.kinds.";
  return { kinds, invalidKinds: new ConditionError("InvalidRouteKinds", evidence, remedy) };
}

function unsupportedProtocol(spec: Listener, type: BalancerType): ConditionError | undefined {
  const protocol = protocolOf(spec);
  if (protocol?.type === type) return undefined;
  const names = protocols.flatMap((one) => (one.type === type ? one.name : []));
  return new ConditionError(
    "UnsupportedProtocol",
    `${describeListener({ spec })} has the protocol ${quote(spec.protocol)}, which this Gateway's ${type} load balancer cannot serve.`,
    `Use ${listInWords(names, "or")}${protocol ? ", or move the listener to a Gateway of its own" : ""}.`,
  );
}

const mixesTlsModes = (a: Listener, b: Listener): boolean =>
  a.port === b.port && a.protocol === b.protocol && isPassthrough(a) !== isPassthrough(b);

function conflictWith(
  spec: Listener,
  other: Pick<CheckedListener, "parent" | "spec">,
  behaviour: ClassBehaviour,
): ConditionError | undefined {
  if (spec.port !== other.spec.port) return undefined;
  const conflict = (reason: ConditionError["reason"], how: string, remedy: string): ConditionError => {
    const rival = `listener ${quote(other.spec.name)} of ${describeRef(other.parent)}`;
    return new ConditionError(
      reason,
      `${describeListener({ spec })} shares port ${spec.port} with ${rival}, ${how}.`,
      remedy,
    );
  };
  if (spec.protocol !== other.spec.protocol) {
    const isTcpWithUdp = [spec.protocol, other.spec.protocol].sort().join() === "TCP,UDP";
    return isTcpWithUdp
      ? undefined
      : conflict("ProtocolConflict", "which has another protocol", "Give it another port.");
  }
  if (mixesTlsModes(spec, other.spec))
    return conflict("ProtocolConflict", "which has another TLS mode", "Give it another port.");
  if (spec.hostname !== other.spec.hostname || (!spec.hostname && !behaviour.isolatesListeners)) return undefined;
  const how = spec.hostname ? `and both have the hostname ${quote(spec.hostname)}` : "and neither has a hostname";
  return conflict("HostnameConflict", how, "Give it another hostname or port.");
}

/** As far as its status says. */
export function wasAccepted({ parent, spec }: Pick<CheckedListener, "parent" | "spec">): boolean {
  const conditions = parent.status?.listeners?.find(({ name }) => name === spec.name)?.conditions ?? [];
  return conditions.some(({ type, status }) => type === "Accepted" && status === "True");
}

/** The specification lets neither of two such listeners win, but one that serves already is not given up. */
function rivalsInTlsMode(parent: ListenerParent, spec: Listener): Pick<CheckedListener, "parent" | "spec">[] {
  if (wasAccepted({ parent, spec })) return [];
  return parent.spec.listeners.flatMap((other) => (mixesTlsModes(spec, other) ? { parent, spec: other } : []));
}

/** Of two that conflict, the earlier is accepted. */
export function checkListeners(
  parents: readonly ListenerParent[],
  type: BalancerType,
  behaviour: ClassBehaviour,
): CheckedListener[] {
  const checked: CheckedListener[] = [];
  for (const parent of parents) {
    for (const spec of parent.spec.listeners) {
      const { kinds, invalidKinds } = kindsOf(spec, type, behaviour);
      const rivals = [...checked.filter(({ refusal }) => !refusal), ...rivalsInTlsMode(parent, spec)];
      const conflict = rivals.map((other) => conflictWith(spec, other, behaviour)).find(Boolean);
      const unsupported = unsupportedProtocol(spec, type);
      const keepsOtherKinds = behaviour.checksKinds && kinds.length > 0;
      const refusal = conflict ?? unsupported ?? (keepsOtherKinds ? undefined : invalidKinds);
      const isUnusable = unsupported || rivals.some((other) => mixesTlsModes(spec, other.spec));
      checked.push({ parent, spec, kinds: isUnusable ? [] : kinds, refusal, invalidKinds });
    }
  }
  return checked;
}
