// Writes docs/reference/ and the codes in docs/reference/doctor.md, from the tables that drive parsing, and draws the chart.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { chartFile, chartOf, performancePage } from "./docs-chart.ts";
import { doctorPage, withCatalogue } from "./docs-doctor.ts";
import { referenceFolder, referencePages } from "./docs-pages.ts";

mkdirSync(referenceFolder, { recursive: true });
for (const [name, text] of referencePages()) writeFileSync(new URL(name, referenceFolder), text);
writeFileSync(doctorPage, withCatalogue(readFileSync(doctorPage, "utf8")));
writeFileSync(chartFile, chartOf(readFileSync(performancePage, "utf8")));
