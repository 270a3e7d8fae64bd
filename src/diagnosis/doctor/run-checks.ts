import { keyOf } from "../../api/ref.ts";
import { sortedBy, unique } from "../../common/collections.ts";
import { type CommandFlags, withCommandFlags } from "../command-flags.ts";
import { reasonOf } from "../session/read-result.ts";
import { type CheckName, checkNames, checkTitles, entryOf, type FindingEntry, optionalChecks } from "./catalogue.ts";
import { checkAutoscalers } from "./checks/autoscalers.ts";
import { checkBindings, checkGates, checkSecurityGroups } from "./checks/bindings.ts";
import { checkControllers } from "./checks/controllers.ts";
import { checkActivity, checkNodeGroups, checkZones } from "./checks/groups.ts";
import { checkKarpenterTargets } from "./checks/karpenter.ts";
import { checkPermissions } from "./checks/permissions.ts";
import { checkQuotas } from "./checks/quotas.ts";
import { checkRbac } from "./checks/rbac.ts";
import { checkFinalizers, checkManifests, checkOrphans } from "./checks/stacks.ts";
import { checkSubnets } from "./checks/subnets.ts";
import { checkTakeover } from "./checks/takeover.ts";
import { checkVcpus } from "./checks/vcpus.ts";
import { checkCertificates, checkWebhooks } from "./checks/webhooks.ts";
import { type CheckContext, NotApplicable } from "./context.ts";
import { type CheckOutput, type Finding, optional, type SkippedCheck } from "./finding.ts";

const checks: { readonly [Name in CheckName]: (context: CheckContext) => CheckOutput<Name> } = {
  controllers: checkControllers,
  async *bindings(context) {
    yield* checkBindings(context);
    yield* checkKarpenterTargets(context);
  },
  gates: checkGates,
  webhooks: checkWebhooks,
  certificates: checkCertificates,
  manifests: checkManifests,
  subnets: checkSubnets,
  "security-groups": checkSecurityGroups,
  orphans: checkOrphans,
  finalizers: checkFinalizers,
  zones: checkZones,
  activity: checkActivity,
  autoscalers: checkAutoscalers,
  "node-groups": checkNodeGroups,
  permissions: checkPermissions,
  rbac: checkRbac,
  quotas: checkQuotas,
  vcpus: checkVcpus,
  takeover: checkTakeover,
};

export type ReportedFinding = Omit<Finding, "commands" | "severity"> &
  Pick<FindingEntry, "severity" | "summary"> & { readonly commands: readonly string[] };

export interface CheckResult {
  readonly name: CheckName;
  readonly title: string;
  /** `passed` only when all of it ran. One that `found` something may have `reasons` too. */
  readonly status: "passed" | "found" | "not-checked" | "not-applicable";
  readonly findings: readonly ReportedFinding[];
  /** Why all or some of it did not run. */
  readonly reasons: readonly string[];
  /** Whether any of what did not run is required for a clean exit. Undefined when nothing was skipped. */
  readonly skipped: "required" | "optional" | undefined;
}

interface CheckSelection extends CommandFlags {
  readonly only?: readonly CheckName[];
  readonly ignored?: readonly string[];
  /** Leaves out findings on the objects of other namespaces. */
  readonly namespace?: string;
}

function reported(
  { code, severity, subject: { kind, namespace, name }, evidence, fix, commands }: Finding,
  commandFlags: CommandFlags,
): ReportedFinding {
  const entry = entryOf(code);
  return {
    code,
    severity: severity ?? entry.severity,
    subject: { kind, namespace, name },
    summary: entry.summary,
    evidence,
    fix,
    commands: commands.map((command) => withCommandFlags(commandFlags, command)),
  };
}

/** Whatever goes wrong in one check, a fault of its own included, is that check's result. */
export async function runCheck(
  name: CheckName,
  yields: AsyncIterable<Finding | SkippedCheck>,
  { ignored = [], namespace, ...commandFlags }: CheckSelection = {},
): Promise<CheckResult> {
  const found = new Map<string, ReportedFinding>();
  const skippedChecks: SkippedCheck[] = [];
  const isWanted = ({ code, subject }: Finding): boolean =>
    !ignored.includes(code) && (!namespace || (subject.namespace ?? namespace) === namespace);
  let applies = true;
  try {
    for await (const one of yields) {
      if ("unchecked" in one) skippedChecks.push(one);
      else if (isWanted(one))
        found.set(`${one.code} ${one.subject.kind} ${keyOf(one.subject)} ${one.evidence}`, reported(one, commandFlags));
    }
  } catch (error) {
    applies = !(error instanceof NotApplicable);
    skippedChecks.push({ unchecked: reasonOf(error) });
  }
  const findings = sortedBy(found, ([key]) => key).map(([, finding]) => finding);
  const otherwise = applies ? "not-checked" : "not-applicable";
  const status = findings.length > 0 ? "found" : skippedChecks.length > 0 ? otherwise : "passed";
  const reasons = unique(skippedChecks.map(({ unchecked }) => unchecked));
  const weight = skippedChecks.every(({ isOptional }) => isOptional) ? "optional" : "required";
  const skipped = status !== "not-applicable" && skippedChecks.length > 0 ? weight : undefined;
  return { name, title: checkTitles[name], status, findings, reasons, skipped };
}

export function runChecks(context: CheckContext, selection: CheckSelection = {}): Promise<CheckResult[]> {
  const { only = [] } = selection;
  const run = (name: CheckName): Promise<CheckResult> => {
    const yields: AsyncIterable<Finding | SkippedCheck> = checks[name](context);
    return runCheck(name, optionalChecks.includes(name) && !only.includes(name) ? optional(yields) : yields, selection);
  };
  return Promise.all(checkNames.filter((name) => only.length === 0 || only.includes(name)).map(run));
}
