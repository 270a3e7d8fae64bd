// Files and standard input, within a limit, as text.
import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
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

/** Without a byte order mark, and with `\n` ending each line. */
export function decodeText(bytes: Buffer, name: string): string {
  const text = legacyHookDecode(bytes).replace(/\r\n?/g, "\n");
  // The decoder turns what it cannot read into U+FFFD, which a file in UTF-8 may also hold.
  const unreadAt = text.search(isUtf8(bytes) ? /\0/ : /[\0\ufffd]/);
  if (unreadAt < 0) return text;
  const line = text.slice(0, unreadAt).split("\n").length;
  throw new UserError(
    `${name}:${line}: This is not valid UTF-8, or UTF-16 with a byte order mark. Save the file as UTF-8.`,
  );
}
