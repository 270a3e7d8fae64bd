// The flags of curl that the manual uses, so that its examples are tested on a machine without curl.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { get, request } from "node:http";
import { text } from "node:stream/consumers";
import { connect } from "node:tls";
import { parseArgs } from "node:util";

const options = {
  silent: { type: "boolean", short: "s" },
  proxy: { type: "string", short: "x" },
  header: { type: "string", short: "H" },
  output: { type: "string", short: "o" },
  "write-out": { type: "string", short: "w" },
  cacert: { type: "string" },
  "connect-to": { type: "string" },
} as const;

async function getThroughTunnel(url: URL, values, headers) {
  const hostname = values["connect-to"]?.split(":")[2] ?? url.hostname;
  const path = `${hostname}:${url.port || 443}`;
  const [, socket] = await once(request(values.proxy, { method: "CONNECT", path }).end(), "connect");
  const createConnection = () => connect({ socket, servername: url.hostname, ca: readFileSync(values.cacert) });
  return get({ createConnection, path: url.pathname, headers });
}

/** What curl would print. */
export async function curl(args: string[]): Promise<string> {
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
  const url = new URL(positionals[0]);
  const headers = { Host: url.host, ...(values.header && Object.fromEntries([values.header.split(": ")])) };
  const sent =
    url.protocol === "https:"
      ? await getThroughTunnel(url, values, headers)
      : get(values.proxy, { path: url.href, headers, agent: false });
  const [response] = await once(sent, "response");
  const body = await text(response);
  const variables = { http_code: response.statusCode, redirect_url: response.headers.location ?? "" };
  const written = (values["write-out"] ?? "").replace(/%\{(\w+)\}/g, (_, name) => variables[name]);
  return `${values.output ? "" : body}${written.replaceAll("\\n", "\n")}`;
}
