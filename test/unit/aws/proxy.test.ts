import http from "node:http";
import https from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { DeleteSecurityGroupCommand, DescribeVpcsCommand } from "@aws-sdk/client-ec2";
import { expect, test } from "vitest";
import { createServingCertificate } from "../../../src/admission/issue.ts";
import { WriteBlockedError } from "../../../src/aws/policy.ts";
import { proxyRules } from "../../../src/aws/proxy.ts";
import { envForTest, folderForTest, listenForTest } from "../../support/loopback.ts";
import { answering, connectForTest } from "./stub-ec2.ts";

test.each([
  ["", "ec2.example", true],
  ["", "localhost", false],
  ["", "127.0.0.2", false],
  ["*", "ec2.example", false],
  ["other, Example ", "ec2.example", false],
  ["example", "counterexample", true],
  [".example", "example", true],
  ["*.example", "ec2.example", false],
  ["ec2.example:443", "ec2.example", false],
  ["ec2.example:8443", "ec2.example", true],
  ["192.0.2.0/25", "192.0.2.7", false],
  ["192.0.2.0/25", "192.0.2.200", true],
  ["192.0.2.0/99,2001:db8::/32", "192.0.2.7", true],
  ["2001:db8::/32", "[2001:db8::1]", false],
  ["2001:db8:0::1", "[2001:db8::1]", false],
])("with NO_PROXY=%j, %s is proxied: %s", (no_proxy, hostname, proxied) => {
  const proxy = proxyRules({ https_proxy: "localhost:3128", no_proxy })({ protocol: "https:", hostname });
  expect(proxy?.href).toBe(proxied ? "http://localhost:3128/" : undefined);
});

test("a proxy that cannot be used is refused without quoting its password", () => {
  expect(() => proxyRules({ HTTPS_PROXY: "socks5://me:hunter2@localhost" })).toThrow(
    /^HTTPS_PROXY is not(?!.*hunter2)/,
  );
});

const assumed = (operation: string) => `<${operation}Response><${operation}Result><Credentials>
  <AccessKeyId>${operation}</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>
  <Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></${operation}Result></${operation}Response>`;

/** An AWS with a private CA, and a proxy that leads only there. Both are on loopback. */
async function privateAws() {
  const { certificate, key } = await createServingCertificate(["sts.localhost", "ec2.localhost", "127.0.0.1"]);
  const operations: string[] = [];
  const reply = answering((input) => {
    const operation = input.get("Action") ?? "";
    operations.push(operation);
    return [200, operation.startsWith("Assume") ? assumed(operation) : "<R/>"];
  });
  const server = https.createServer({ cert: certificate, key }, reply);
  const port = await listenForTest(server);
  const tunnels: string[] = [];
  const proxy = http.createServer().on("connect", ({ url = "", headers }, client) => {
    if (headers["proxy-authorization"] !== `Basic ${btoa("me:p@ss")}`)
      return void client.end("HTTP/1.1 407 No\r\n\r\n");
    tunnels.push(url.replace(/:\d+$/, ""));
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    const onward = connect(port, "127.0.0.1").on("error", () => client.destroy());
    client.on("error", () => onward.destroy());
    client.pipe(onward).pipe(client);
  });
  const proxyHost = `127.0.0.1:${await listenForTest(proxy)}`;
  const dir = folderForTest({ "ca.pem": certificate, token: "jwt" });
  envForTest({ HTTPS_PROXY: `http://me:p%40ss@${proxyHost}`, NO_PROXY: "none", AWS_CA_BUNDLE: join(dir, "ca.pem") });
  const endpoints = { STS: `https://sts.localhost:${port}`, EC2: `https://ec2.localhost:${port}` };
  return { server, endpoints, port, proxyHost, dir, operations, tunnels };
}

test("web identity, assumed roles and calls all use the proxy and the CA bundle, over kept tunnels", async () => {
  const { endpoints, dir, operations, tunnels } = await privateAws();
  envForTest({
    AWS_ACCESS_KEY_ID: undefined,
    AWS_CONFIG_FILE: "/dev/null",
    AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
    AWS_WEB_IDENTITY_TOKEN_FILE: join(dir, "token"),
    AWS_ROLE_ARN: "arn:aws:iam::111111111111:role/ballast",
  });
  const aws = await connectForTest({ endpoints, credentials: undefined });
  const abroad = aws.reads.as({ roleArn: "arn:aws:iam::222222222222:role/targets" });
  for (const { ec2 } of [aws.reads, abroad, abroad]) await ec2.send(new DescribeVpcsCommand({}));
  expect(operations).toEqual([
    "AssumeRoleWithWebIdentity",
    "DescribeVpcs",
    "AssumeRole",
    "DescribeVpcs",
    "DescribeVpcs",
  ]);
  expect(tunnels).toEqual(["sts.localhost", "ec2.localhost"]);
});

test("an exempt endpoint is reached directly, and trusted only through the bundle", async () => {
  const { port, operations, tunnels } = await privateAws();
  const call = async () =>
    (await connectForTest({ endpoints: { EC2: `https://127.0.0.1:${port}` } })).reads.ec2.send(
      new DescribeVpcsCommand({}),
    );
  await call();
  envForTest({ AWS_CA_BUNDLE: undefined });
  await expect(call()).rejects.toThrow("self-signed certificate");
  expect([operations, tunnels]).toEqual([["DescribeVpcs"], []]);
});

test.each([
  ["a direct handshake", false, "handshake"],
  ["a handshake through a proxy", true, "handshake"],
  ["the opening of a tunnel", true, "tunnel"],
])("a write is withheld when the Lease is lost during %s", async (_name, isProxied, moment) => {
  const { server, endpoints, port, operations, tunnels } = await privateAws();
  const aws = await connectForTest({ endpoints: isProxied ? endpoints : { EC2: `https://127.0.0.1:${port}` } });
  let hasBegunHandshake = false;
  server.on("keylog", () => {
    hasBegunHandshake = true;
  });
  const remove = (leads: () => boolean) => aws.writers(leads).ec2.send(new DeleteSecurityGroupCommand({}));

  await expect(remove(() => (moment === "tunnel" ? tunnels.length === 0 : !hasBegunHandshake))).rejects.toThrow(
    WriteBlockedError,
  );
  await remove(() => true);
  expect(operations).toEqual(["DeleteSecurityGroup"]);
});

test("a proxy's refusal counts as AWS being unavailable", async () => {
  const { endpoints, proxyHost } = await privateAws();
  envForTest({ HTTPS_PROXY: proxyHost });
  const call = (await connectForTest({ endpoints })).reads.ec2.send(new DescribeVpcsCommand({}));
  await expect(call).rejects.toMatchObject({ kind: "unavailable", message: expect.stringContaining("407") });
});

test.each(["missing", "empty"])("a CA bundle that is %s stops start-up", async (name) => {
  envForTest({ AWS_CA_BUNDLE: join(folderForTest({ empty: "" }), name) });
  await expect(connectForTest()).rejects.toThrow("Cannot use AWS_CA_BUNDLE");
});
