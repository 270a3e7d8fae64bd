import { generateKeyPairSync, randomBytes } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { request } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { createServingCertificate } from "../../src/admission/issue.ts";
import { loopback, reservePort, retryIfPortTaken } from "../host/ports.ts";
import { type Component, type Site, startComponent } from "./component.ts";
import { egressConfiguration } from "./egress.ts";

export interface ApiAccess {
  readonly url: string;
  /** The CA to trust, in PEM. */
  readonly ca: string;
  readonly token: string;
}

interface ApiServer {
  /** With every permission. */
  readonly access: ApiAccess;
  restart(whileDown?: () => unknown): Promise<void>;
}

interface ApiServerOptions {
  readonly etcdUrl: string;
  readonly egressSocket: string;
  readonly flags: readonly string[];
}

const fixedFlags = [
  `--bind-address=${loopback}`,
  `--advertise-address=${loopback}`,
  "--endpoint-reconciler-type=none",
  "--service-cluster-ip-range=127.96.0.0/16,fd00:96::/112",
  "--authorization-mode=RBAC",
  "--service-account-issuer=https://kubernetes.default.svc",
  "--allow-privileged",
  "--enable-priority-and-fairness=false",
  "--profiling=false",
  // Each of these waits for a controller that the sandbox does not run.
  "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
];

export async function startApiServer(site: Site, options: ApiServerOptions): Promise<ApiServer> {
  const file = async (name: string, content: string): Promise<string> => {
    await writeFile(join(site.scratch, name), content, { mode: 0o600 });
    return join(site.scratch, name);
  };
  const { certificate, key } = await createServingCertificate([loopback, "localhost"]);
  const token = randomBytes(24).toString("hex");
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const signingKey = await file("accounts.key", privateKey.export({ type: "sec1", format: "pem" }).toString());
  const egress = await file("egress.json", JSON.stringify(egressConfiguration(options.egressSocket)));
  const flags = [
    ...fixedFlags,
    `--etcd-servers=${options.etcdUrl}`,
    `--tls-cert-file=${await file("api.crt", certificate)}`,
    `--tls-private-key-file=${await file("api.key", key)}`,
    `--token-auth-file=${await file("tokens.csv", `${token},admin,admin,system:masters\n`)}`,
    `--service-account-key-file=${signingKey}`,
    `--service-account-signing-key-file=${signingKey}`,
    `--egress-selector-config-file=${egress}`,
    ...options.flags,
  ];

  return retryIfPortTaken(async () => {
    const port = await reservePort(site.teardown);
    const access = { url: `https://${loopback}:${port}`, ca: certificate, token };
    const launch = (): Promise<Component> =>
      startComponent(site, "kube-apiserver", [...flags, `--secure-port=${port}`], () => isReady(access));
    let running = await launch();
    return {
      access,
      async restart(whileDown) {
        await running.kill();
        try {
          await whileDown?.();
        } finally {
          running = await launch();
        }
      },
    };
  });
}

async function isReady(access: ApiAccess): Promise<boolean> {
  // The built-in namespaces are made in the background, and may come after readiness.
  for (const path of ["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"]) {
    if ((await callApi(access, path)).status !== 200) return false;
  }
  return true;
}

/** A GET, or a POST when there is a body. It serves the cluster's own set-up, before any client exists. */
export function callApi(access: ApiAccess, path: string, body?: object): Promise<{ status: number; body: string }> {
  const options = {
    method: body ? "POST" : "GET",
    ca: access.ca,
    agent: false,
    headers: { authorization: `Bearer ${access.token}`, "content-type": "application/json" },
    signal: AbortSignal.timeout(60_000),
  };
  return new Promise((resolve, reject) => {
    request(`${access.url}${path}`, options, (response) => {
      text(response).then((reply) => resolve({ status: response.statusCode ?? 0, body: reply }), reject);
    })
      .on("error", reject)
      .end(body && JSON.stringify(body));
  });
}
