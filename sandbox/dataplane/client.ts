import { get } from "node:http";
import { text } from "node:stream/consumers";

interface Reply {
  readonly status: number;
  readonly body: string;
}

/** What `curl -x PROXY -H 'Host: HOST' http://HOSTNAME/` does. */
export function getThrough(proxy: string, hostname: string, host: string): Promise<Reply> {
  return new Promise((resolve, reject) => {
    get(proxy, { path: `http://${hostname}/`, headers: { host }, agent: false }, (response) => {
      text(response).then((body) => resolve({ status: response.statusCode ?? 0, body: body.trim() }), reject);
    }).on("error", reject);
  });
}
