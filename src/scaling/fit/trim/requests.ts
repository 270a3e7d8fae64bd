import { parseQuantity } from "../../../api/quantity.ts";
import type * as wire from "../../../api/wire.ts";
import type { Resources } from "../objects.ts";

/** Billionths by resource. The scheduler adds exact quantities and rounds only the sum. */
type Exact = Map<string, bigint>;
type Quantities = Readonly<Record<string, string>>;

function exact(quantities: Quantities = {}): Exact {
  return new Map(Object.entries(quantities).map(([name, text]) => [name, parseQuantity(text) ?? 0n]));
}

function add(into: Exact, other: Exact): Exact {
  for (const [name, amount] of other) into.set(name, (into.get(name) ?? 0n) + amount);
  return into;
}

function raise(into: Exact, other: Exact): Exact {
  for (const [name, amount] of other) if (amount > (into.get(name) ?? 0n)) into.set(name, amount);
  return into;
}

function round(amounts: Exact): Resources {
  const resources: Record<string, number> = {};
  for (const [name, nanos] of amounts) {
    const step = name === "cpu" ? 1_000_000n : 1_000_000_000n;
    if (nanos > 0n) resources[name] = Number((nanos + step - 1n) / step);
  }
  return resources;
}

/** Amounts of zero are left out. */
export const trimResources = (quantities: Quantities | undefined): Resources => round(exact(quantities));

export const isSidecar = (container: wire.Container): boolean => container.restartPolicy === "Always";

/** The status of a container, or from Kubernetes 1.35 on of a pod. */
interface Held {
  readonly resources?: { readonly requests?: Quantities };
  readonly allocatedResources?: Quantities;
}

/** During a resize, the larger of the old and the new requests. One that can never happen counts for nothing. */
function whileResized(wanted: Exact, running: Held | undefined, status: wire.PodStatus | undefined): Exact {
  if (!running?.resources) return wanted;
  const held = raise(exact(running.resources.requests), exact(running.allocatedResources));
  const infeasible = status?.conditions?.some(
    ({ type, reason }) => type === "PodResizePending" && reason === "Infeasible",
  );
  return infeasible ? held : raise(held, wanted);
}

function containerRequests({ name, resources }: wire.Container, status: wire.PodStatus | undefined): Exact {
  // A limit implies its request. The API server fills that in on pods, but not on their templates.
  const wanted = exact({ ...resources?.limits, ...resources?.requests });
  const named = (candidate: { name: string }): boolean => candidate.name === name;
  const running = status?.containerStatuses?.find(named) ?? status?.initContainerStatuses?.find(named);
  return whileResized(wanted, running, status);
}

/** What a pod takes from its node, by the scheduler's arithmetic. */
export function podRequests(spec: wire.PodSpec, status: (wire.PodStatus & Held) | undefined): Resources {
  const total: Exact = new Map();
  for (const container of spec.containers) add(total, containerRequests(container, status));

  const sidecars: Exact = new Map();
  const startupPeak: Exact = new Map();
  for (const container of spec.initContainers ?? []) {
    if (isSidecar(container)) add(sidecars, containerRequests(container, status));
    else raise(startupPeak, add(containerRequests(container, undefined), sidecars));
  }
  raise(add(total, sidecars), startupPeak);

  const podLevel = exact(spec.resources?.requests);
  for (const [name, amount] of podLevel.size > 0 ? whileResized(podLevel, status, status) : []) {
    if (name === "cpu" || name === "memory" || name.startsWith("hugepages-")) total.set(name, amount);
  }
  return round(add(total, exact(spec.overhead)));
}
