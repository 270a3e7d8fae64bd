import { gunzipSync } from "node:zlib";
import { messageOf, UserError } from "../../common/errors.ts";
import { decodeText, nameOfInput, readBytes } from "../../settings/input/bytes.ts";
import { readTrail, type Trail } from "./records.ts";

export const mostMebibytes = 64;
const mostBytes = mostMebibytes * 2 ** 20;

function tooLarge(name: string): UserError {
  return new UserError(
    `${name} holds more than ${mostMebibytes} MiB. Pick out the records first, as in: jq '.Records[] | select(.eventName == "DetachNetworkInterface")'`,
  );
}

function unpacked(bytes: Buffer, name: string): Buffer {
  if (bytes.subarray(0, 2).toString("hex") !== "1f8b") return bytes;
  try {
    return gunzipSync(bytes, { maxOutputLength: mostBytes });
  } catch (error) {
    if (error instanceof RangeError) throw tooLarge(name);
    throw new UserError(`${name} is a damaged gzip file: ${messageOf(error)}. Download it again.`);
  }
}

/** `-` is standard input. Gzip is told by its first bytes, since browsers unpack a file and keep its name. */
export async function loadTrail(path: string): Promise<Trail> {
  const name = nameOfInput(path);
  const bytes = await readBytes(path, mostBytes);
  if (!bytes) throw tooLarge(name);
  return readTrail(decodeText(unpacked(bytes, name), name), name);
}
