import { createServer } from "node:http";
import { DescribeVpcsCommand } from "@aws-sdk/client-ec2";
import { Registry } from "prom-client";
import { expect, onTestFinished, test } from "vitest";
import { parseCloudConfig, readCloudConfig } from "../../../src/aws/cloud-config.ts";
import { connectAws } from "../../../src/aws/connect.ts";
import { systemClock } from "../../../src/common/clock.ts";
import { priceFile as fileOf } from "../scaling/prices/support.ts";

const region = "eu-west-1";
const section = (service: string, url = "https://ec2.test", where = region) =>
  `[ServiceOverride "${service} ${where}"]\nService = ${service}\nRegion = ${where}\nURL = ${url}\nSigningRegion = signing-1\n`;
const ec2 = section("ec2");
const expected = new Map([["ec2", { url: "https://ec2.test", signingRegion: "signing-1" }]]);

test.each([
  ["one section", ec2],
  [
    "[Global], other regions and other services",
    `[Global]\nZone=x\nFlag\n${section("ec2", "x", "us-east-1")}${ec2}${section("s3")}`,
  ],
  [
    "comments, quotes and any case",
    `; ours\n${ec2.replace("URL = https://ec2.test", 'url="https://ec2.test" # note').replace("ServiceO", "serviceo")}`,
  ],
  [
    "a section in two parts",
    `${ec2.replace("ec2.test", "old.test")}[ServiceOverride "ec2 ${region}"]\nURL=https://ec2.test\nSigningName=ec2`,
  ],
  ["UTF-16 with CRLF", Buffer.from(`\ufeff${ec2.replaceAll("\n", "\r\n")}`, "utf16le")],
])("reads %s", async (_, content) => {
  expect(await readCloudConfig(fileOf(content, "cloud.conf"), region)).toEqual(expected);
});

test("a relative path may be from the root", async () => {
  expect(await readCloudConfig(fileOf(ec2, "cloud.conf").slice(1), region)).toEqual(expected);
});

// What is right, what was typed in its place, and what is said of that.
test.each([
  ["SigningRegion", "SigninRegion", /:5: The key "SigninRegion" is unknown\. Write SigningRegion\.$/],
  ["SigningRegion = signing-1", "", /:1: This section has no SigningRegion\./],
  ["https://ec2.test", "ec2.test", /:4: "ec2.test" is not a URL\. Write it as https:/],
  ["signing-1", "<region>", /:5: "<region>" is not a region\./],
  ["Region = eu-west-1", "Region = eu-west-1,", /:3: "eu-west-1," is not a region\./],
  ["Service = ec2", "Service = ec2,", /:2: "ec2," is not the name of a service\./],
  ["Service = ec2", "Service: ec2", /:2: This is neither a section nor a setting\./],
  [/ ".*"/, "", /:1: "\[ServiceOverride\]" is no known section\./],
  [/^/, "URL = x\n", /:1: This comes before any section\./],
  [/$/, "SigningName = other", /:6: .* Remove SigningName\.$/],
  [/$/, ec2.replace('"ec2', '"again'), /:6: ec2 in eu-west-1 has a section already\. Keep one\.$/],
])("refuses a mistake at %s: %j", (right, wrong, message) => {
  expect(() => parseCloudConfig(ec2.replace(right, wrong), "cloud.conf", region)).toThrow(message);
});

test("calls go to the file's endpoint, signed for its region, unless the flag names another", async () => {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(`${request.url} ${/\/([\w-]+)\/ec2\//.exec(request.headers.authorization)[1]}`);
    response.end("<DescribeVpcsResponse/>");
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${server.address().port}`;
  const cloudConfig = fileOf(section("ec2", `${url}/file`), "cloud.conf");
  for (const endpoints of [{}, { EC2: `${url}/flag` }]) {
    const aws = await connectAws({ clock: systemClock, metrics: new Registry(), region, cloudConfig, endpoints });
    await aws.reads.ec2.send(new DescribeVpcsCommand({}));
    aws.close();
  }
  expect(seen).toEqual(["/file/ signing-1", "/flag/ eu-west-1"]);
});
