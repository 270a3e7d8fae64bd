import { UserError } from "../../common/errors.ts";
import { countOf } from "../../common/text.ts";
import { readManifests } from "../../diagnosis/input/manifests.ts";
import { makePlan } from "../../diagnosis/plan/index.ts";
import { propose } from "../../diagnosis/plan/proposal.ts";
import { hasFindings, sectionWithFlags } from "../../diagnosis/plan/section.ts";
import { readFlags } from "../../settings/flags.ts";
import { standardInput } from "../../settings/input/bytes.ts";
import { exitCodes, refuseArguments } from "../read-only/index.ts";
import type { Request } from "../read-only/request.ts";
import { planFlags } from "./flags.ts";
import { planAsJson, planAsText } from "./output.ts";

export async function runPlan(request: Request): Promise<number> {
  const { terminal, options } = request;
  refuseArguments("plan", request, "Put -f before each file.");
  const flag = readFlags(planFlags, request.given);
  const [toApply, toDelete] = [flag("filename"), flag("deleted")];
  if (toApply.includes(standardInput) && toDelete.includes(standardInput)) {
    throw new UserError("Standard input can be read once. Give -f or --deleted a file.");
  }
  // Files come first, so that a mistake in one needs no cluster to be found.
  const applied = await readManifests(toApply, flag("recursive"));
  const deleted = await readManifests(toDelete, flag("recursive"));
  const session = await request.session();
  const [namespace, count] = [options("namespace"), applied.objects.length + deleted.objects.length];
  if (count > 0) terminal.progress(`Checking ${countOf(count, "object")}`);
  const proposal =
    count > 0
      ? await propose(session.kube, { applied: applied.objects, deleted: deleted.objects, namespace })
      : undefined;
  const made = await makePlan(session, { proposal, namespace, isWhole: options("all-namespaces") });
  const commandFlags = await request.commandFlags();
  const sections = made.sections.map((section) => sectionWithFlags(commandFlags, section));
  const plan = { ...made, sections, caveats: [...applied.notes, ...deleted.notes, ...made.caveats] };
  if (options("output") === "json") terminal.printJson("Plan", 1, planAsJson(plan));
  else terminal.print(planAsText(plan));
  if (plan.sections.some(hasFindings)) return exitCodes.found;
  return plan.unread.length > 0 ? exitCodes.failed : exitCodes.clean;
}
