import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { KubeCredentials } from "../../../src/kube/credentials.ts";

test("a TLS context lasts until its certificate file changes", async () => {
  const folder = mkdtempSync(join(tmpdir(), "ballast-credentials-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const caFile = join(folder, "ca.crt");
  const cluster = { name: "test", server: "https://127.0.0.1:1", caFile, skipTLSVerify: false };
  const credentials = new KubeCredentials({ cluster, user: { name: "test" }, source: "a test" });
  async function contextWith(text: string) {
    writeFileSync(caFile, text);
    const loading = credentials.get();
    const { secureContext } = await loading;
    credentials.discard(loading);
    return secureContext;
  }

  const first = await contextWith("old");
  expect(await contextWith("old")).toBe(first);
  expect(await contextWith("rotated")).not.toBe(first);
});
