import { setTimeout as sleep } from "node:timers/promises";
import { countOf } from "../../common/text.ts";
import { answerTo, type Background, noBackground } from "../../diagnosis/cloudtrail/answer.ts";
import { lookUpBackground } from "../../diagnosis/cloudtrail/background.ts";
import { loadTrail } from "../../diagnosis/cloudtrail/input.ts";
import type { TrailRecord } from "../../diagnosis/cloudtrail/records.ts";
import { attempt } from "../../diagnosis/session/outcome.ts";
import { exitCodes, refuseArguments } from "../read-only/index.ts";
import type { Request } from "../read-only/request.ts";
import { answerAsJson, linesOfAnswer } from "./output.ts";

const patienceSeconds = 15;

async function backgroundOf(request: Request, records: readonly TrailRecord[]): Promise<Background> {
  request.terminal.progress("Asking the cluster and AWS what the record leaves out");
  const found = attempt(async () => lookUpBackground(await request.session(), records));
  const outcome = await Promise.race([found, sleep(patienceSeconds * 1000, undefined, { ref: false })]);
  if (!outcome)
    return noBackground(`The cluster or AWS did not answer in ${patienceSeconds} s. --offline asks neither.`);
  return outcome.state === "read" ? outcome.value : noBackground(outcome.reason);
}

/** `ballast explain --cloudtrail-event`. It answers from the record alone when it must. */
export async function explainTrail(request: Request, path: string, isOffline: boolean): Promise<number> {
  refuseArguments("explain --cloudtrail-event", request, "Give one file, or - and several on standard input.");
  const { terminal, options } = request;
  const { records, others } = await loadTrail(path);
  if (others > 0) terminal.note(`Passed over ${countOf(others, "object")} with no eventName.`);
  const background = isOffline ? noBackground("--offline was given.") : await backgroundOf(request, records);
  const answer = answerTo(records, background);
  if (options("output") === "json") terminal.printJson("CloudTrailExplanation", 1, answerAsJson(answer));
  else terminal.print(linesOfAnswer(answer));
  return exitCodes.clean;
}
