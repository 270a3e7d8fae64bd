import type { EC2Client } from "@aws-sdk/client-ec2";
import type { Baselines } from "../baselines.ts";
import type { DesiredTargets } from "../decide/desired-targets.ts";
import { type NetworkView, type RequiredRules, requiredRulesOf, targetsWithRules } from "../decide/required-rules.ts";
import { planRules, type RulePlan } from "../decide/rules.ts";
import type { TargetsDeps } from "../deps.ts";
import { Interfaces } from "./interfaces.ts";
import { SecurityGroups } from "./security-groups.ts";

/** What AWS says of the targets' interfaces and their security groups. It only reads. */
export class NetworkReader {
  readonly groups: SecurityGroups;
  readonly interfaces: Interfaces;
  readonly #deps: TargetsDeps;

  constructor(deps: TargetsDeps, baselines?: Baselines) {
    this.#deps = deps;
    this.groups = new SecurityGroups(deps, baselines);
    this.interfaces = new Interfaces(deps.vpcId, deps.clock);
  }

  /**
   * Reads what these desired targets still lack. The result is the time at which to try again, if anything was not
   * found.
   */
  async complete(ec2: EC2Client, allDesired: readonly DesiredTargets[]): Promise<number | undefined> {
    if (!this.groups.isRead) await this.groups.refresh(ec2);
    const targets = allDesired.flatMap(targetsWithRules);
    const retryAt = await this.interfaces.complete(ec2, targets);
    const groups = targets.flatMap((target) => {
      const found = this.interfaces.of(target);
      return typeof found === "object" ? found.groups : [];
    });
    await this.groups.complete(ec2, groups);
    const isUnread = groups.some((group) => !this.groups.tagsOf(group));
    return isUnread ? Math.min(retryAt ?? Infinity, this.#deps.clock.now() + 5000) : retryAt;
  }

  requiredRulesOf(desired: DesiredTargets): ReturnType<typeof requiredRulesOf> {
    const { cluster, flag } = this.#deps.settings;
    const network: NetworkView = {
      interfaceOf: (target) => this.interfaces.of(target),
      tagsOf: (group) => this.groups.tagsOf(group),
    };
    const required = requiredRulesOf(desired, network, {
      cluster,
      tags: flag("service-target-eni-security-group-tags"),
    });
    for (const { group } of required.rules) this.groups.manage(group);
    return required;
  }

  /** False while bindings that need a rule may exist unseen. */
  get seesAllBindings(): boolean {
    const { bindings, foreignBindings } = this.#deps.caches;
    return bindings.fresh && (foreignBindings?.fresh ?? true);
  }

  plan(allRequired: readonly RequiredRules[], retained: RequiredRules["guards"]): RulePlan {
    const asRanges = !this.#deps.settings.flag("disable-restricted-sg-rules");
    const plan = planRules(allRequired, this.groups.rules(), asRanges, retained);
    return this.seesAllBindings ? plan : { grant: plan.grant, revoke: [], revokeLater: [] };
  }
}
