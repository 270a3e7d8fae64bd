import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { reportAsText } from "../../../src/cli/cloudtrail/output.ts";
import { Terminal } from "../../../src/cli/terminal.ts";
import { UserError } from "../../../src/common/errors.ts";
import { loadTrail, mostMebibytes } from "../../../src/diagnosis/cloudtrail/input.ts";
import { looseValues } from "../../../src/diagnosis/cloudtrail/loose-json.ts";
import { readTrail } from "../../../src/diagnosis/cloudtrail/records.ts";
import { account, by, detach, reportFor, role } from "./records.ts";

const folder = mkdtempSync(join(tmpdir(), "trail-"));
afterAll(() => rmSync(folder, { recursive: true }));

function load(content: string | Buffer) {
  writeFileSync(join(folder, "event"), content);
  return loadTrail(join(folder, "event"));
}

const json = JSON.stringify;
const compact = json(detach);
const pretty = json(detach, undefined, 2);
const clean = readTrail(compact, "").records;
const bridged = { version: "0", "detail-type": "AWS API Call via CloudTrail", resources: [], detail: detach };
const utf16 = Buffer.from(`\ufeff${pretty}`, "utf16le");

test.each<[string, string | Buffer]>([
  ["the console", pretty],
  ["a log file", json({ Records: [detach] })],
  ["a gzipped log file", gzipSync(json({ Records: [detach] }))],
  [
    "lookup-events",
    json({ Events: [{ EventName: "Other", Resources: [], CloudTrailEvent: compact }], NextToken: "a" }),
  ],
  ["lookup-events with a query", json([compact])],
  [
    "lookup-events as text",
    `EVENTS\tASIA1\t${compact}\t1f2e\tDetachNetworkInterface\nRESOURCES\teni-1\tAWS::EC2::NetworkInterface\n`,
  ],
  ["jq without -r", `${json(compact)}\n`],
  ["EventBridge", json(bridged)],
  ["EventBridge through SNS", json({ Type: "Notification", Message: json(bridged) })],
  ["CloudWatch Logs", json({ events: [{ timestamp: 1, message: compact }] })],
  ["a chat message", `We got this [again]:\n\`\`\`json\n${pretty}\n\`\`\`\nAny idea?`],
  ["a log line", `[2024-01-01 00:00:00] ALERT ${compact}`],
  ["a log line with labels", `\u001b[31m[[ops:1]] {host=a, at=00:00} ["x": 1] ${compact} [took 0:01 :-[`],
  ["a log line that holds a list", `[2024-01-01T00:00:00Z] [${compact}]`],
  ["a byte order mark and CRLF", `\ufeff${pretty.replaceAll("\n", "\r\n")}`],
  ["UTF-16", utf16],
  ["a log tool", compact.replace("AWSService", "awsservice").replace("04T05:06:07Z", "04 06:06:07+0100")],
  ["UTF-16, big end first and gzipped", gzipSync(Buffer.from(utf16).swap16())],
  ["lines left out", pretty.replace('"eventVersion": "1.08",', "... // more").replace(/false\n/, "false,\n...\n")],
])("a record from %s reads as the plain one", async (_, content) => {
  expect(await load(content)).toEqual({ records: clean, others: 0 });
});

test.each([
  '"REDACTED"',
  '"xxxxxxxxxxxx"',
  '"<account id>"',
  "<account id>",
  "[redacted]",
  "XXXX",
  "***",
  "...",
  '""',
  "null",
])("an account that is blanked as %s is unknown, and the rest still counts", (blank) => {
  expect(readTrail(pretty.replace(`"${account}"`, blank), "").records).toEqual([{ ...clean[0], account: undefined }]);
});

test("records one after another are all read, and other objects are counted", () => {
  const trail = readTrail(`${compact}\n{"note": 1}\n${pretty}${compact}`, "");
  expect(trail).toEqual({ records: [...clean, ...clean, ...clean], others: 1 });
});

test.each<[string, string | Buffer, RegExp]>([
  ["nothing", "", /no CloudTrail record/],
  ["no events", json({ Events: [] }), /no CloudTrail record/],
  ["half a record", pretty.split("\n").slice(0, 5).join("\n"), /event:5: The text ends inside a record/],
  ["a lost quote", pretty.replace('"1.08"', '"1.08'), /event:2: A string is not closed/],
  ["curly quotes", pretty.replace('"eventTime"', "“eventTime”"), /event:8: Expected a name in straight double quotes/],
  [
    "the console's CSV",
    'User name,AWS access key,Event time,Event source\nroot,,"[{""a"":1}]"',
    /Download the events as JSON/,
  ],
  ["a cut gzip file", gzipSync(pretty).subarray(0, 60), /damaged gzip/],
  ["endless nesting", `{"Records": ${"[".repeat(100_000)}`, /nested more than/],
  ["half a list", `[${compact},`, /The text ends inside a record/],
  [
    "a gzip bomb",
    Buffer.concat(Array(mostMebibytes * 20).fill(gzipSync(Buffer.alloc(2 ** 20, " ")))),
    /more than 64 MiB/,
  ],
])("%s is refused with the cause", async (_, content, cause) => {
  await expect(load(content)).rejects.toThrow(cause);
});

test("the loose reader agrees with JSON.parse on all JSON", () => {
  const objects = fc.dictionary(fc.string(), fc.jsonValue());
  fc.assert(
    fc.property(objects, fc.constantFrom(0, 2), (value, spaces) => {
      const text = json(value, undefined, spaces);
      expect(json(looseValues(`Pasted: ${text}`, ""))).toBe(`[${json(value)}]`);
    }),
    { seed: 1, numRuns: 500 },
  );
});

function shown(input: object | string): string {
  let text = "";
  const stream = { write: (chunk: string) => (text += chunk) };
  new Terminal(stream, stream).print(reportAsText(reportFor(input)));
  return text;
}

test("a damaged record is answered or refused, and never steers the terminal", () => {
  const pieces = fc.constantFrom(
    "",
    '"',
    "\\",
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "\n",
    "\\u001b[2J",
    "\u202e",
    "...",
    "//",
    '"__proto__"',
  );
  const edits = fc.array(fc.tuple(fc.nat(900), fc.nat(6), pieces), { maxLength: 4 });
  const whole = json(by(role("admin"), "aws-cli/2"), undefined, 1);
  let answered = 0;
  fc.assert(
    fc.property(edits, (list) => {
      const text = list.reduce((now, [at, length, piece]) => now.slice(0, at) + piece + now.slice(at + length), whole);
      try {
        expect(shown(text).replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
        answered++;
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
      }
    }),
    { seed: 2, numRuns: 600 },
  );
  expect(answered).toBeGreaterThan(120);
});

test("fields of any type are tolerated", () => {
  const keys = fc.constantFrom(...Object.keys(detach).filter((key) => key !== "eventName"), "errorCode", "resources");
  fc.assert(
    fc.property(fc.dictionary(keys, fc.jsonValue()), (fields) => {
      expect(shown({ ...detach, ...fields })).toMatch(/^DetachNetworkInterface.*worry\?/s);
    }),
    { seed: 3, numRuns: 200 },
  );
});
