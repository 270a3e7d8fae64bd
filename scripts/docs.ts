// Writes the generated pages of docs/reference/, and draws the chart of the benchmarks.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { chartFile, chartOf, performancePage } from "./docs-chart.ts";
import { referenceFolder, referencePages } from "./docs-pages.ts";

mkdirSync(referenceFolder, { recursive: true });
for (const [name, text] of referencePages()) writeFileSync(new URL(name, referenceFolder), text);
writeFileSync(chartFile, chartOf(readFileSync(performancePage, "utf8")));
