import { type Flag, flag, optionalFlag, repeatedFlag } from "../../settings/flags.ts";
import { boolean, integer, text } from "../../settings/parsers.ts";

export const explainFlags = {
  writes: flag(integer(0), "10", "How many of the latest writes to show."),
  method: flag(text, "GET", "For a URL: the request's method."),
  header: repeatedFlag(text, 'For a URL, also -H: a header of the request, as in "X-Canary: always".'),
  "source-ip": optionalFlag(text, "For a URL: the client's address."),
  "cloudtrail-event": optionalFlag(
    text,
    "A file of CloudTrail records, or - for standard input, in place of KIND/NAME.",
  ),
  offline: flag(boolean, "false", "For CloudTrail records: ask neither the cluster nor AWS."),
} satisfies Record<string, Flag<unknown>>;
