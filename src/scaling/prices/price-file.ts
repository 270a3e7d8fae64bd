import { statSync } from "node:fs";
import { UserError } from "../../common/errors.ts";
import { decodeText, readBytes, unreadable } from "../../settings/input/bytes.ts";
import { parsePriceFile } from "./decide/price-file.ts";
import type { PriceTable } from "./decide/prices.ts";

/** Room for every type that AWS has, in six zones. */
const mostBytes = 512 * 1024;

export interface PriceText {
  /** The path, or wherever else the text came from. */
  readonly name: string;
  readonly text: string;
  /** When it was last changed. */
  readonly at?: number | undefined;
}

export interface PriceFileReading extends PriceText {
  readonly table: PriceTable;
}

/** @throws UserError */
export const readingOf = (file: PriceText): PriceFileReading => ({
  ...file,
  table: parsePriceFile(file.text, file.name),
});

/** The file of `--prices`, read again whenever it has changed. */
export class PriceFile {
  readonly path: string;
  /** The last good one. */
  reading: PriceFileReading | undefined;
  /** Why the file as it is now cannot be used. */
  fault: UserError | undefined;
  #version: string | undefined;

  constructor(path: string) {
    this.path = path;
  }

  async refresh(): Promise<void> {
    try {
      await this.#readIfChanged();
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      this.fault = error;
    }
  }

  async #readIfChanged(): Promise<void> {
    const { version, at } = this.#look();
    if (version === this.#version) return;
    const bytes = await readBytes(this.path, mostBytes);
    this.#version = version;
    if (!bytes) {
      throw new UserError(`${this.path} is larger than ${mostBytes / 1024} KiB. Keep only the types that you use.`);
    }
    this.reading = readingOf({ name: this.path, text: decodeText(bytes, this.path), at });
    this.fault = undefined;
  }

  /** The kubelet replaces a ConfigMap's file by a new one, and an editor may write to the old one. */
  #look(): { version: string; at: number } {
    try {
      const stats = statSync(this.path);
      // A pipe can be read only once.
      const version = stats.isFIFO() ? "pipe" : [stats.ino, stats.size, stats.ctimeMs].join();
      return { version, at: Math.floor(stats.mtimeMs) };
    } catch (error) {
      this.#version = undefined;
      throw new UserError(`${unreadable(this.path, error).message} Correct --prices, or put the file there.`);
    }
  }
}
