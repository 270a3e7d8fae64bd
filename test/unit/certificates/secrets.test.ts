// TLS Secrets as people and tools write them. What is read must be what the simulated ACM accepts.
import { beforeAll, expect, test } from "vitest";
import { checkImport } from "../../../sandbox/aws/acm/import.ts";
import { emptyLiveStack } from "../../../src/balancing/model/live.ts";
import { contextOf } from "../../../src/balancing/sources/context.ts";
import { certificateOfSecret } from "../../../src/balancing/sources/shared/certificates.ts";
import { issue, tlsData } from "../../support/certificates.ts";
import { factsWith, ingress, settingsWith } from "../../support/sources.ts";

const host = "site.example.com";
let [root, middle, leaf, stranger, rsa] = [];

beforeAll(async () => {
  root = await issue([], { subject: "CN=Root", isAuthority: true });
  middle = await issue([], { subject: "CN=Middle", isAuthority: true, issuer: root });
  leaf = await issue([host], { issuer: middle });
  stranger = await issue([], { subject: "CN=Middle", isAuthority: true });
  rsa = await issue([host], { keyType: "RSA 2048" });
});

function judge(data: Record<string, string>) {
  const input = { facts: factsWith({ secret: () => data }), live: emptyLiveStack, lastGood: {} };
  const context = contextOf({ source: "ingress", name: "shop/site" }, undefined, settingsWith(), input);
  const use = { owner: ingress("site"), tags: {}, type: "application" };
  const { reference, problem } = certificateOfSecret({ namespace: "shop", name: "tls" }, use, context);
  return { problem, ...context.collector.certificates.get(reference) };
}

function imported(data: Record<string, string>) {
  const { problem, keyPair } = judge(data);
  expect(problem).toBeUndefined();
  const blobs = [keyPair.certificate, keyPair.chain ?? "", keyPair.privateKey()].map((text) => Buffer.from(text));
  const { certificate, chain } = checkImport(
    { Certificate: blobs[0], CertificateChain: blobs[1], PrivateKey: blobs[2] },
    Date.now(),
  ).imported;
  return certificate + chain;
}

const pem = (...all) => all.map(({ certificate }) => certificate).join("");
const keyAs = ({ keyObject }, type: string, more = {}) => keyObject.export({ type, format: "pem", ...more });
const parameters = "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n";

test.each([
  ["the whole chain in tls.crt", () => ({ "tls.crt": pem(leaf, middle, root) })],
  ["the root in ca.crt", () => ({ "tls.crt": pem(leaf, middle), "ca.crt": pem(root) })],
  ["the whole chain in ca.crt", () => ({ "tls.crt": pem(leaf), "ca.crt": pem(root, middle) })],
  ["the chain backwards, twice, with a stranger", () => ({ "tls.crt": pem(stranger, root, middle, middle, leaf) })],
  ["a damaged ca.crt", () => ({ "tls.crt": pem(leaf, middle, root), "ca.crt": pem(root).slice(0, 90) })],
  ["text between the blocks", () => ({ "tls.crt": `subject=CN=x\n${pem(leaf)}\n\n# CA\n${pem(middle, root).trim()}` })],
  ["blocks joined with no line end", () => ({ "tls.crt": pem(leaf).trim() + pem(middle).trim() + pem(root) })],
  [
    "CRLF",
    () => ({
      "tls.crt": pem(leaf, middle, root).replaceAll("\n", "\r\n"),
      "tls.key": leaf.key.replaceAll("\n", "\r\n"),
    }),
  ],
  ["a byte order mark", () => ({ "tls.crt": `\uFEFF${pem(leaf, middle, root)}`, "tls.key": `\uFEFF${leaf.key}` })],
  [
    "an EC key after its parameters",
    () => ({ "tls.crt": pem(leaf, middle, root), "tls.key": parameters + keyAs(leaf, "sec1") }),
  ],
  ["one file for both", () => ({ "tls.crt": leaf.key + pem(leaf, middle, root), "tls.key": pem(leaf) + leaf.key })],
])("%s gives the leaf and its chain in order", (_, data) => {
  expect(imported({ "tls.key": leaf.key, ...data() })).toBe(pem(leaf, middle, root));
});

test("an RSA key is read as PKCS #1 and as PKCS #8, and a self-signed certificate is not its own chain", () => {
  for (const type of ["pkcs1", "pkcs8"])
    expect(imported({ "tls.crt": pem(rsa), "tls.key": keyAs(rsa, type), "ca.crt": pem(rsa) })).toBe(pem(rsa));
});

test("a new intermediate is a renewal, and a root that comes or goes is none", () => {
  const fingerprintOf = (...all) => judge({ "tls.crt": pem(...all), "tls.key": leaf.key }).content.fingerprint;
  expect(fingerprintOf(leaf, middle)).toBe(fingerprintOf(leaf, middle, root));
  expect(fingerprintOf(leaf, middle)).not.toBe(fingerprintOf(leaf));
});

const encrypted = { cipher: "aes-128-cbc", passphrase: "secret" };

test.each([
  [/has no tls.crt/, () => ({ ...tlsData(leaf), "tls.crt": "" })],
  [/has no tls.key/, () => ({ "tls.crt": pem(leaf) })],
  [/no PEM certificate .* only once/, () => ({ ...tlsData(leaf), "tls.crt": btoa(pem(leaf)) })],
  [/no PEM private key .* only once/, () => ({ ...tlsData(leaf), "tls.key": btoa(leaf.key) })],
  [/damaged certificate/, () => ({ ...tlsData(leaf), "tls.crt": pem(leaf, middle).slice(0, -200) })],
  [/encrypted tls.key/, () => ({ ...tlsData(leaf), "tls.key": keyAs(leaf, "pkcs8", encrypted) })],
  [/encrypted tls.key/, () => ({ ...tlsData(rsa), "tls.key": keyAs(rsa, "pkcs1", encrypted) })],
  [/does not match/, () => ({ ...tlsData(leaf), "tls.key": rsa.key })],
  [/expired at/, async () => tlsData(await issue([host], { from: -9, until: -1 }))],
  [/not valid before/, async () => tlsData(await issue([host], { from: 1 }))],
  [/type ED25519, which an ALB cannot use/, async () => tlsData(await issue([host], { keyType: "Ed25519" }))],
  [/empty issuer name.* set commonName/, async () => tlsData(await issue([host], { subject: "" }))],
  [/without a domain name/, async () => tlsData(await issue([]))],
])("a Secret is refused with %s", async (says, data) => {
  expect(judge(await data())).toMatchObject({ kind: "keep", problem: { message: expect.stringMatching(says) } });
});
