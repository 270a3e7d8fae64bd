import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { cidr, isWithin } from "../../../src/balancing/sources/annotations/addresses.ts";
import { ingressTable } from "../../../src/balancing/sources/annotations/ingress.ts";
import { serviceTable } from "../../../src/balancing/sources/annotations/service.ts";
import { type AnnotationRows, keyOfRow } from "../../../src/balancing/sources/annotations/table.ts";
import { backendServices, lintObject } from "../../../src/balancing/sources/index.ts";
import { InvalidValue } from "../../../src/settings/parsers.ts";
import {
  balancedService,
  certificateArn,
  ingress,
  path,
  settingsWith,
  translate,
  translateService,
  viewOf,
} from "../../support/sources.ts";

const rows: AnnotationRows = { ...serviceTable.rows, ...ingressTable.rows };
const read = (name: string, raw: string) => rows[name]?.read(raw);

const space = fc.constantFrom("", " ", "  ", "\t");
const padded = (text: string) =>
  fc.tuple(space, space, fc.constantFrom("", "\n", "\r\n")).map(([a, b, end]) => `${a}${text}${b}${end}`);
const quoted = (text: string) => fc.constantFrom("", '"', "'").map((mark) => `${mark}${text}${mark}`);
const anyCase = (text: string) => fc.mixedCase(fc.constant(text));
const typedWord = (text: string) =>
  anyCase(text)
    .chain(quoted)
    .chain((each) => fc.constantFrom(each, `${each},`))
    .chain(padded);

function typedList(items: string[]) {
  const repeated = fc.subarray(items).map((again) => [...items, ...again]);
  return fc
    .tuple(
      repeated,
      fc.constantFrom(",", ", ", " , ", ",\n", "\n", ",,"),
      fc.constantFrom("", ","),
      fc.constantFrom("", '"'),
    )
    .chain(([all, between, end, mark]) => padded(`${all.map((item) => `${mark}${item}${mark}`).join(between)}${end}`));
}

describe("a value gives the clean result", () => {
  test.each([
    ["scheme", "internet-facing"],
    ["group.name", "edge.1"],
    ["group.order", "-12"],
    ["backend-protocol-version", "GRPC"],
    ["alpn-policy", "HTTP2Preferred"],
    ["shield-advanced-protection", "true"],
    ["healthcheck-port", "traffic-port"],
    ["wafv2-acl-arn", "none"],
    ["minimum-load-balancer-capacity", "CapacityUnits=100"],
  ])("in any case, quotes and spacing, for %s", (name, clean) => {
    fc.assert(
      fc.property(typedWord(clean), (typed) => void expect(read(name, typed)).toEqual(read(name, clean))),
      { seed: 1, numRuns: 40 },
    );
  });

  test.each([
    ["inbound-cidrs", ["10.0.0.0/8", "2001:db8::/32"]],
    ["certificate-arn", [certificateArn("a"), certificateArn("b")]],
    ["security-group-prefix-lists", ["pl-1", "pl-2"]],
    ["ssl-ports", ["443", "https"]],
    ["success-codes", ["200", "300-302"]],
    ["tags", ["a=1", "b=two words"]],
    ["target-node-labels", ["a=1", "example.com/b=2"]],
    ["load-balancer-attributes", ["a.enabled=true", "b=x=="]],
  ])("with any separators, quotes and repeats, for %s", (name, items) => {
    fc.assert(
      fc.property(typedList(items), (typed) => void expect(read(name, typed)).toEqual(read(name, items.join()))),
      { seed: 2, numRuns: 60 },
    );
  });

  test.each([
    "10.0.0.0/8 192.0.2.1/32\n",
    '["10.0.0.0/8", "192.0.2.1"]',
    "[10.1.2.3/8 192.0.2.1/32]",
    "- 10.0.0.0/8\n- 192.0.2.1/32\n",
  ])("as the list %j", (typed) => {
    expect(read("inbound-cidrs", typed)).toEqual(["10.0.0.0/8", "192.0.2.1/32"]);
  });

  test.each([
    '[{"http": "80"}, {"Https": 443},]',
    `'[{"HTTP": 80}, {"HTTPS": 443}]'\n`,
    "[{'HTTP': 80}, {'HTTPS': 443}]",
    '{"HTTP": 80,\n "HTTPS": 443,\n}',
    '[{"HTTP": 80}, {"HTTPS": 443}, {"HTTP": 80}],',
  ])("as the JSON %j", (typed) => {
    expect(read("listen-ports", typed)).toEqual(
      new Map([
        [80, "HTTP"],
        [443, "HTTPS"],
      ]),
    );
  });

  test("and the text inside JSON is never touched", () => {
    const body = fc.string({ unit: fc.constantFrom(..."\"'\\,]} \na"), minLength: 1 });
    fc.assert(
      fc.property(body, (messageBody) => {
        const raw = JSON.stringify({ type: "fixed-response", fixedResponseConfig: { statusCode: "200", messageBody } });
        expect(read("actions.<name>", raw)).toMatchObject({ body: messageBody });
      }),
      { seed: 3 },
    );
  });
});

