import { setTimeout as sleep } from "node:timers/promises";
import { countOf } from "../../common/text.ts";
import { readClusterContext } from "../../diagnosis/cloudtrail/cluster-context.ts";
import { loadTrail } from "../../diagnosis/cloudtrail/input.ts";
import type { TrailRecord } from "../../diagnosis/cloudtrail/records.ts";
import { type ClusterContext, noClusterContext, reportOn } from "../../diagnosis/cloudtrail/report.ts";
import { attempt } from "../../diagnosis/session/read-result.ts";
import { exitCodes, refuseArguments } from "../read-only/index.ts";
import type { Request } from "../read-only/request.ts";
import { reportAsJson, reportAsText } from "./output.ts";

const patienceSeconds = 15;

async function clusterContextOf(request: Request, records: readonly TrailRecord[]): Promise<ClusterContext> {
  request.terminal.progress("Asking the cluster and AWS what the record leaves out");
  const found = attempt(async () => readClusterContext(await request.session(), records));
  const outcome = await Promise.race([found, sleep(patienceSeconds * 1000, undefined, { ref: false })]);
  if (!outcome)
    return noClusterContext(`The cluster or AWS did not answer in ${patienceSeconds} s. --offline asks neither.`);
  return outcome.state === "read" ? outcome.value : noClusterContext(outcome.reason);
}

/** `ballast explain --cloudtrail-event`. It answers from the record alone when it must. */
export async function explainTrail(request: Request, path: string, isOffline: boolean): Promise<number> {
  refuseArguments("explain --cloudtrail-event", request, "Give one file, or - and several on standard input.");
  const { terminal, options } = request;
  const { records, others } = await loadTrail(path);
  if (others > 0) terminal.note(`Passed over ${countOf(others, "object")} with no eventName.`);
  const clusterContext = isOffline
    ? noClusterContext("--offline was given.")
    : await clusterContextOf(request, records);
  const report = reportOn(records, clusterContext);
  if (options("output") === "json") terminal.printJson("CloudTrailExplanation", 1, reportAsJson(report));
  else terminal.print(reportAsText(report));
  return exitCodes.clean;
}
