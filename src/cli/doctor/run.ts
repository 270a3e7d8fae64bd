import { namespaces } from "../../api/resources.ts";
import { UserError } from "../../common/errors.ts";
import { quote } from "../../common/text.ts";
import { Exam } from "../../diagnosis/doctor/exam.ts";
import { examine } from "../../diagnosis/doctor/examine.ts";
import { attempt } from "../../diagnosis/session/outcome.ts";
import { readFlags } from "../../settings/flags.ts";
import { refuseArguments } from "../read-only/index.ts";
import type { Request } from "../read-only/request.ts";
import { doctorFlags } from "./flags.ts";
import { exitCodeOf, linesOfResults, totalsOf } from "./output.ts";

export async function diagnose(request: Request): Promise<number> {
  refuseArguments("doctor", request, "For one object, use ballast explain.");
  const { terminal, options } = request;
  const own = readFlags(doctorFlags, request.given);
  const session = await request.session();
  const namespace = options("all-namespaces") ? undefined : options("namespace");
  const named = namespace ? await attempt(() => session.kube.get(namespaces, { name: namespace })) : undefined;
  if (named?.state === "read" && !named.value) throw new UserError(`There is no namespace ${quote(namespace ?? "")}.`);

  const exam = new Exam(session, {
    now: Date.now(),
    patienceMs: own("patience"),
    controllerRole: own("controller-role"),
  });
  const checks = await examine(exam, {
    only: own("check").flat(),
    ignored: own("ignore").flat(),
    namespace,
    ...(await request.aim()),
  });
  if (options("output") === "json") terminal.printJson("Doctor", 1, { totals: totalsOf(checks), checks });
  else terminal.print(linesOfResults(checks));
  return exitCodeOf(checks);
}
