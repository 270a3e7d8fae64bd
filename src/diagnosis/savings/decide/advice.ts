// What a user does to get each step's saving, and what to know first.
import type { ConsolidationLevel } from "../../../scaling/down/decide/options.ts";
import type { AdvisedRung, Rung } from "./report.ts";

export interface Setup {
  readonly level: ConsolidationLevel;
  /** As the installed autoscaler has them. */
  readonly installed: { readonly consolidates: boolean; readonly buysByPrice: boolean; readonly scalesDown: boolean };
  readonly hasPriorities: boolean;
}

const caveatsOf: Partial<Record<Rung["step"], string>> = {
  spot: "AWS takes a Spot node back at two minutes' notice, and may have none to give. This counts every pod that does not forbid Spot. Give each group several types of its size, keep an On-Demand group, and set --interruption-queue.",
  arm: "Ballast cannot see whether an image runs on arm64. This counts every pod that does not select amd64. Taint the group, and let the workloads that you have tested tolerate it.",
};

function flagsOf({ step, groups }: Rung, { level, installed, hasPriorities }: Setup): string[] {
  if (step === "scale-down") return [];
  return [
    !installed.scalesDown && "--scale-down-enabled",
    !installed.consolidates && `--consolidate=${level}`,
    groups.length > 0 && !installed.buysByPrice && `--expander=${hasPriorities ? "priority," : ""}price`,
  ].flatMap((flag) => flag || []);
}

export function advise(rung: Rung, setup: Setup): AdvisedRung {
  const { step, groups, hourly } = rung;
  if (hourly === 0) return { ...rung, flags: [], how: [], caveats: [] };
  const flags = flagsOf(rung, setup);
  const run = flags.length > 0 ? `Run Ballast with ${flags.join(" ")}.` : undefined;
  const isAutomatic = groups.length === 0 && run === undefined;
  const how = [
    isAutomatic &&
      (step === "scale-down"
        ? "No flag. The autoscaler removes them once its timers have run."
        : "No flag. Ballast is set to do this."),
    run,
    step === "consolidate" && groups.length > 0 && "Ballast scales Auto Scaling groups, and not NodePools.",
    groups.length > 0 &&
      `Add these groups, from size 0${setup.hasPriorities ? " and at the priority of the one that each is like" : ""}:`,
  ];
  const isSpot = groups.some(({ market }) => market === "spot");
  const caveats = [
    step !== "arm" && isSpot && caveatsOf.spot,
    step === "arm" && caveatsOf.arm,
    step === "arm" && isSpot && "Its Spot groups have the caveats of Spot too.",
  ];
  return { ...rung, flags, how: how.flatMap((text) => text || []), caveats: caveats.flatMap((text) => text || []) };
}
