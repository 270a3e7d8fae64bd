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
  readonly #scope: TargetsDeps;

  constructor(scope: TargetsDeps, baselines?: Baselines) {
    this.#scope = scope;
    this.groups = new SecurityGroups(scope, baselines);
    this.interfaces = new Interfaces(scope.vpcId, scope.clock);
  }

  /** Reads what these wishes still lack. The result is the time at which to try again, if anything was not found. */
  async complete(ec2: EC2Client, wishes: readonly DesiredTargets[]): Promise<number | undefined> {
    if (!this.groups.isRead) await this.groups.refresh(ec2);
    const targets = wishes.flatMap(targetsWithRules);
    const retryAt = await this.interfaces.complete(ec2, targets);
    const groups = targets.flatMap((target) => {
      const found = this.interfaces.of(target);
      return typeof found === "object" ? found.groups : [];
    });
    await this.groups.complete(ec2, groups);
    const isUnread = groups.some((group) => !this.groups.tagsOf(group));
    return isUnread ? Math.min(retryAt ?? Infinity, this.#scope.clock.now() + 5000) : retryAt;
  }

  needOf(wish: DesiredTargets): ReturnType<typeof requiredRulesOf> {
    const { cluster, flag } = this.#scope.settings;
    const network: NetworkView = {
      interfaceOf: (target) => this.interfaces.of(target),
      tagsOf: (group) => this.groups.tagsOf(group),
    };
    const need = requiredRulesOf(wish, network, { cluster, tags: flag("service-target-eni-security-group-tags") });
    for (const { group } of need.rules) this.groups.manage(group);
    return need;
  }

  /** False while bindings that need a rule may exist unseen. */
  get seesAllBindings(): boolean {
    const { bindings, foreignBindings } = this.#scope.caches;
    return bindings.fresh && (foreignBindings?.fresh ?? true);
  }

  plan(needs: readonly RequiredRules[], retained: RequiredRules["guards"]): RulePlan {
    const asRanges = !this.#scope.settings.flag("disable-restricted-sg-rules");
    const plan = planRules(needs, this.groups.rules(), asRanges, retained);
    return this.seesAllBindings ? plan : { grant: plan.grant, revoke: [], revokeLater: [] };
  }
}