test("a range comes out canonical, and holds the address that it was written with", () => {
  const written = fc.oneof(fc.tuple(fc.ipV4(), fc.nat(32)), fc.tuple(fc.ipV6(), fc.nat(128)));
  fc.assert(
    fc.property(written, ([address, length]) => {
      fc.pre(!address.includes(":") || !address.includes("."));
      const range = cidr.parse(`${address}/${length}`);
      expect([cidr.parse(range.toUpperCase()), isWithin(address, range)]).toEqual([range, true]);
    }),
    { seed: 4 },
  );
  expect(["10.1.2.200/25", "2001:0DB8:0:0:ffff::1/68"].map(cidr.parse)).toEqual([
    "10.1.2.128/25",
    "2001:db8:0:0:f000::/68",
  ]);
  for (const ambiguous of ["010.0.0.0/8", "10/8", "0x0a.0.0.0/8", "10.0.0.0/33"])
    expect(() => cidr.parse(ambiguous)).toThrow(InvalidValue);
});

describe("whatever is written", () => {
  const keys = [
    "type",
    "field",
    "values",
    "port",
    "mode",
    "forwardConfig",
    "targetGroups",
    "serviceName",
    "HTTP",
    "__proto__",
    "constructor",
  ];
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 0, 80, -1, true, "", "forward", "host-header", "verify", "web"),
      fc.array(tie("value"), { maxLength: 2 }),
      fc
        .array(fc.tuple(fc.constantFrom(...keys), tie("value")), { maxLength: 3 })
        .map((entries) => Object.fromEntries(entries)),
    ),
  }));
  const noise = fc.oneof(
    fc.string({ unit: "binary", maxLength: 8 }),
    fc.string({ unit: fc.constantFrom(..."\"'\\,=:/.-[]{} \n01a", "__proto__", "true", "::") }),
    value.map((each) => JSON.stringify(each)),
  );

  test("a parser gives a value or an InvalidValue", () => {
    const samples = [...fc.sample(noise, { seed: 5, numRuns: 120 }), "[".repeat(5000) + "]".repeat(5000)];
    const failures = [...Object.entries(ingressTable.rows), ...Object.entries(serviceTable.rows)].flatMap(
      ([name, row]) =>
        samples.flatMap((raw) => {
          try {
            row.read(raw);
            return [];
          } catch (error) {
            return error instanceof InvalidValue && error.message.length < 2000 ? [] : [{ name, raw, error }];
          }
        }),
    );
    expect(failures).toEqual([]);
  });

  test("a translation gives a stack or says why not", () => {
    const annotationsFor = (table: { prefix: string; rows: AnnotationRows }, suffix: string) => {
      const known = Object.entries(table.rows).map(([name, row]) =>
        keyOfRow(table.prefix, name, row, name.includes("<") ? suffix : ""),
      );
      const key = fc.oneof(
        fc.constantFrom(...known),
        fc.constantFrom(...known).map((each) => each.slice(0, -1)),
      );
      return fc.dictionary(key, noise, { maxKeys: 3 });
    };
    fc.assert(
      fc.property(
        annotationsFor(ingressTable, "web"),
        annotationsFor(serviceTable, "TCP-80"),
        (forIngress, forService) => {
          const store = ingress("store", {
            annotations: { "listen-ports": '[{"HTTPS":443}]', ...forIngress },
            paths: [path("/a"), path("/b", "web:use-annotation")],
          });
          const mqtt = balancedService("mqtt", { annotations: forService });
          for (const [object, { desired, problems }] of [
            [store, translate([store])],
            [mqtt, translateService(mqtt)],
          ] as const) {
            expect(desired ? desired.balancers.length : problems.length).toBeGreaterThan(0);
            expect(() => [lintObject(object, viewOf(), settingsWith()), backendServices(object)]).not.toThrow();
          }
        },
      ),
      { seed: 6, numRuns: 60 },
    );
  });
});
