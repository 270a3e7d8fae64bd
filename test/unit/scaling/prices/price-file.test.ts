import { expect, test } from "vitest";
import { parsePriceFile } from "../../../../src/scaling/prices/decide/price-file.ts";
import { PriceFile } from "../../../../src/scaling/prices/price-file.ts";
import { codeBlocksOf } from "../../../support/markdown.ts";
import { priceFile } from "./support.ts";

const simplest = "onDemand: { m5.large: 0.096, m6a.large: 0.0864 }\nspot: { m5.large: 0.035 }\n";
const table = { onDemand: { "m5.large": 0.096, "m6a.large": 0.0864 }, spot: { "m5.large": 0.035 } };

async function read(content: string | Buffer) {
  const file = new PriceFile(priceFile(content));
  await file.refresh();
  return file.fault?.message.replace(file.path, "FILE") ?? file.reading?.table;
}

test.each([
  ["YAML", simplest],
  ["JSON", JSON.stringify(table)],
  ["JSON indented with tabs", JSON.stringify(table, undefined, "\t")],
  ["a byte order mark and CRLF", `\ufeff${simplest.replaceAll("\n", "\r\n")}`],
  ["UTF-16", Buffer.from(`\ufeff${simplest}`, "utf16le")],
  ["numbers in quotes", simplest.replace("0.096", '"0.0960000000"')],
  ["document marks and a section that is commented out", `---\n${simplest}committed:\n#  hourly: 3\n---\n`],
  [
    "an entry repeated with the same price",
    simplest.replace("{ m5.large: 0.035", "{ m5.large: 0.035, m5.large: 0.035"),
  ],
])("reads %s", async (_, content) => expect(await read(content)).toEqual(table));

test("reads the manual's example", () => {
  const [example] = codeBlocksOf("docs/reference/prices.md").filter(({ language }) => language === "yaml");
  expect(parsePriceFile(example.code, "prices.yaml")).toEqual({
    ...table,
    spot: { "m5.large": 0.035, "m6a.large": { "us-east-1a": 0.031, "us-east-1b": 0.034 } },
    discounts: { onDemand: 0.05, families: { m6a: 0.28 } },
    reserved: { "m5.large": { count: 10, price: 0.06 } },
    committed: { hourly: 12.5, discount: 0.2 },
    currency: "USD",
  });
});

test.each(["u-6tb1.112xlarge", "c7i-flex.large", "m7i.metal-24xl", "mac2-m2pro.metal", "p6-b200.48xlarge", "t4g.nano"])(
  "%s is a type",
  (type) => expect(parsePriceFile(`onDemand: { ${type}: 1 }`, "f").onDemand).toEqual({ [type]: 1 }),
);

const priced = (entry: string) => `# Ours\nonDemand:\n  ${entry}\n`;

