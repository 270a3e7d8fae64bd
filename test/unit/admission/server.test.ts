import { writeFile } from "node:fs/promises";
import { request } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Registry } from "prom-client";
import { expect, onTestFinished, test } from "vitest";
import { reservePort } from "../../../sandbox/host/ports.ts";
import { credentialsFromFiles } from "../../../src/admission/certificate.ts";
import { createServingCertificate } from "../../../src/admission/issue.ts";
import { largestReviewBytes, serveAdmission } from "../../../src/admission/server.ts";
import { eventually } from "../../support/eventually.ts";
import { capturedLog } from "../../support/log.ts";
import { folderForTest } from "../../support/loopback.ts";
import { ManualClock } from "../../support/manual-clock.ts";

const host = "127.0.0.1";
const review = JSON.stringify({
  apiVersion: "admission.k8s.io/v1",
  kind: "AdmissionReview",
  request: { uid: "u1", operation: "CREATE" },
});
const patch = [{ op: "add", path: "/a", value: "é" }];

async function webhook({ withCertificate = true, withClientAuthority = false } = {}) {
  const directory = folderForTest({});
  const [clock, stop] = [new ManualClock(), new AbortController()];
  onTestFinished(() => stop.abort());
  const files = { certificate: join(directory, "tls.crt"), key: join(directory, "tls.key") };
  const issue = async () => {
    const { certificate, key } = await createServingCertificate([host]);
    await Promise.all([writeFile(files.certificate, certificate), writeFile(files.key, key)]);
    return certificate;
  };
  const first = withCertificate && (await issue());
  const port = await reservePort({ add: onTestFinished });
  const { log, said } = capturedLog();
  const routes = { "/patch": () => ({ patch }), "/broken": () => expect.fail("a bug") };
  await serveAdmission(
    { log, metrics: new Registry(), signal: stop.signal },
    {
      address: { host, port },
      credentials: credentialsFromFiles(
        { clock, log, signal: stop.signal },
        { ...files, clientCa: withClientAuthority ? files.certificate : undefined },
      ),
      routes,
    },
  );
  const send = ({ path = "/patch", method = "POST", body = review, ca = first, headers = {} } = {}) =>
    new Promise((resolve, reject) => {
      request({ host, port, path, method, ca, headers, agent: false }, async (response) =>
        resolve({ status: response.statusCode, body: await text(response) }),
      )
        .on("error", reject)
        .end(body);
    });
  return { send, issue, clock, files, said };
}

test("a review is answered under its UID, with the route's patch", async () => {
  const { send } = await webhook();
  const { response } = JSON.parse((await send({ path: "/patch?timeout=10s" })).body);
  expect(response).toMatchObject({ uid: "u1", allowed: true, patchType: "JSONPatch" });
  expect(JSON.parse(Buffer.from(response.patch, "base64").toString())).toEqual(patch);
});

test("bad requests are refused, and the server goes on", async () => {
  const { send } = await webhook();
  const cases = [
    [{ path: "/constructor" }, 404],
    [{ method: "GET", body: "" }, 405],
    [{ body: "{" }, 400],
    [{ body: '{"kind":"AdmissionReview"}' }, 400],
    [{ body: "", headers: { "content-length": largestReviewBytes + 1 } }, 413],
    [{ body: " ".repeat(largestReviewBytes + 1), headers: { "transfer-encoding": "chunked" } }, 413],
    [{ path: "/broken" }, 500],
    [{}, 200],
  ];
  for (const [options, status] of cases) expect((await send(options)).status).toBe(status);
});

test("a new certificate is taken up, and a broken one is not", async () => {
  const { send, issue, clock, files, said } = await webhook();
  const ca = await issue();
  await expect(send({ ca })).rejects.toThrow();
  await eventually(() => clock.advance(2000).then(() => send({ ca })));
  await writeFile(files.key, "half a key");
  await eventually(() =>
    clock.advance(2000).then(() => expect(said("warn").join()).toContain("earlier certificate stays")),
  );
  expect((await send({ ca })).status).toBe(200);
});

test("a missing certificate stops start-up with the remedy", async () => {
  await expect(webhook({ withCertificate: false })).rejects.toThrow(/tls\.crt.*--webhook-bind-port=0/);
});

test("with a client CA, a caller without a certificate is turned away", async () => {
  const { send } = await webhook({ withClientAuthority: true });
  await expect(send()).rejects.toThrow();
});
