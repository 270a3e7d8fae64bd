// Which ListenerSets and routes a Gateway admits, and for which hosts.

import type { AllowedNamespaces, ParentReference } from "../../../api/gateway.ts";
import { kubectl } from "../../../api/kubectl.ts";
import { describeRef } from "../../../api/ref.ts";
import { matchesSelector } from "../../../api/selector.ts";
import type { Remedy } from "../../../changes/problem.ts";
import { unique } from "../../../common/collections.ts";
import { listInWords, quote } from "../../../common/text.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import type { GatewayObject, ListenerSetObject, RouteObject } from "../../model/gateway-objects.ts";
import type { ClassBehaviour } from "./classes.ts";
import { ConditionError } from "./fault.ts";
import { commonHosts, includesHost } from "./hostnames.ts";
import type { CheckedListener, ListenerParent } from "./listeners.ts";

/** What came of one entry of a route's `parentRefs`. */
export interface Attachment {
  readonly parentRef: ParentReference;
  /** Those that admit the route, whether or not they are accepted themselves. */
  readonly listeners: readonly CheckedListener[];
  /** Why there are none. */
  readonly refusal?: ConditionError;
}

function admits(
  { from, selector }: AllowedNamespaces,
  parent: ListenerParent,
  namespace: string,
  view: ClusterView,
): boolean {
  if (from === "Selector") return matchesSelector(selector, view.namespaceLabels(namespace));
  return from === "All" || (from === "Same" && namespace === parent.namespace);
}

function toAdmit(name: string, allowed: readonly (AllowedNamespaces | undefined)[], field: string): Remedy {
  const { matchLabels = {}, matchExpressions = [] } = allowed.find((one) => one?.from === "Selector")?.selector ?? {};
  const labels = Object.entries(matchLabels).map((pair) => pair.join("="));
  // The API server keeps this label equal to the namespace's name.
  const namesAnother = (matchLabels["kubernetes.io/metadata.name"] ?? name) !== name;
  if (labels.length === 0 || matchExpressions.length > 0 || namesAnother) return `Admit that namespace in ${field}.`;
  const label = kubectl("label", { kind: "Namespace", name }, ...labels, "--overwrite");
  return [`Give the namespace the labels that ${field} selects: `, label];
}

export function whyNotAllowed(
  listenerSet: ListenerSetObject,
  gateway: GatewayObject,
  view: ClusterView,
): ConditionError | undefined {
  if (admits(gateway.spec.allowedListeners?.namespaces ?? {}, gateway, listenerSet.namespace, view)) return undefined;
  return new ConditionError(
    "NotAllowed",
    `${describeRef(gateway)} allows no ListenerSets from namespace ${listenerSet.namespace}.`,
    toAdmit(
      listenerSet.namespace,
      [gateway.spec.allowedListeners?.namespaces],
      "the Gateway's allowedListeners.namespaces",
    ),
  );
}

function noSuchListener({ sectionName, port }: ParentReference, parent: ListenerParent): ConditionError {
  const wanted = [
    sectionName === undefined ? [] : `called ${quote(sectionName)}`,
    port === undefined ? [] : `on port ${port}`,
  ];
  const choices = parent.spec.listeners.map((one) => `${quote(one.name)} (port ${one.port})`);
  return new ConditionError(
    "NoMatchingParent",
    `${describeRef(parent)} has no listener ${wanted.flat().join(" ")}.`,
    `In parentRefs, name ${listInWords(choices, "or")}.`,
  );
}

const namesOf = (listeners: readonly CheckedListener[]): string =>
  `${listeners.length === 1 ? "listener" : "listeners"} ${listInWords(listeners.map(({ spec }) => quote(spec.name)))}`;

function kindNotAllowed(
  { kind }: RouteObject,
  parent: ListenerParent,
  listeners: readonly CheckedListener[],
): ConditionError {
  const protocol = {
    HTTPRoute: "HTTP or HTTPS",
    GRPCRoute: "HTTPS",
    TCPRoute: "TCP",
    UDPRoute: "UDP",
    TLSRoute: "TLS",
  }[kind];
  return new ConditionError(
    "NotAllowedByListeners",
    `${describeRef(parent)} takes no ${kind} on ${namesOf(listeners)}.`,
    `Attach the route to a listener of protocol ${protocol}, whose allowedRoutes.kinds is absent or lists ${kind}.`,
  );
}

/** @param all the listeners of `parent` */
export function attach(
  route: RouteObject,
  parentRef: ParentReference,
  { parent, all }: { readonly parent: ListenerParent; readonly all: readonly CheckedListener[] },
  view: ClusterView,
): Attachment {
  const refused = (refusal: ConditionError): Attachment => ({ parentRef, listeners: [], refusal });
  const { sectionName, port } = parentRef;
  const named = all.filter(({ spec }) => (sectionName ?? spec.name) === spec.name && (port ?? spec.port) === spec.port);
  if (named.length === 0) return refused(noSuchListener(parentRef, parent));
  const ofKind = named.filter(({ kinds }) => kinds.includes(route.kind));
  if (ofKind.length === 0) return refused(kindNotAllowed(route, parent, named));
  const open = ofKind.filter(({ spec }) =>
    admits({ from: "Same", ...spec.allowedRoutes?.namespaces }, parent, route.namespace, view),
  );
  if (open.length === 0) {
    const evidence = `${describeRef(parent)} takes no routes from namespace ${route.namespace} on ${namesOf(ofKind)}.`;
    const selectors = ofKind.map(({ spec }) => spec.allowedRoutes?.namespaces);
    const remedy = toAdmit(route.namespace, selectors, "the listener's allowedRoutes.namespaces");
    return refused(new ConditionError("NotAllowedByListeners", evidence, remedy));
  }
  const listeners = open.filter(({ spec }) => commonHosts(route.spec.hostnames ?? [], spec.hostname).length > 0);
  if (listeners.length > 0) return { parentRef, listeners };
  const served = listInWords(unique(open.map(({ spec }) => quote(spec.hostname ?? ""))), "or");
  const evidence = `None of the route's hostnames is served by ${namesOf(open)} of ${describeRef(parent)}.`;
  return refused(
    new ConditionError("NoMatchingListenerHostname", evidence, `Give the route a hostname that matches ${served}.`),
  );
}

/**
 * The hosts for which a route gets rules on one port. Undefined stands for any.
 * @param own the listeners on that port that it is attached to
 * @param all every listener that is served there
 */
export function hostsOnPort(
  route: RouteObject,
  own: readonly CheckedListener[],
  all: readonly CheckedListener[],
  { isolatesListeners }: ClassBehaviour,
): (string | undefined)[] {
  const hostsOn = ({ spec }: CheckedListener): (string | undefined)[] =>
    commonHosts(route.spec.hostnames ?? [], spec.hostname);
  if (!isolatesListeners) {
    const named = own.filter(({ spec }) => spec.hostname);
    return unique((named.length > 0 ? named : own).flatMap(hostsOn));
  }
  const isTaken = (host: string | undefined, { spec }: CheckedListener): boolean =>
    all.some(({ spec: { hostname } }) => includesHost(hostname, host) && !includesHost(hostname, spec.hostname));
  return unique(own.flatMap((listener) => hostsOn(listener).filter((host) => !isTaken(host, listener))));
}
