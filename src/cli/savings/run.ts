import { UserError } from "../../common/errors.ts";
import { findSavings } from "../../diagnosis/savings/index.ts";
import { readFlags } from "../../settings/flags.ts";
import { exitCodes, refuseArguments } from "../read-only/index.ts";
import type { Request } from "../read-only/request.ts";
import { savingsFlags } from "./flags.ts";
import { howToGetPrices, savingsAsJson, savingsAsText } from "./output.ts";

export async function runSavings(request: Request): Promise<number> {
  const { terminal, options } = request;
  refuseArguments("savings", request, "Give a price file as --prices=FILE.");
  if (options("namespace") !== undefined) {
    throw new UserError("Namespaces share nodes, so savings are for the whole cluster. Leave out --namespace.");
  }
  const limitMs = readFlags(savingsFlags, request.given)("timeout");
  if (limitMs <= 0) throw new UserError("--timeout leaves no time to plan. Write it as in --timeout=5m.");
  const found = await findSavings(await request.session("autoscaler"), limitMs);
  if (!("rungs" in found)) throw new UserError(howToGetPrices(found));
  if (options("output") === "json") terminal.printJson("Savings", 1, savingsAsJson(found));
  else terminal.print(savingsAsText(found));
  return found.unfinished.length > 0 ? exitCodes.failed : exitCodes.clean;
}
