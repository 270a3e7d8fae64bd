// Chooses devices for all of a pod's requests together, by backtracking.
import type { DeviceConstraint, DeviceRequest } from "../device-objects.ts";
import type { Device, DeviceAttribute } from "../objects.ts";

/** One way to meet a request: `count` of `devices`, all of which match it and can be had. */
export interface Option {
  /** Tells the pod's claims apart. */
  readonly claim: number;
  readonly request: DeviceRequest;
  readonly constraints: readonly DeviceConstraint[];
  readonly count: number;
  readonly devices: readonly Device[];
}

export interface Choice {
  readonly option: Option;
  readonly device: Device;
}

/** Kubernetes' limit. */
const mostDevicesPerClaim = 32;
/** A few milliseconds' worth. */
const mostSteps = 5000;

/** Equal only for attributes of one type and value. */
const keyOf = (value: DeviceAttribute | undefined): string | undefined => JSON.stringify(value);

function violates(constraint: DeviceConstraint, { option, device }: Choice, chosen: readonly Choice[]): boolean {
  const { attribute, isDistinct } = constraint;
  const value = keyOf(device.attributes[attribute]);
  const clashes = (other: Choice): boolean =>
    other.option.claim === option.claim &&
    other.option.constraints.includes(constraint) &&
    (keyOf(other.device.attributes[attribute]) === value) === isDistinct;
  return value === undefined || chosen.some(clashes);
}

class Search {
  readonly chosen: Choice[] = [];
  steps = 0;
  readonly #requests: readonly (readonly Option[])[];
  readonly #kinds = new Map<Device, string>();

  constructor(requests: readonly (readonly Option[])[]) {
    this.#requests = requests;
  }

  /** Meets the requests from this one on. */
  meet(index: number): boolean {
    const options = this.#requests[index];
    if (options === undefined) return true;
    return options.some((option) => {
      const held = this.chosen.filter((choice) => choice.option.claim === option.claim).length;
      return held + option.count <= mostDevicesPerClaim && this.#choose(index, option, 0, option.count);
    });
  }

  #choose(index: number, option: Option, from: number, left: number): boolean {
    if (left === 0) return this.meet(index + 1);
    const failed = new Set<string>();
    for (let at = from; at + left <= option.devices.length && this.steps <= mostSteps; at += 1) {
      const device = option.devices[at];
      if (device === undefined || (failed.size > 0 && failed.has(this.#kindOf(device)))) continue;
      this.steps += 1;
      if (!this.#allows({ option, device })) continue;
      this.chosen.push({ option, device });
      if (this.#choose(index, option, at + 1, left - 1)) return true;
      this.chosen.pop();
      // A device that another claim holds for admin access is not like its free twins.
      if (!this.chosen.some((choice) => choice.device === device)) failed.add(this.#kindOf(device));
    }
    return false;
  }

  #allows(choice: Choice): boolean {
    const { claim, request, constraints } = choice.option;
    const isTaken = this.chosen.some(
      ({ option, device }) => device === choice.device && (!request.adminAccess || option.claim === claim),
    );
    return !isTaken && !constraints.some((constraint) => violates(constraint, choice, this.chosen));
  }

  /** Devices that no request or constraint can tell apart fail alike, so only one of each kind is tried. */
  #kindOf(device: Device): string {
    const kind =
      this.#kinds.get(device) ??
      JSON.stringify(
        this.#requests
          .flat()
          .map(({ devices, constraints }) =>
            devices.includes(device) ? constraints.map(({ attribute }) => device.attributes[attribute]) : 0,
          ),
      );
    this.#kinds.set(device, kind);
    return kind;
  }
}

/** @param requests the options of each, in the order of preference */
export function chooseDevices(requests: readonly (readonly Option[])[]): readonly Choice[] | "none" | "gave up" {
  const search = new Search(requests);
  if (search.meet(0)) return search.chosen;
  return search.steps > mostSteps ? "gave up" : "none";
}
