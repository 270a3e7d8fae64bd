import { distance } from "fastest-levenshtein";

const longestQuote = 120;

/** A user's text inside a message: quoted, escaped and cut short. */
export function quote(text: string): string {
  return JSON.stringify(text.length > longestQuote ? `${text.slice(0, longestQuote)}...` : text);
}

/** `a`, `a and b`, `a, b and c`, or `a, b, c and 4 more`. */
export function listInWords(items: readonly string[], conjunction: "and" | "or" = "and", most = 8): string {
  const shown = items.length > most ? [...items.slice(0, most), `${items.length - most} more`] : items;
  if (shown.length < 2) return shown.join("");
  return `${shown.slice(0, -1).join(", ")} ${conjunction} ${shown.at(-1)}`;
}

export function countOf(count: number, noun: string, plural = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}

/** The known word that `word` is most likely a misspelling of, if any is close. */
export function nearestWord(word: string, known: Iterable<string>): string | undefined {
  const typed = word.toLowerCase().slice(0, 200);
  const letters = (text: string): string => [...text.toLowerCase()].sort().join("");
  let best: { candidate: string; edits: number } | undefined;
  for (const candidate of known) {
    const edits = distance(typed, candidate.toLowerCase());
    // Two swapped letters count as two edits, and are the likelier typo.
    const isSwap = edits === best?.edits && letters(candidate) === letters(typed);
    if (!best || edits < best.edits || isSwap) best = { candidate, edits };
  }
  return best && best.edits <= Math.max(2, typed.length * 0.4) ? best.candidate : undefined;
}

/** One argument of a command that people will paste into a shell. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** At most `most` UTF-16 units, never ending in half a character. */
export function shortened(text: string, most: number): string {
  return text.length <= most ? text : `${text.slice(0, most - 3).replace(/[\ud800-\udbff]$/, "")}...`;
}

/** A message without its closing full stop. The look-behind keeps a long run of spaces from being scanned again and again. */
export const clauseOf = (message: string): string => message.replace(/(?<![.\s])[.\s]+$/, "");

/** The day in UTC, as in `2030-01-05`. */
export const dayOf = (at: number): string => new Date(at).toISOString().slice(0, 10);
