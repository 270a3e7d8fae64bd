import { parseQuantity } from "../../../api/quantity.ts";
import { filterRecord } from "../../../common/collections.ts";
import type { DeviceFailure, Unsupported } from "../device-failure.ts";
import { type ClaimSpec, type DeviceAllocation, type DeviceRequest, onlyNode } from "../device-objects.ts";
import type { Devices, Grant } from "../devices.ts";
import { tolerates, unmetInTerms } from "../matching.ts";
import type { NodeInfo } from "../node-info.ts";
import type { Device, DeviceClaimUse, PodShape, Resources } from "../objects.ts";
import { qualified } from "../trim/devices.ts";
import { type Choice, chooseDevices, type Option } from "./device-search.ts";

interface WantedClaim {
  /** For messages. */
  readonly name: string;
  /** Absent when the claim has yet to be made. */
  readonly key: string | undefined;
  readonly spec: ClaimSpec;
}

/** Kubernetes' limit. */
const mostUsers = 256;

const unsupported = (cause: Unsupported): DeviceFailure => ({ reason: "unsupported", cause });
const missing = (object: string): DeviceFailure => ({ reason: "deviceClaim", object, fault: "missing" });

function resolve({ claim: key, template, isRenewed }: DeviceClaimUse, devices: Devices): WantedClaim | DeviceFailure {
  const claim = key === undefined ? undefined : devices.claims.get(key);
  if (claim && !isRenewed) {
    const name = `ResourceClaim ${key}`;
    return claim.deleting
      ? { reason: "deviceClaim", object: name, fault: "deleting" }
      : { name, key, spec: claim.spec };
  }
  if (template === undefined) return missing(`ResourceClaim ${key}`);
  const name = `ResourceClaimTemplate ${template}`;
  const unread = devices.support.templatesUnread;
  const spec = (unread ? claim : devices.templates.get(template))?.spec;
  if (spec) return { name, key: undefined, spec };
  return unread ? unsupported({ kind: "unread", unread }) : missing(name);
}

function claimFor(resource: string, count: number, className: string): WantedClaim {
  const request = { names: [], className, count, selectors: [], adminAccess: false, tolerations: [], capacity: {} };
  return {
    name: `its ${resource}`,
    key: undefined,
    spec: { requests: [[request]], constraints: [], isUnknown: false },
  };
}

function hasCapacity({ capacity, driver }: Device, request: DeviceRequest): boolean {
  return Object.entries(request.capacity).every(
    ([name, least]) => (parseQuantity(capacity[qualified(name, driver)]) ?? -1n) >= (parseQuantity(least) ?? 0n),
  );
}

function allocationOf(choices: readonly Choice[], local: readonly Device[], info: NodeInfo): DeviceAllocation {
  const isPinned = choices.some(({ device }) => device.bindsToNode || local.includes(device));
  return {
    devices: choices.flatMap(({ option, device }) => (option.request.adminAccess ? [] : [device.id ?? device])),
    nodes: isPinned ? [onlyNode(info.name)] : choices.flatMap(({ device }) => (device.nodes ? [device.nodes] : [])),
    lasting: false,
  };
}

/** The devices that match a request on one node. */
interface Matches {
  readonly matching: readonly Device[];
  /** Those of them that the request could be given. */
  readonly available: readonly Device[];
}

/** The scheduler's DynamicResources, for one shape. */
export class DeviceCheck {
  readonly #devices: Devices;
  readonly #requests: Resources;
  readonly #claims: WantedClaim[] = [];
  /** Those of them that take a device from others. */
  readonly #exclusive: readonly WantedClaim[];
  /** The keys of those that other pods may name too. */
  readonly #shared: readonly (string | undefined)[];
  /** By the extended resource that each stands in for. */
  readonly #backed = new Map<string, WantedClaim>();
  #fault: DeviceFailure | undefined;

  constructor({ deviceClaims, requests }: PodShape, devices: Devices) {
    this.#devices = devices;
    this.#requests = requests;
    this.#shared = deviceClaims.flatMap(({ claim, isOwn }) => (isOwn ? [] : [claim]));
    const { unread } = devices.support;
    for (const use of deviceClaims) {
      const claim = unread ? unsupported({ kind: "unread", unread }) : resolve(use, devices);
      if ("reason" in claim) this.#fault ??= claim;
      else this.#claims.push(claim);
    }
    this.#exclusive = this.#claims.filter(({ spec }) => spec.requests.flat().some(({ adminAccess }) => !adminAccess));
    for (const [resource, count] of Object.entries(requests)) {
      const backing = devices.classBacking(resource);
      if (backing) this.#backed.set(resource, claimFor(resource, count, backing.name));
    }
  }

