import type { AutoScalingGroup, LaunchTemplateOverrides } from "@aws-sdk/client-auto-scaling";
import type { AwsClients } from "../../aws/clients.ts";
import type { Offering } from "./decide/group.ts";
import { InstanceTypes } from "./instance-types.ts";
import { LaunchSources, type LaunchSpec } from "./launch-sources.ts";
import type { CachedResult, LookupPolicy } from "./lookups.ts";

export interface OfferingResult {
  readonly offerings: readonly Offering[];
  /** The launch template or configuration itself specifies Spot instances. */
  readonly spot: boolean;
  /** Why some offerings, or all, are missing. */
  readonly errors: readonly unknown[];
}

interface Request {
  readonly group: AutoScalingGroup;
  /** How old `$Latest` and `$Default` may be. */
  readonly maxAgeMs: number;
  /** From the group's declared labels, for an image that cannot be read. */
  readonly declaredArchitecture: string | undefined;
}

const newTypesAppearMs = 3_600_000;
const failed = ({ error }: CachedResult<unknown>): OfferingResult => ({ offerings: [], spot: false, errors: [error] });

/** Works out which instances a group may launch. */
export class Offerings {
  readonly #sources: LaunchSources;
  readonly #types: InstanceTypes;

  constructor(aws: AwsClients, policy: LookupPolicy) {
    this.#sources = new LaunchSources(aws, policy);
    this.#types = new InstanceTypes(aws, policy);
  }

  async of(request: Request): Promise<OfferingResult> {
    const overrides = request.group.MixedInstancesPolicy?.LaunchTemplate?.Overrides ?? [];
    const all = await Promise.all((overrides.length ? overrides : [{}]).map((one) => this.#ofOverride(request, one)));
    return {
      offerings: all.flatMap(({ offerings }) => offerings),
      spot: all.some(({ spot }) => spot),
      errors: all.flatMap(({ errors }) => errors),
    };
  }

  async #ofOverride(request: Request, override: LaunchTemplateOverrides): Promise<OfferingResult> {
    const { group, maxAgeMs } = request;
    const reference =
      override.LaunchTemplateSpecification ??
      group.MixedInstancesPolicy?.LaunchTemplate?.LaunchTemplateSpecification ??
      group.LaunchTemplate;
    const spec = await (reference
      ? this.#sources.template(reference, maxAgeMs)
      : this.#sources.configuration(group.LaunchConfigurationName ?? ""));
    if (!spec.value) return failed(spec);
    const names = await this.#typeNames(request, override, spec.value);
    if (!names.value) return failed(names);

    const { source, spot } = spec.value;
    const types = await this.#types.describe(names.value);
    const offerings = types.flatMap(({ value: type }): Offering[] => {
      if (!type) return [];
      const byAttribute = { vcpu: type.cpus, "memory-mib": type.memoryMiB }[group.DesiredCapacityType ?? ""];
      return [{ type, source, weight: byAttribute ?? (Number(override.WeightedCapacity) || 1) }];
    });
    return { offerings, spot, errors: types.flatMap(({ value, error }) => (value ? [] : [error])) };
  }

  async #typeNames(
    request: Request,
    override: LaunchTemplateOverrides,
    spec: LaunchSpec,
  ): Promise<CachedResult<string[]>> {
    const named = override.InstanceType ?? (override.InstanceRequirements ? undefined : spec.type);
    if (named) return { value: [named] };
    const wanted = override.InstanceRequirements ?? spec.requirements;
    if (!wanted) return { error: new Error("The launch template names no instance type") };
    const isArm = (spec.architecture ?? request.declaredArchitecture) === "arm64";
    return this.#types.matching(wanted, isArm ? "arm64" : "x86_64", Math.max(request.maxAgeMs, newTypesAppearMs));
  }
}
