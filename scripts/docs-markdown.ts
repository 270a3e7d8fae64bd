export const code = (text: string | undefined): string => (text ? `\`${text}\`` : "");

export function table(headings: readonly string[], rows: readonly (readonly string[])[]): string {
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [headings, headings.map(() => "---"), ...rows].map(line).join("\n");
}

/** @param source is where the page's text is to be edited */
export function page(source: string, title: string, ...blocks: readonly string[]): string {
  return `${[`<!-- Written by \`npm run docs\`. To change it, edit ${source}. -->`, `# ${title}`, ...blocks].join("\n\n")}\n`;
}