  /** What is wrong with the claims themselves, on any node. */
  obstacle(): DeviceFailure | undefined {
    if (this.#fault) return this.#fault;
    const devices = this.#devices;
    for (const { name, key, spec } of this.#claims) {
      if (key && devices.users.get(key) >= mostUsers) return { reason: "deviceClaim", object: name, fault: "full" };
      if (key && devices.allocationOf(key)) continue;
      if (spec.isUnknown) return unsupported({ kind: "unknown", claim: name });
      const classless = spec.requests.flat().find(({ className }) => !devices.classes.get(className));
      if (classless) return missing(`DeviceClass ${classless.className}`);
    }
    return undefined;
  }

  /** The pod's requests, less the extended resources that devices stand in for on this node. */
  requestsOn(info: NodeInfo): Resources {
    if (this.#backed.size === 0) return this.#requests;
    return filterRecord(this.#requests, (name) => !this.#backed.has(name) || info.allocatable(name) > 0);
  }

  /** The pod's requests, with the least number of devices that it takes for itself as the resource `devices`. */
  demand(): Resources {
    const least = ({ count, adminAccess }: DeviceRequest): number => (adminAccess ? 0 : count === "all" ? 1 : count);
    const own = this.#claims.filter(({ key }) => !this.#shared.includes(key));
    const requests = [...own, ...this.#backed.values()].flatMap(({ spec }) => spec.requests);
    const devices = requests.reduce((sum, alternatives) => sum + Math.min(...alternatives.map(least)), 0);
    return { ...filterRecord(this.#requests, (name) => !this.#backed.has(name)), ...(devices > 0 && { devices }) };
  }

  /** A quick test that rules out most nodes of a busy cluster. */
  lacksRoom(info: NodeInfo): boolean {
    const devices = this.#devices;
    const needsOne = this.#exclusive.some(({ key }) => key === undefined || !devices.allocationOf(key));
    return needsOne && devices.isExhausted(info);
  }

  check(info: NodeInfo): DeviceFailure | undefined {
    const result = this.#allocate(info, this.#devices.attachableTo(info));
    return "reason" in result ? result : undefined;
  }

  /**
   * What becomes of the unallocated claims if the pod is placed on the node.
   * @param isLocal counts only what the pod takes from this node for itself
   */
  grants(info: NodeInfo, isLocal: boolean): readonly Grant[] {
    const result = this.#allocate(info, isLocal ? [] : this.#devices.attachableTo(info));
    if ("reason" in result) return [];
    return isLocal ? result.map(({ allocation }) => ({ claim: undefined, allocation })) : result;
  }

  #allocate(info: NodeInfo, attachable: readonly Device[]): Grant[] | DeviceFailure {
    const open = [...this.#backed].flatMap(([resource, claim]) => (info.allocatable(resource) > 0 ? [] : [claim]));
    for (const claim of this.#claims) {
      const allocation = claim.key === undefined ? undefined : this.#devices.allocationOf(claim.key);
      const unmet = allocation?.nodes.map((terms) => unmetInTerms(terms, info.node)).find(Boolean);
      if (unmet) return { reason: "deviceReach", claim: claim.name, unmet };
      if (!allocation) open.push(claim);
    }
    const local = this.#devices.localTo(info);
    const choices = this.#choose(open, [...local, ...attachable], info);
    if ("reason" in choices) return choices;
    return open.map(({ key }, index) => {
      const own = choices.filter(({ option }) => option.claim === index);
      return { claim: key, allocation: allocationOf(own, local, info) };
    });
  }

  #choose(open: readonly WantedClaim[], all: readonly Device[], info: NodeInfo): readonly Choice[] | DeviceFailure {
    const requests: Option[][] = [];
    for (const [index, claim] of open.entries()) {
      for (const alternatives of claim.spec.requests) {
        const options = this.#optionsOf({ ...claim, index }, alternatives, all, info);
        if ("reason" in options) return options;
        requests.push(options);
      }
    }
    const choices = chooseDevices(requests);
    if (choices === "gave up") return unsupported({ kind: "search" });
    return choices === "none" ? { reason: "deviceCombination" } : choices;
  }

  /** The alternatives that could be met if nothing else were asked, or else what the first one lacks. */
  #optionsOf(
    { name, spec, index }: WantedClaim & { readonly index: number },
    alternatives: readonly DeviceRequest[],
    all: readonly Device[],
    info: NodeInfo,
  ): Option[] | DeviceFailure {
    const options: Option[] = [];
    let failure: DeviceFailure | undefined;
    for (const request of alternatives) {
      const matches = this.#match(request, all, info);
      // The scheduler stops at such an error, but does not get there if an earlier alternative can be met.
      if ("reason" in matches) return options.length > 0 ? options : matches;
      const { matching, available } = matches;
      const count = request.count === "all" ? Math.max(1, matching.length) : request.count;
      const constraints = spec.constraints.filter(
        ({ requests }) => requests.length === 0 || requests.some((each) => request.names.includes(each)),
      );
      const feature = matching.find((device) => device.unsupported)?.unsupported;
      if (available.length >= count) options.push({ claim: index, request, constraints, count, devices: available });
      else if (feature) failure = unsupported({ kind: "feature", claim: name, feature });
      else
        failure ??= { reason: "devices", claim: name, request, matching: matching.length, available: available.length };
    }
    return options.length === 0 && failure ? failure : options;
  }

  #match(request: DeviceRequest, all: readonly Device[], info: NodeInfo): Matches | DeviceFailure {
    const devices = this.#devices;
    const selectors = [...(devices.classes.get(request.className)?.selectors ?? []), ...request.selectors];
    const [matching, available]: [Device[], Device[]] = [[], []];
    for (const device of all) {
      const isFree = request.adminAccess || !devices.isTaken(device, info);
      const unmet = selectors.find((selector) => devices.matches(selector, device) !== true);
      const error = unmet && devices.matches(unmet, device);
      if (unmet && error && error !== true && (isFree || request.count === "all"))
        return unsupported({ kind: "selector", expression: unmet.expression, error });
      if (unmet || !hasCapacity(device, request)) continue;
      matching.push(device);
      const isTolerated = (device.taints ?? []).every((taint) => tolerates(request.tolerations, taint));
      if (isFree && isTolerated && !device.unsupported) available.push(device);
    }
    return { matching, available };
  }
}