// The text, what is said of it, and the edit that the message asks for.
test.each([
  [
    "# Ours\nondemand:\n  m5.large: 1\n",
    /:2: The key "ondemand" is unknown\. Write onDemand\.$/,
    "ondemand",
    "onDemand",
  ],
  ["m5.large: 1\n", /:1: The key "m5.large" is unknown\. The keys here are onDemand, /, /.+/, "onDemand: { $& }"],
  ["discounts:\n  family:\n    m5: 1%", /:2: .* The keys here are onDemand, spot and families/, "family", "families"],
  [priced("m5.large: -0.096"), /:3: m5.large in onDemand is -0.096\. Write a sum above zero/, "-", ""],
  [priced("m5.large: 0"), /:3: .* is 0\. .* or leave the entry out\.$/, "m5.large: 0", ""],
  [priced("m5.large: $0.096"), /:3: .* is "\$0.096"\. .* as in 0\.096\.$/, "$", ""],
  [priced("m5.large: 0.096 USD/h"), /:3: .* as in 0\.096\.$/, " USD/h", ""],
  [priced("m5.large: 0,096"), /:3: .* is "0,096"\. .* decimal point .* as in 0\.096\.$/, ",", "."],
  [priced("m5.large: 1,096"), /:3: .* no comma, as in 1234\.5\.$/, ",", "."],
  ["\nonDemand: { m5.large: 0,096 }", /:2: Between braces, a comma ends the number/, ",", "."],
  ["\nonDemand: { m5.large: 1,25 }", /:2: Between braces, a comma ends the number/, ",", "."],
  ["\ncommitted: { hourly: 1,5 }", /:2: Between braces, a comma ends the number/, ",", "."],
  [priced("m5.large:"), /:3: m5.large in onDemand is empty\./, "large:", "large: 1"],
  [priced("m5.large: .inf"), /:3: .* is Infinity\./, ".inf", "1"],
  [priced("m5.large: 1\n  m5.large: 2"), /:4: The key "m5.large" is given twice.* Keep one\.$/, "m5.large: 2", ""],
  [
    "spot: { m5.large: 1 }\nspot: { c5.large: 1 }",
    /:2: The key "spot" is given twice.* keep one\.$/,
    " }\nspot: {",
    ",",
  ],
  [priced("m5.lrage: 1"), /:3: "m5.lrage" is not an instance type\. Write m5\.large\.$/, "lrage", "large"],
  [priced("M5.Large: 1"), /:3: .* Write m5\.large\.$/, "M5.L", "m5.l"],
  [priced("m5large: 1"), /:3: .* Write m5\.large\.$/, "5l", "5.l"],
  [priced("m6a-2xlarge: 1"), /:3: .* Write m6a\.2xlarge\.$/, "-", "."],
  [priced("m5.2xl: 1"), /:3: .* Write m5\.2xlarge\.$/, "xl", "xlarge"],
  [priced("m5: 1"), /:3: .* Write it as in m5\.large\.$/, "m5", "m5.large"],
  ["onDemand: { m5.large:0.096 }", /:1: .* Put a space after the colon\.$/, ":0", ": 0"],
  [priced("- m5.large: 1"), /:3: onDemand is a list\. Write it as in \{ m5/, "- ", ""],
  ["spot:\n  m5.large: { use1-az1: 1 }", /:2: "use1-az1" is not the name of a zone/, "use1-az1", "us-east-1a"],
  ["discounts: { spot: 0.3 }", /:1: spot in discounts is 0.3\. .* percentage/, "0.3", "30%"],
  ["discounts: { spot: 100% }", /:1: .* below 100/, "100", "10"],
  ["discounts: { families: { m5.large: 5% } }", /:1: .* not an instance family\. Write m5\.$/, ".large", ""],
  ["reserved: { m5.large: 2.5 }", /:1: .* whole number/, ".5", ""],
  ["reserved: { m5.large: { price: 1 } }", /:1: m5.large in reserved has no count/, "price", "count: 1, price"],
  ["committed: { discount: 5% }", /:1: committed has no hourly sum/, "disc", "hourly: 1, disc"],
  ["committed: { hourly: 1,096.5 }", /:1: Between braces, a comma ends the number/, ",", ""],
  ['// Ours\n{\n"spot": {}\n}', /:1: .* such comments\. Begin it with #/, "//", "#"],
  ["currency: $", /:1: .* three letters/, "$", "USD"],
  ["spot: {}\n---\nonDemand: {}", /:3: A second document begins here\. Merge the two\.$/, "---\n", ""],
  ["m5.large,0.096\n", /:1: The file is "m5.large,0.096"\. Write it as in onDemand: /, /.+/, simplest],
  ["", /:1: The file is empty\. Write prices in it/, "", simplest],
  ["# Later\n{}\n", /:1: The file is empty/, "{}", simplest],
])("refuses %j", (text, message, wrong, right) => {
  expect(() => parsePriceFile(text, "prices.yaml")).toThrow(new RegExp(`^prices\\.yaml${message.source}`));
  expect(() => parsePriceFile(text.replace(wrong, right), "prices.yaml")).not.toThrow();
});

test("refuses a file that is too large, or in another encoding", async () => {
  expect(await read(simplest.padEnd(512 * 1024))).toEqual(table);
  expect(await read(simplest.padEnd(512 * 1024 + 1))).toMatch(/^FILE is larger than 512 KiB\. Keep only/);
  expect(await read(Buffer.from(`${simplest}# Z\u00fcrich`, "latin1"))).toMatch(
    /^FILE:3: .* Save the file as UTF-8\.$/,
  );
});
