// What the user should know beside the steps, and what is left to them afterwards.
import { kubectl } from "../../api/kubectl.ts";
import { type Command, command } from "../../common/command.ts";
import { type Facts, isOwnRelease, usesHostNetwork, webhooksOf } from "./facts.ts";
import { isGitOps } from "./manager.ts";
import type { Direction } from "./steps.ts";

/** A sentence, or a command, whose output may go to a file. */
export type Remark = string | (Command & { readonly savedAs?: string });

function howToRemove({ upstream, upstreamRelease: release }: Facts): Remark[] {
  const { manager, ref, webhooks, program } = upstream;
  const lead = "When you no longer need the way back,";
  if (isGitOps(manager)) return [`${lead} remove ${manager.description}.`];
  if (manager.tool === "helm" && release) {
    if (release.chart !== program) return [`${lead} take upstream out of the chart ${release.chart}.`];
    return [
      `${lead} save upstream's values and uninstall it.`,
      {
        ...command("helm", "get", "values", release.name, "-n", release.namespace, "-o", "yaml"),
        savedAs: `${release.name}-values.yaml`,
      },
      command("helm", "uninstall", release.name, "-n", release.namespace),
    ];
  }
  const caveat =
    manager.tool === "kops"
      ? "Disable the add-on in the cluster's spec before the next kops update cluster, and give Ballast an IAM role of its own before that."
      : "Ballast still uses the ServiceAccount, and any CRDs and IngressClass, that came with upstream.";
  return [
    `${caveat} ${lead} delete these:`,
    ...[ref, ...webhooks.map((one) => one.ref)].map((one) => kubectl("delete", one)),
  ];
}

export function remarksOn(direction: Direction, facts: Facts): string[] {
  const { controller, upstream, ballast, ballastRelease } = facts;
  if (direction === "apply") {
    return usesHostNetwork(upstream) && upstream.isRunning
      ? ["Both use the ports of their nodes, so upstream stops before Ballast is known to start."]
      : [];
  }
  if (!ballast) return [];
  const stays = !isGitOps(ballast.manager) && (!isOwnRelease(ballastRelease) || facts.isReleaseShared);
  const lacksWebhooks = controller === "load-balancers" && webhooksOf(upstream).length === 0;
  return [
    ...(stays
      ? ["Ballast stays installed, with no replicas: this command did not make that installation as it is."]
      : []),
    ...(lacksWebhooks ? ["Upstream has no webhook configurations. If you deleted them, create them again."] : []),
  ];
}

/** To follow it any sooner would take the IngressClass and the ServiceAccount. */
export function adviceAfterSwitch(facts: Facts, chart: string): Remark[] {
  const crds = command("kubectl", "apply", "--server-side", "--force-conflicts", "-f", `${chart}/crds`);
  const ofBalancers =
    facts.controller === "load-balancers" ? ["Then install Ballast's CRDs in place of upstream's:", crds] : [];
  return [...howToRemove(facts), ...ofBalancers];
}
