import { labelValue } from "../../../api/selector.ts";
import { boolean, decimal, duration, InvalidValue, type Parser } from "../../../settings/parsers.ts";
import type { DrainTier } from "../../drain/decide/options.ts";
import type { ShrinkableGroup } from "./input.ts";

/** What a group's tags can override. */
export interface GroupScaleDownOptions {
  readonly threshold: number;
  readonly gpuThreshold: number;
  readonly unneededMs: number;
  readonly unreadyMs: number;
  readonly ignoresDaemonSets: boolean;
}

/** The scale-down flags, read. Their table says what each means. */
export interface ScaleDownOptions {
  readonly enabled: boolean;
  readonly removesUnready: boolean;
  readonly groupDefaults: GroupScaleDownOptions;
  readonly ignoresMirrorPods: boolean;
  readonly systemPodsBlockMs: number;
  readonly localStorageBlocks: boolean;
  readonly customControllersBlock: boolean;
  readonly minReplicas: number;
  readonly afterAddMs: number;
  readonly afterDeleteMs: number;
  readonly afterFailureMs: number;
  readonly delaysAreLocal: boolean;
  readonly recheckMs: number;
  readonly candidateTtlMs: number;
  readonly simulationMs: number;
  readonly mostRemovals: number;
  readonly mostDrains: number;
  readonly softTaintsPerIteration: number;
  readonly cordons: boolean;
  readonly afterTaintMs: number;
  readonly evictionMs: number;
  readonly replacementMs: number;
  readonly targetDrainMs: number;
  /** Undefined unless the user has set a limit, after which a pod is evicted whatever its targets do. */
  readonly podTargetDrainMs: number | undefined;
  /** Undefined to go by the type of load balancer. */
  readonly marginMs: number | undefined;
  readonly assumedDrainMs: number;
  readonly detachMs: number;
  /** At least one, lowest priority first. */
  readonly tiers: readonly DrainTier[];
  readonly evictsDaemons: { readonly whenEmpty: boolean; readonly whenOccupied: boolean };
  readonly deletionDelayMs: number;
}

export interface BadOption {
  readonly tag: string;
  readonly error: InvalidValue;
}

const optionPrefix = "k8s.io/cluster-autoscaler/node-template/autoscaling-options/";

/** A tag that cannot be read leaves the flag's value in force. */
export function optionsOfGroup(
  group: ShrinkableGroup,
  defaults: GroupScaleDownOptions,
): GroupScaleDownOptions & { bad: BadOption[] } {
  const bad: BadOption[] = [];
  function option<T>(name: string, parser: Parser<T>, fallback: T): T {
    const tag = optionPrefix + name;
    const text = labelValue(group.tags, tag);
    try {
      return text === undefined ? fallback : parser.parse(text);
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      bad.push({ tag, error });
      return fallback;
    }
  }
  return {
    threshold: option("scaledownutilizationthreshold", decimal(0, 1), defaults.threshold),
    gpuThreshold: option("scaledowngpuutilizationthreshold", decimal(0, 1), defaults.gpuThreshold),
    unneededMs: option("scaledownunneededtime", duration, defaults.unneededMs),
    unreadyMs: option("scaledownunreadytime", duration, defaults.unreadyMs),
    ignoresDaemonSets: option("ignoredaemonsetsutilization", boolean, defaults.ignoresDaemonSets),
    bad,
  };
}
