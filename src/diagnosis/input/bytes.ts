// Files and standard input, within a limit, as text in whichever Unicode encoding they were saved.
import { createReadStream } from "node:fs";
import { messageOf, UserError } from "../../common/errors.ts";

export const standardInput = "-";
export const nameOfInput = (path: string): string => (path === standardInput ? "standard input" : path);

const causes: Readonly<Record<string, string>> = {
  ENOENT: "there is no such file or folder",
  EACCES: "permission is denied",
  EISDIR: "it is a folder",
};

export function unreadable(path: string, error: unknown): UserError {
  const code = error instanceof Error && "code" in error ? String(error.code) : "";
  return new UserError(`Cannot read ${nameOfInput(path)}: ${causes[code] ?? messageOf(error)}.`);
}

/** Undefined as soon as there is more than `mostBytes`. `-` is standard input. */
export async function readBytes(path: string, mostBytes: number): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of path === standardInput ? process.stdin : createReadStream(path)) {
      size += chunk.length;
      if (size > mostBytes) return undefined;
      chunks.push(chunk);
    }
  } catch (error) {
    throw unreadable(path, error);
  }
  return Buffer.concat(chunks);
}

/** As YAML tells them apart: by the byte order mark, or by the zeros around a first character in ASCII. */
function encodingOf(bytes: Buffer): "utf-8" | "utf-16le" | "utf-16be" | "utf-32" {
  const start = bytes.subarray(0, 4).toString("hex");
  if (/^(0000(feff|00..)|fffe0000|..000000)$/.test(start)) return "utf-32";
  if (/^(feff|00)/.test(start)) return "utf-16be";
  return /^(fffe|..00)/.test(start) ? "utf-16le" : "utf-8";
}

function firstBadLine(bytes: Buffer): number {
  const text = bytes.toString();
  const end = text.indexOf("\ufffd");
  let line = 1;
  for (let at = 0; at < end; at++) if (text[at] === "\n") line++;
  return line;
}

/** Without a byte order mark, and with `\n` ending each line. */
export function decodeText(bytes: Buffer, name: string): string {
  const encoding = encodingOf(bytes);
  if (encoding === "utf-32") throw new UserError(`${name}:1: This is UTF-32, or not text. Save it as UTF-8.`);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    const line = encoding === "utf-8" ? firstBadLine(bytes) : 1;
    throw new UserError(`${name}:${line}: This is not valid ${encoding.toUpperCase()}. Save the file as UTF-8.`);
  }
}
