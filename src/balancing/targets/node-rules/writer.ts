import {
  AuthorizeSecurityGroupIngressCommand,
  type IpPermission,
  RevokeSecurityGroupIngressCommand,
} from "@aws-sdk/client-ec2";
import { ruleDescription } from "../../../api/binding.ts";
import { type AwsError, isAwsError } from "../../../aws/errors.ts";
import { describeChange } from "../../../changes/change.ts";
import { groupBy } from "../../../common/collections.ts";
import type { LeaderContext } from "../../../runtime/controller.ts";
import { encodePermission } from "../../cloud/encode.ts";
import type { NodeRule } from "../decide/required-rules.ts";
import { type Attribution, type RuleOperation, ruleChange } from "../decide/rules.ts";
import type { SecurityGroups } from "./security-groups.ts";

export interface RuleFailure {
  readonly rule: NodeRule;
  readonly error: AwsError;
}

export const grantOperation = "AuthorizeSecurityGroupIngress";
export const revokeOperation = "RevokeSecurityGroupIngress";

const alreadySo: Record<RuleOperation, readonly string[]> = {
  [grantOperation]: ["InvalidPermission.Duplicate"],
  [revokeOperation]: ["InvalidPermission.NotFound", "InvalidGroup.NotFound"],
};

/** AWS ignores the description in a revocation, but other implementations of its API compare it. */
function described(permission: IpPermission, Description: string): IpPermission {
  const mark = <Peer>(peers: Peer[] | undefined): Peer[] | undefined =>
    peers?.map((peer) => ({ ...peer, Description }));
  const { UserIdGroupPairs, IpRanges, Ipv6Ranges } = permission;
  return {
    ...permission,
    UserIdGroupPairs: mark(UserIdGroupPairs),
    IpRanges: mark(IpRanges),
    Ipv6Ranges: mark(Ipv6Ranges),
  };
}

/** Grants and revokes, so that a rule which AWS refuses keeps no other from being written. */
export class RuleWriter {
  /** The rules whose revocation AWS has yet to confirm. Nothing may count on them. */
  inFlight: readonly NodeRule[] = [];
  readonly #leader: LeaderContext;
  readonly #groups: SecurityGroups;
  readonly #attribute: (rule: NodeRule) => Attribution;

  constructor(leader: LeaderContext, groups: SecurityGroups, attribute: (rule: NodeRule) => Attribution) {
    this.#leader = leader;
    this.#groups = groups;
    this.#attribute = attribute;
  }

  /** Rules that can share a call: those of one security group and one cause. */
  batches(rules: readonly NodeRule[]): NodeRule[][] {
    return [...groupBy(rules, (rule) => `${rule.group} ${this.#attribute(rule).cause.detail}`).values()];
  }

  async write(operation: RuleOperation, batch: readonly NodeRule[]): Promise<RuleFailure[]> {
    this.inFlight = operation === revokeOperation ? batch : [];
    try {
      return await this.#write(operation, batch);
    } finally {
      this.inFlight = [];
    }
  }

  async #write(operation: RuleOperation, batch: readonly NodeRule[]): Promise<RuleFailure[]> {
    const error = await this.#send(operation, batch);
    if (error && batch.length > 1 && ["invalid", "not-found", "quota"].includes(error.kind)) {
      const failures: RuleFailure[] = [];
      for (const rule of batch) failures.push(...(await this.#write(operation, [rule])));
      return failures;
    }
    // The call may have taken effect all the same.
    if (error?.kind === "unavailable") this.#groups.doubt(batch);
    if (error && !alreadySo[operation].includes(error.code)) return batch.map((rule) => ({ rule, error }));
    for (const rule of batch) this.#groups.record(rule, operation === grantOperation);
    return [];
  }

  async #send(operation: RuleOperation, rules: readonly NodeRule[]): Promise<AwsError | undefined> {
    const [first] = rules;
    if (!first) return undefined;
    const change = ruleChange(operation, rules, this.#attribute(first));
    const input = {
      GroupId: first.group,
      IpPermissions: rules.map((rule) => described(encodePermission(rule), rule.description ?? ruleDescription)),
    };
    try {
      await this.#leader.executor.apply(change, ({ ec2 }): Promise<unknown> => {
        if (operation === grantOperation) return ec2.send(new AuthorizeSecurityGroupIngressCommand(input));
        return ec2.send(new RevokeSecurityGroupIngressCommand(input));
      });
    } catch (error) {
      if (isAwsError(error)) return error;
      throw error;
    }
    if (change.cause.kind === "drift") {
      this.#leader.reporter.warn(
        change.subject,
        "DriftRepaired",
        `Ballast had to ${describeChange(change)}, because ${change.cause.detail}.`,
      );
    }
    return undefined;
  }
}
