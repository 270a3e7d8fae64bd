// Input as long as its source allows, of the kinds that make a regular expression backtrack.
// Nothing here is timed: at these lengths a quadratic reader takes minutes, and a linear one milliseconds.
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { AwsError, explainFailure } from "../../../src/aws/errors.ts";
import { rateLimits } from "../../../src/aws/rate-limit.ts";
import { compilePattern } from "../../../src/common/patterns.ts";
import { looseValues } from "../../../src/diagnosis/cloudtrail/loose-json.ts";
import { matchesWildcard } from "../../../src/diagnosis/explain/decide/request.ts";
import { tagTests } from "../../../src/scaling/groups/decide/discovery.ts";
import { readMessage } from "../../../src/scaling/interruptions/decide/messages.ts";
import { Priorities } from "../../../src/scaling/up/decide/priorities.ts";
import { parseDocuments } from "../../../src/settings/input/documents.ts";
import { outcomeOf, runs } from "../../support/fuzz.ts";
import { startRig } from "../node-groups/rig.ts";

const long = (unit: string) => unit.repeat(1_000_000 / unit.length);

test("a message's long entity does not hide the instance beside it", () => {
  const affectedEntities = [{ entityValue: long("a") }, { entityValue: "instance/i-1" }];
  const detail = { service: "EC2", eventTypeCategory: "scheduledChange", affectedEntities };
  const body = JSON.stringify({ source: "aws.health", "detail-type": "AWS Health Event", detail });
  expect(readMessage(body, 0)).toMatchObject({ warnings: [{ instanceId: "i-1" }] });
});

test.each([
  ["line ends", long("\n")],
  ["carriage returns", long("\r")],
  ["spaces after the setting's name", `maxPods${long(" ")}`],
])("the pod limit is found in user data that unpacks to a megabyte of %s", async (_, padding) => {
  const rig = await startRig();
  rig.add("main", { userData: gzipSync(`${padding}x\n--max-pods=17`) });
  expect((await rig.group()).offerings[0].source.maxPods).toBe(17);
});

test("an error in which AWS repeats a long value is explained", () => {
  const error = new AwsError("ec2", "CreateTags", new Error(`'${long(" ")}' is not valid. `));
  expect(explainFailure(error).evidence.slice(-15)).toBe("' is not valid.");
});

test("a record with many placeholders that never close is read", () => {
  const [{ a }] = looseValues(`{"a": [${long("<       ")}]}`, "record");
  expect(a).toHaveLength(125_000);
});

test.each(["[", "{ ", "- ", "? ", "{a: "])("YAML that nests %j without end is refused before it is built", (unit) => {
  const text = unit.repeat(20_000);
  expect(new Priorities(text).faults).toEqual(["The priorities cannot be read: they are nested too deeply."]);
  expect(() => [...parseDocuments(`\n${text}`, "a.yaml")]).toThrow("a.yaml:2: Values are nested more than 100 deep.");
});

test("a long tag is told from a placeholder", () => {
  expect(tagTests.parse(`asg:tag=${long("<")}`)).toHaveLength(1);
});

test("a pattern that would compile to a vast program is refused, and its neighbours apply", () => {
  const vast = [
    `(${"a".repeat(900)}){1000}`,
    `(${"a".repeat(900)})\\Q\\E{1000}`,
    `(?i)${"[B-\\x{1e942}]".repeat(200)}`,
  ];
  const priorities = new Priorities(JSON.stringify({ 10: vast, 20: ["^eks-[0-9a-f]{8}(-[0-9a-f]{4}){3}"] }));
  expect(priorities.faults).toEqual(vast.map(() => expect.stringContaining("it is too large")));
  expect(priorities.tierOf("eks-0123abcd-0000-1111-2222")).toBe(20);
  expect(() => rateLimits.parse(`EC2:${vast[0]}=1:1`)).toThrow("it is too large");
});

test("patterns share one limit", () => {
  const { faults } = new Priorities(`1: [${"'a{1000}',".repeat(110)}]`);
  expect(faults[0]).toContain("together with the patterns before it");
});

test("a repeat is found among hundreds of priorities", () => {
  const tiers = Array.from({ length: 300 }, (_, tier) => `${tier}: [a]\n`).join("");
  expect(new Priorities(`${tiers}7: [b]`).faults).toEqual([
    "The priorities cannot be read: a priority is given twice.",
  ]);
});

test("no pattern that is accepted compiles to a large program", () => {
  const piece = fc.constantFrom(
    ..."(()))|?.a",
    "(?i)",
    "[)]",
    "\\Q(\\E",
    "{1000}",
    "{0,30}",
    "{30,}",
    "abcdefgh".repeat(9),
  );
  const law = fc.property(fc.string({ unit: piece, maxLength: 12 }), (source) => {
    return (outcomeOf(Error, () => compilePattern(source)).value?.programSize() ?? 0) <= 200_000;
  });
  fc.assert(law, runs(50));
});

test("wildcards match as their definition says, however many there are", () => {
  const meets = ([first, ...rest]: string[], text: string): boolean => {
    if (first === "*") return meets(rest, text) || (text !== "" && meets([first, ...rest], text.slice(1)));
    return first === undefined
      ? text === ""
      : text !== "" && (first === "?" || first === text[0]) && meets(rest, text.slice(1));
  };
  const of = (letters: string) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 5 });
  const law = fc.property(of("**??a.\\["), of("aa.\\[\n"), (pattern, text) => {
    return matchesWildcard(pattern, text, false) === meets([...pattern], text);
  });
  fc.assert(law, runs(100));
  expect(matchesWildcard(`${"*a".repeat(60)}b`, "a".repeat(2000), false)).toBe(false);
});
