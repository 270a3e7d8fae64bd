import { runReadOnly } from "../read-only/index.ts";
import { doctorFlags } from "./flags.ts";

export function doctor(args: string[]): Promise<number> {
  return runReadOnly(
    {
      usage: ["doctor [FLAG]..."],
      about: [
        "Finds what is wrong, and gives the evidence and a fix for each finding. It only reads, and it also works where",
        "the AWS Load Balancer Controller and the Cluster Autoscaler still run.",
        "It exits 2 when there are findings, 1 when there are none but a required check could not run, and otherwise 0.",
      ].join("\n"),
      examples: [
        ["ballast doctor", "Check the whole cluster"],
        ["ballast doctor -n shop --check=bindings,gates", "Find out why the pods of one namespace never turn Ready"],
        ["ballast doctor --check=takeover", "See what would block or change if Ballast took over"],
        ["ballast doctor --ignore=ASG002 -o json", "For a scheduled job, leaving out what you have accepted"],
      ],
      flags: doctorFlags,
      load: async () => (await import("./run.ts")).runDoctor,
    },
    args,
  );
}
