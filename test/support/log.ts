import { createLogger } from "../../src/common/log.ts";

export interface LogLine {
  readonly level: string;
  readonly msg: string;
  readonly [field: string]: unknown;
}

/** A logger at info, and the lines that it has written. */
export function capturedLog() {
  const lines: LogLine[] = [];
  const log = createLogger("info", { write: (line) => void lines.push(JSON.parse(line)) });
  const said = (level: string) => lines.filter((line) => line.level === level).map((line) => line.msg);
  return { log, lines, said };
}
