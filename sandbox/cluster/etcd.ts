import { basename, join } from "node:path";
import { z } from "zod";
import { loopback, reservePort, retryIfPortTaken } from "../host/ports.ts";
import { type Site, startComponent } from "./component.ts";

interface Etcd {
  readonly url: string;
  /** Forgets every revision before the present one. */
  compact(): Promise<void>;
}

const memberList = z.object({ members: z.array(z.object({ name: z.string() })) });
const rangeReply = z.object({ header: z.object({ revision: z.string() }) });
const anyKey = Buffer.from("/").toString("base64");

export function startEtcd(site: Site): Promise<Etcd> {
  return retryIfPortTaken(async () => {
    const url = `http://${loopback}:${await reservePort(site.teardown)}`;
    const peerPort = await reservePort(site.teardown);
    const peerUrl = `http://${loopback}:${peerPort}`;
    const name = basename(site.scratch);
    const args = [
      `--name=${name}`,
      `--data-dir=${join(site.scratch, `etcd-${peerPort}`)}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=${name}=${peerUrl}`,
      "--unsafe-no-fsync",
      "--logger=zap",
      "--log-level=warn",
    ];
    // Asking for its name makes sure that the answer comes from our etcd.
    await startComponent(site, "etcd", args, async () => {
      const { members } = memberList.parse(await callEtcd(url, "cluster/member/list", {}));
      return members.some((member) => member.name === name);
    });
    return { url, compact: () => compact(url) };
  });
}

async function compact(url: string): Promise<void> {
  // A revision can be compacted only once, so make a new one first.
  const { header } = rangeReply.parse(await callEtcd(url, "kv/put", { key: anyKey }));
  await callEtcd(url, "kv/compaction", { revision: header.revision, physical: true });
}

export async function callEtcd(url: string, method: string, body: object): Promise<unknown> {
  const signal = AbortSignal.timeout(30_000);
  const response = await fetch(`${url}/v3/${method}`, { method: "POST", body: JSON.stringify(body), signal });
  if (!response.ok) throw new Error(`etcd answered ${method} with ${response.status}: ${await response.text()}`);
  return response.json();
}
