// TLS Secrets as people and tools write them. What is read must be what the simulated ACM accepts.
import { createPrivateKey } from "node:crypto";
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

function judge(data: Record<string, string> | undefined, now = Date.now()) {
  const input = { facts: factsWith({ secret: () => data, now: () => now }), live: emptyLiveStack, lastGood: {} };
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

const withKey = (issued, key: string) => ({ ...tlsData(issued), "tls.key": key });
const withCrt = (crt: string) => ({ ...tlsData(leaf), "tls.crt": crt });
const issuedWith = async (options: object, hosts = [host]) => tlsData(await issue(hosts, options));
const decrypted = (data) => ({
  ...data,
  "tls.key": createPrivateKey({ key: data["tls.key"], ...encrypted }).export({ type: "pkcs8", format: "pem" }),
});
const decoded = (key: string) => (data) => ({ ...data, [key]: atob(data[key]) });

// What is said, the Secret, and what the remedy makes of it.
test.each([
  [/does not exist\. Create it/, () => undefined, () => tlsData(leaf)],
  [/has no tls.crt\. Put the certificate in tls.crt/, () => withCrt(""), (data) => ({ ...data, "tls.crt": pem(leaf) })],
  [
    /has no tls.key\. .* its key in tls.key/,
    () => ({ "tls.crt": pem(leaf) }),
    (data) => ({ ...data, "tls.key": leaf.key }),
  ],
  [/no PEM certificate .* only once/, () => withCrt(btoa(pem(leaf))), decoded("tls.crt")],
  [/no PEM private key .* only once/, () => withKey(leaf, btoa(leaf.key)), decoded("tls.key")],
  [
    /damaged certificate .* its chain as PEM/,
    () => withCrt(pem(leaf, middle).slice(0, -200)),
    () => withCrt(pem(leaf, middle)),
  ],
  [/encrypted tls.key.* without a passphrase/, () => withKey(leaf, keyAs(leaf, "pkcs8", encrypted)), decrypted],
  [/encrypted tls.key.* without a passphrase/, () => withKey(rsa, keyAs(rsa, "pkcs1", encrypted)), decrypted],
  [/does not match .* was issued for/, () => withKey(leaf, rsa.key), (data) => ({ ...data, "tls.key": leaf.key })],
  [/expired at .* Renew it/, () => issuedWith({ from: -9, until: -1 }), () => issuedWith({})],
  [/not valid before .* one that is valid now/, () => issuedWith({ from: 1 }), () => issuedWith({})],
  [/ED25519, which an ALB cannot use.* RSA of 2048/, () => issuedWith({ keyType: "Ed25519" }), () => tlsData(rsa)],
  [
    /ED25519.* ECDSA on P-256 or P-384/,
    () => issuedWith({ keyType: "Ed25519" }),
    () => issuedWith({ keyType: "P-384" }),
  ],
  [
    /empty issuer name.* set commonName/,
    () => issuedWith({ subject: "" }),
    () => issuedWith({ subject: `CN=${host}` }),
  ],
  [/without a domain name.* for a DNS name/, () => issuedWith({}, []), () => issuedWith({}, [host])],
])("a Secret is refused with %s, and imported once that is done", async (says, faulty, follow) => {
  const data = await faulty();
  expect(judge(data)).toMatchObject({ kind: "keep", problem: { message: expect.stringMatching(says) } });
  const mended = await follow(data);
  expect(mended["tls.crt"]).toBe(imported(mended));
});

test("a certificate that is not valid yet is taken at the time that the message names", async () => {
  const data = await issuedWith({ from: 1 });
  const [, time] = /not valid before (\S+)\. Wait until then/.exec(judge(data).problem.message);
  expect(judge(data, Date.parse(time))).toMatchObject({ kind: "import", problem: undefined });
});
