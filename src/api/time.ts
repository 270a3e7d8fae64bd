const rfc3339 = /^(\d{4}-\d\d-\d\d)T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

/** Milliseconds since the epoch of an RFC 3339 time, or undefined when it is absent or malformed. */
export function parseTime(text: string | undefined | null): number | undefined {
  const day = rfc3339.exec(text ?? "")?.[1];
  const time = Date.parse(text ?? "");
  // Date.parse reads February 30 as a day in March.
  return day && !Number.isNaN(time) && formatTime(Date.parse(day)).startsWith(day) ? time : undefined;
}

/** To the second, as most Kubernetes fields hold it. */
export function formatTime(epochMs: number): string {
  return new Date(epochMs).toISOString().replace(/\.\d+Z$/, "Z");
}

/** With the six decimals that a Lease's fields demand. */
export function formatMicroTime(epochMs: number): string {
  return new Date(epochMs).toISOString().replace(/Z$/, "000Z");
}

/** As OpenSSL prints it, in `Jan  1 00:00:00 2030 GMT`. */
export const parseCertificateTime = (text: string): number => Date.parse(text);
