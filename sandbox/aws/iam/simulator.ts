import * as sdk from "@aws-sdk/client-iam";
import { refuse } from "../wire/errors.ts";
import type { Handlers, Service } from "../wire/service.ts";
import type { Iam, Role } from "./iam.ts";
import { decide, keysAskedOf, parsePolicy } from "./policy.ts";

export const iamService: Service = { name: "iam", protocol: "query", version: "2010-05-08", sdk };

function findRole(iam: Iam, accountId: string, name: string): Role {
  const role = iam.roles.get(`arn:aws:iam::${accountId}:role/${name}`);
  return role ?? refuse("NoSuchEntity", `The role with name ${name} cannot be found.`, 404);
}

function contextOf(entries: readonly sdk.ContextEntry[]): Map<string, readonly string[]> {
  return new Map(
    entries.map(({ ContextKeyName = "", ContextKeyValues = [], ContextKeyType }) => {
      if (!ContextKeyType || (!ContextKeyType.endsWith("List") && ContextKeyValues.length !== 1)) {
        refuse("InvalidInput", `Invalid context entry: ${ContextKeyName}`);
      }
      return [ContextKeyName.toLowerCase(), ContextKeyValues];
    }),
  );
}

export function iamOperations(iam: Iam): Handlers<sdk.IAM> {
  return {
    GetRole({ RoleName = "" }, { caller }) {
      const { arn: Arn, name } = findRole(iam, caller.accountId, RoleName);
      return { Role: { Arn, RoleName, RoleId: name, Path: "/", CreateDate: new Date(0) } };
    },

    /** A second policy of one name is added to the first, where IAM would replace it. */
    PutRolePolicy({ RoleName = "", PolicyDocument = "" }, { caller }) {
      const role = findRole(iam, caller.accountId, RoleName);
      role.policy &&= [...role.policy, ...parsePolicy(JSON.parse(PolicyDocument))];
      return {};
    },

    SimulatePrincipalPolicy(input, request) {
      const { PolicySourceArn = "", ActionNames = [], ResourceArns = ["*"], ContextEntries = [] } = input;
      const name = new RegExp(`^arn:aws:iam::${request.caller.accountId}:role/(?:.*/)?([^/]+)$`).exec(
        PolicySourceArn,
      )?.[1];
      if (!name) refuse("InvalidInput", `Invalid Entity Arn: ${PolicySourceArn} does not name a role of this account.`);
      const odd = ActionNames.find((action) => !/^[a-z0-9-]+:\w+$/.test(action));
      if (odd !== undefined) refuse("InvalidInput", `Invalid action name: ${odd}`);
      const { policy } = findRole(iam, request.caller.accountId, name);
      const context = contextOf(ContextEntries);
      const results = ActionNames.flatMap((action) =>
        ResourceArns.map((resource) => ({
          EvalActionName: action,
          EvalResourceName: resource,
          EvalDecision: policy ? decide(policy, { action, resource, context }) : ("allowed" as const),
          MissingContextValues: keysAskedOf(policy ?? [], action).filter((key) => !context.has(key.toLowerCase())),
        })),
      );
      const { items, next } = request.page(results, { token: input.Marker, size: input.MaxItems ?? 100 });
      return { EvaluationResults: items, IsTruncated: next !== undefined, Marker: next };
    },
  };
}
