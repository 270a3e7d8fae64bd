import { checkNames, codes } from "../../diagnosis/doctor/catalogue.ts";
import { type FlagTable, flag, optionalFlag, repeatedFlag } from "../../settings/flags.ts";
import { choice, duration, listOf, text } from "../../settings/parsers.ts";

export const doctorFlags = {
  check: repeatedFlag({ ...listOf(choice(...checkNames)), type: "names" }, `Run only these: ${checkNames.join(", ")}.`),
  ignore: repeatedFlag({ ...listOf(choice(...codes)), type: "codes" }, "Leave out findings with these codes."),
  patience: flag(duration, "5m", "How long a gate, a deletion or the present autoscaler may take before that counts."),
  "controller-role": optionalFlag(
    text,
    "The name or ARN of the controller's IAM role. Otherwise it is found through IRSA or EKS Pod Identity.",
  ),
} satisfies FlagTable;
