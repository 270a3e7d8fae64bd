// What people type to name an object, in kubectl's spellings.

import { targetGroupBindings } from "../../api/binding.ts";
import { capacityBuffers, capacityQuotas, provisioningRequests } from "../../api/capacity.ts";
import { gateways, listenerSets, routeResources } from "../../api/gateway.ts";
import { ingresses, nodes, pods, type Resource, services } from "../../api/resources.ts";
import { UserError } from "../../common/errors.ts";
import { nearestWord, quote } from "../../common/text.ts";

export const resourcesByKind = {
  Ingress: ingresses,
  Service: services,
  Gateway: gateways,
  ListenerSet: listenerSets,
  ...routeResources,
  TargetGroupBinding: targetGroupBindings,
  Pod: pods,
  Node: nodes,
  CapacityBuffer: capacityBuffers[0],
  ProvisioningRequest: provisioningRequests[0],
  CapacityQuota: capacityQuotas[0],
} satisfies Record<string, Resource>;

type ObjectKind = keyof typeof resourcesByKind;

export type ExplainTarget =
  | { readonly kind: ObjectKind; readonly namespace?: string; readonly name: string }
  | { readonly kind: "NodeGroup"; readonly name: string }
  | { readonly kind: "URL"; readonly url: URL };

const spellings: readonly (readonly [ObjectKind | "NodeGroup", string])[] = [
  ["Ingress", "ingress ingresses ing"],
  ["Service", "service services svc"],
  ["Gateway", "gateway gateways gtw gw"],
  ["ListenerSet", "listenerset listenersets lset"],
  ["HTTPRoute", "httproute httproutes"],
  ["GRPCRoute", "grpcroute grpcroutes"],
  ["TCPRoute", "tcproute tcproutes"],
  ["UDPRoute", "udproute udproutes"],
  ["TLSRoute", "tlsroute tlsroutes"],
  ["TargetGroupBinding", "targetgroupbinding targetgroupbindings tgb binding bindings"],
  ["Pod", "pod pods po"],
  ["Node", "node nodes no"],
  ["CapacityBuffer", "capacitybuffer capacitybuffers buffer cb"],
  ["ProvisioningRequest", "provisioningrequest provisioningrequests provreq provreqs"],
  ["CapacityQuota", "capacityquota capacityquotas cq"],
  ["NodeGroup", "nodegroup nodegroups node-group ng group groups asg"],
];
const kinds = new Map(spellings.flatMap(([kind, words]) => words.split(" ").map((word) => [word, kind] as const)));
const known = "ingress, service, gateway, httproute, binding, pod, node or nodegroup";

function readUrl(text: string): ExplainTarget {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol)) return { kind: "URL", url };
  throw new UserError(`${quote(text)} is not an HTTP or HTTPS URL. Write it as in https://shop.example.com/cart.`);
}

/** `KIND/NAME`, `KIND NAME`, `KIND/NAMESPACE/NAME`, `KIND NAMESPACE/NAME` or a URL. */
export function parseTarget(words: readonly string[]): ExplainTarget {
  const text = words.map((word) => word.trim()).join("/");
  if (words.length === 1 && text.includes("://")) return readUrl(text);
  const [typed = "", ...path] = text.split("/");
  // As in `ingress.networking.k8s.io/web`, which `kubectl get -o name` prints.
  const word = typed
    .toLowerCase()
    .replace(/\.(v1\.?)?((gateway\.)?networking\.k8s\.io|elbv2\.k8s\.aws|autoscaling\.x-k8s\.io)?$/, "");
  const kind = kinds.get(word);
  if (!kind) {
    if (words.length === 0) throw new UserError("Name what to explain, as in ingress/web, pod/web-0 or a URL.");
    if (word.includes("."))
      throw new UserError(`${quote(text)} is not KIND/NAME. For a URL, begin with https:// or http://.`);
    const nearest = nearestWord(
      word,
      [...kinds.keys()].filter((one) => one.length > 3),
    );
    throw new UserError(
      `Unknown kind ${quote(typed)}. ${nearest ? `Did you mean ${nearest}?` : `Write KIND/NAME, with ${known}.`}`,
    );
  }
  // The name of an Auto Scaling group may hold slashes.
  if (kind === "NodeGroup" && path.join("") !== "") return { kind, name: path.join("/") };
  const [name, namespace, ...rest] = path.reverse();
  if (!name || kind === "NodeGroup") throw new UserError(`Name the ${word}, as in ${word}/NAME.`);
  if (rest.length > 0 || words.length > 2 || (namespace !== undefined && !resourcesByKind[kind].namespaced)) {
    throw new UserError(`${quote(words.join(" "))} names more than one thing. Write one KIND/NAME.`);
  }
  return { kind, namespace, name };
}
