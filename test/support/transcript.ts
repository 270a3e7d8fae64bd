// The `console` blocks of the manual: commands, and what they print.

/** What differs from run to run. */
const volatile: [RegExp, string][] = [
  [/\d{4}-\d\d-\d\dT[\d:.]+Z/g, "TIME"],
  [/^\d+[sm]\w*( \(x\d+ over \w+\))?|(?<=\s\s)\d+[sm]\w*(?=\s\s|$)/g, "AGE"],
  [/-[0-9a-f]{10}-\w+(?=\.)|-[0-9a-f]{10,}\b/g, "-DIGEST"],
  [/-\w{6,10}-\w{5}\b/g, "-POD"],
  [/\b(10|127)[.-]\d+[.-]\d+[.-]\d+\b(?!\/)/g, "ADDRESS"],
  [/:3\d{4}\//g, ":NODEPORT/"],
  [/\bv1\.\d+\.\d+\b/g, "VERSION"],
  [/\s+/g, " "],
];

const steady = (line: string) => volatile.reduce((text, [pattern, name]) => text.replace(pattern, name), line).trim();

/** A command goes on after a line that ends in a backslash or a pipe. */
export function stepsOf(block: string): { command: string; shown: string[] }[] {
  return [...block.matchAll(/^\$ ((?:.*[\\|]\n)*.*)\n((?:(?!\$ ).*\n)*)/gm)].map(([, command, output]) => ({
    command,
    shown: output.split("\n").filter((line) => line !== ""),
  }));
}

/** Those of `shown` that have no line of their own in `printed`. Three dots stand for any text. */
export function missingLines(shown: readonly string[], printed: string): string[] {
  const unused = printed.split("\n").map(steady);
  return shown.filter((line) => {
    if (line === "...") return false;
    const parts = steady(line).split(/ ?\.\.\. ?/);
    const pattern = new RegExp(`^${parts.map((part) => part.replace(/[^\w ]/g, "\\$&")).join(".*")}$`);
    const index = unused.findIndex((one) => pattern.test(one));
    if (index >= 0) unused.splice(index, 1);
    return index < 0;
  });
}
