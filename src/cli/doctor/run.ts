import { namespaces } from "../../api/resources.ts";
import { UserError } from "../../common/errors.ts";
import { quote } from "../../common/text.ts";
import { CheckContext } from "../../diagnosis/doctor/context.ts";
import { runChecks } from "../../diagnosis/doctor/run-checks.ts";
import { attempt } from "../../diagnosis/session/read-result.ts";
import { readFlags } from "../../settings/flags.ts";
import { refuseArguments } from "../read-only/index.ts";
import type { Request } from "../read-only/request.ts";
import { doctorFlags } from "./flags.ts";
import { exitCodeOf, resultsAsText, totalsOf } from "./output.ts";

export async function runDoctor(request: Request): Promise<number> {
  refuseArguments("doctor", request, "For one object, use ballast explain.");
  const { terminal, options } = request;
  const own = readFlags(doctorFlags, request.given);
  const session = await request.session();
  const namespace = options("all-namespaces") ? undefined : options("namespace");
  const named = namespace ? await attempt(() => session.kube.get(namespaces, { name: namespace })) : undefined;
  if (named?.state === "read" && !named.value) throw new UserError(`There is no namespace ${quote(namespace ?? "")}.`);

  const context = new CheckContext(session, {
    now: Date.now(),
    patienceMs: own("patience"),
    controllerRole: own("controller-role"),
  });
  const checks = await runChecks(context, {
    only: own("check").flat(),
    ignored: own("ignore").flat(),
    namespace,
    ...(await request.commandFlags()),
  });
  if (options("output") === "json") terminal.printJson("Doctor", 1, { totals: totalsOf(checks), checks });
  else terminal.print(resultsAsText(checks));
  return exitCodeOf(checks);
}
