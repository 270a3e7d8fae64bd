import { cpSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { pods } from "../../../src/api/resources.ts";
import { UserError } from "../../../src/common/errors.ts";
import { connect, WriteRefusedError } from "../../../src/kube/client.ts";
import { findCluster } from "../../../src/kube/config.ts";
import { folderForTest, listenForTest } from "../../support/loopback.ts";
import { kubeconfigOf, refuse, stubCluster } from "./stub-server.ts";

const web = { namespace: "shop", name: "web" };

describe("requests", () => {
  test("share one connection", async () => {
    const ports = new Set();
    const { kube } = await stubCluster(
      (request, response) => ports.add(request.socket.remotePort) && response.end("{}"),
    );
    for (let count = 0; count < 5; count++) await kube.get(pods, web);
    expect(ports.size).toBe(1);
  });

  test("pick up a rotated token as soon as the old one is refused", async () => {
    const { kube, dir } = await stubCluster(
      (request, response) =>
        request.headers.authorization === "Bearer second" ? response.end("{}") : refuse(response, 401),
      { tokenFile: "token" },
    );
    await expect(kube.get(pods, web)).rejects.toMatchObject({ status: 401 });
    writeFileSync(join(dir, "token"), "second\n");
    expect(await kube.get(pods, web)).toEqual({});
  });

  test("carry the token of an exec plugin", async () => {
    const exec = { command: "echo", args: [JSON.stringify({ status: { token: "minted" } })] };
    const { kube } = await stubCluster((request, response) => response.end(JSON.stringify(request.headers)), { exec });
    expect(await kube.get(pods, web)).toMatchObject({ authorization: "Bearer minted" });
  });

  test("ride out throttling, but a write is checked again before each attempt", async () => {
    let attempts = 0;
    const { kube } = await stubCluster((_, response) =>
      ++attempts === 3 ? response.end("{}") : refuse(response, 429, { "retry-after": "0" }),
    );
    expect(await kube.get(pods, web)).toEqual({});
    await expect(kube.guarded(() => attempts === 3).patch(pods, web, {})).rejects.toThrow(WriteRefusedError);
    expect(attempts).toBe(4);
  });

  test("are withheld when the Lease is lost while their connection opens", async () => {
    const methods = [];
    const { kube } = await stubCluster(({ method }, response) => {
      methods.push(method);
      response.setHeader("connection", "close").end("{}");
    });
    await kube.get(pods, web);
    let checks = 0;
    await expect(kube.guarded(() => ++checks === 1).patch(pods, web, {})).rejects.toThrow(WriteRefusedError);
    await kube.get(pods, web);
    expect(methods).toEqual(["GET", "GET"]);
  });

  test("are repeated on a connection that died while idle, unless twice would differ from once", async () => {
    const used = new Set();
    const { kube } = await stubCluster((request, response) => {
      if (used.size === 0 || used.has(request.socket)) request.socket.destroy();
      else response.end("{}");
      used.add(request.socket);
    });
    expect(await kube.get(pods, web)).toEqual({});
    await expect(kube.patch(pods, web, [], { type: "json" })).rejects.toMatchObject({ code: "ECONNRESET" });
  });

  test("time out", async () => {
    const { kube } = await stubCluster(() => {});
    await expect(kube.get(pods, web, { timeoutMs: 20 })).rejects.toThrow("timed out");
  });

  test("never take an answer that is no list for an empty one", async () => {
    const { kube } = await stubCluster((_, response) => response.end("{}"));
    await expect(kube.list(pods)).rejects.toThrow("is not a list");
  });

  test.each(["..", "a/b", ""])("are not sent for the name %j", async (name) => {
    const { kube } = await stubCluster((_, response) => response.end("{}"));
    await expect(kube.get(pods, { namespace: "shop", name })).rejects.toThrow("cannot be a name");
  });
});

describe("finding the cluster", () => {
  test("a pod uses its ServiceAccount and its own namespace", async () => {
    const root = folderForTest({});
    const mounted = folderForTest({ token: "t", namespace: "platform\n" });
    cpSync(mounted, join(root, "var/run/secrets/kubernetes.io/serviceaccount"), { recursive: true });
    const env = {
      KUBERNETES_SERVICE_HOST: "::1",
      KUBERNETES_SERVICE_PORT: "6443",
      CONTAINER_SANDBOX_MOUNT_POINT: root,
    };
    expect(await findCluster({ env })).toMatchObject({
      cluster: { server: "https://[::1]:6443" },
      ownNamespace: "platform",
    });
  });

  test("of several files, the first to define a name wins", async () => {
    const dir = folderForTest({ a: kubeconfigOf("https://127.0.0.1:1"), b: kubeconfigOf("https://127.0.0.1:2") });
    const env = { KUBECONFIG: ["missing", "a", "b"].map((file) => join(dir, file)).join(":") };
    expect(await findCluster({ env })).toMatchObject({
      cluster: { server: "https://127.0.0.1:1" },
      ownNamespace: "kube-system",
    });
  });

  test.each([
    ["broken YAML", "token: hunter2\n  : [", /^Cannot read kubeconfig/],
    ["another kind of file", "- 1", /shape of a kubeconfig/],
    ["YAML that nests without end", "{a: ".repeat(20_000), /^Cannot read kubeconfig .* nested more than 100 deep/],
    ["an empty file", "", /has no current context/],
    ["a server that is no URL", kubeconfigOf("localhost:1"), /is no URL/],
    ["a closed port", kubeconfigOf("https://127.0.0.1:1"), /^Cannot reach Kubernetes at https:\/\/127.0.0.1:1/],
    ["a missing token file", kubeconfigOf("https://127.0.0.1:1", { tokenFile: "gone" }), /^Cannot get credentials/],
    [
      "an exec plugin that prints no JSON",
      kubeconfigOf("https://127.0.0.1:1", { exec: { command: "echo", args: ["hunter2"] } }),
      /did not print JSON/,
    ],
    [
      "an exec plugin that is not installed",
      kubeconfigOf("https://127.0.0.1:1", { exec: { command: "ballast-no-such-plugin" } }),
      /^Cannot get credentials.*ballast-no-such-plugin/,
    ],
  ])("%s is explained, without quoting credentials", async (_, config, message) => {
    const error = await connect({ kubeconfig: join(folderForTest({ config }), "config") }).catch((error) => error);
    expect(error).toBeInstanceOf(UserError);
    expect(error.message).toMatch(message);
    expect(error.message).not.toContain("hunter2");
  });

  test("refused credentials are told from an unreachable cluster", async () => {
    const port = await listenForTest(createServer((_, response) => refuse(response, 401)));
    const dir = folderForTest({ config: kubeconfigOf(`http://127.0.0.1:${port}`) });
    await expect(connect({ kubeconfig: join(dir, "config") })).rejects.toThrow("refused the credentials");
  });
});
