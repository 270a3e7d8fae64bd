import { quote } from "../../common/text.ts";
import { ignorableCodes } from "../../migration/decide/blockers.ts";
import type { Image } from "../../migration/decide/values.ts";
import { type FlagTable, flag, optionalFlag, repeatedFlag } from "../../settings/flags.ts";
import { boolean, choice, InvalidValue, interval, listOf, refine, text } from "../../settings/parsers.ts";
import { doctorFlags } from "../doctor/flags.ts";

const imagePattern = /^((?:[\w.-]+(?::\d+)?\/)?[a-z0-9][a-z0-9._/-]*)(?::(\w[\w.-]*))?(?:@(\w+:[0-9a-f]{32,}))?$/;

const image = refine(text, "image", (value): Image => {
  const [, repository, tag, digest] = imagePattern.exec(value) ?? [];
  if (!repository)
    throw new InvalidValue(`${quote(value)} is no image`, "Write REPOSITORY, REPOSITORY:TAG or REPOSITORY@DIGEST.");
  return { repository, ...(tag && { tag }), ...(digest && { digest }) };
});

const releaseName = refine(text, "name", (value) => {
  if (/^[a-z]([a-z0-9-]{0,51}[a-z0-9])?$/.test(value)) return value;
  throw new InvalidValue(
    `${quote(value)} cannot name a release`,
    "Use up to 53 lower-case letters, digits and hyphens.",
  );
});

export const migrateFlags = {
  apply: flag(boolean, "false", "Take the steps that remain towards Ballast."),
  rollback: flag(boolean, "false", "Take the steps back to upstream. With --dry-run, only show them."),
  image: optionalFlag(image, "Your build of Ballast, as REPOSITORY[:TAG]. The first --apply needs it."),
  values: repeatedFlag(text, "Also -f. A file of chart values, which win over those taken from upstream."),
  release: optionalFlag(releaseName, "The name of Ballast's Helm release. Otherwise ballast, or ballast-autoscaler."),
  ignore: repeatedFlag(
    { ...listOf(choice(...ignorableCodes)), type: "codes" },
    `Go on despite these: ${ignorableCodes.join(", ")}.`,
  ),
  timeout: flag(interval, "5m", "How long each step may wait."),
  patience: doctorFlags.patience,
  "controller-role": doctorFlags["controller-role"],
} satisfies FlagTable;
