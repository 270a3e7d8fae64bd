// Draws the first table of docs/contribute/benchmarks.md, so that its figures stand in one place.
export const performancePage = new URL("../docs/contribute/benchmarks.md", import.meta.url);
export const chartFile = new URL("../docs/contribute/benchmarks.svg", import.meta.url);

interface Bar {
  readonly label: string;
  /** Upstream's figure over Ballast's. */
  readonly ratio: number;
  readonly target: number;
}

const [width, labelWidth, plotWidth, rowHeight, top] = [840, 380, 400, 26, 40];
const [met, missed, ink] = ["#2b7bba", "#d9822b", "#222"];

/** Its columns are the measure, Ballast's figure, upstream's in the same unit, their ratio, and the target. */
function barsOf(page: string): Bar[] {
  const rows = /^\|-.*\n((?:\|.*\n)+)/m.exec(page)?.[1]?.trim().split("\n") ?? [];
  return rows.map((row) => {
    const [label = "", ...cells] = row.split("|").slice(1, -1);
    const [ours = 0, theirs = 0, ratio = 0, target = 0] = cells.map((cell) =>
      Number.parseFloat(cell.replace(/[,*]/g, "")),
    );
    if (!(Math.abs(theirs / ours / ratio - 1) < 0.05))
      throw new Error(`The ratio does not follow from the figures: ${row}`);
    return { label: label.trim(), ratio, target };
  });
}

export function chartOf(page: string): string {
  const bars = barsOf(page);
  const decades = Math.ceil(Math.log10(Math.max(...bars.flatMap(({ ratio, target }) => [ratio, target]))));
  const x = (ratio: number): number => Math.round(labelWidth + (plotWidth * Math.log10(ratio)) / decades);
  const bottom = top + bars.length * rowHeight;
  const text = (at: number, y: number, anchor: string, words: string): string =>
    `<text x="${at}" y="${y}" text-anchor="${anchor}">${words.replace(/[<&]/g, (sign) => `&#${sign.charCodeAt(0)};`)}</text>`;
  const scale = Array.from({ length: decades + 1 }, (_, power) => 10 ** power).flatMap((ratio) => [
    `<path d="M${x(ratio)} ${top}V${bottom}" stroke="#ccc"/>`,
    text(x(ratio), bottom + 18, "middle", `${ratio}×`),
  ]);
  const rows = bars.flatMap(({ label, ratio, target }, index) => {
    const y = top + index * rowHeight;
    return [
      text(labelWidth - 12, y + 17, "end", label),
      `<path d="M${x(1)} ${y + 13}H${x(ratio)}" stroke="${ratio >= target ? met : missed}" stroke-width="14"/>`,
      `<path d="M${x(target)} ${y + 2}v22" stroke="${ink}" stroke-width="2"/>`,
      text(x(Math.max(ratio, target)) + 8, y + 17, "start", `${ratio}×`),
    ];
  });
  return `${[
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${bottom + 30}" font-family="sans-serif" font-size="13" fill="${ink}">`,
    "<title>Ballast beside upstream</title>",
    `<rect width="100%" height="100%" fill="#fff"/>`,
    text(
      width / 2,
      22,
      "middle",
      "Upstream's figure over Ballast's, on a logarithmic scale. The black mark is the target.",
    ),
    ...scale,
    ...rows,
    "</svg>",
  ].join("\n")}\n`;
}
