import { catalogue, checkNames } from "../src/diagnosis/doctor/catalogue.ts";

export const doctorPage = new URL("../docs/reference/doctor.md", import.meta.url);

/** `page`, with its table of codes written anew. */
export function withCatalogue(page: string): string {
  const rows = checkNames.flatMap((check) =>
    Object.entries(catalogue[check]).map(
      ([code, { severity, summary, when }]) => `| \`${code}\` | \`${check}\` | ${severity} | ${summary} | ${when} |\n`,
    ),
  );
  const table = `| Code | Check | Severity | The subject | When |\n|---|---|---|---|---|\n${rows.join("")}`;
  return page.replace(/^\| Code \|.*\n(\|.*\n)*/m, () => table);
}
