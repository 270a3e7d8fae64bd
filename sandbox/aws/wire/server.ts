import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import type { Api } from "./api.ts";

interface Listening {
  readonly endpoint: string;
  close(): Promise<void>;
}

async function serve(api: Api, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const body = await text(request).catch(() => undefined);
  const url = URL.parse(request.url ?? "/", "http://127.0.0.1");
  if (body === undefined || !url) return void response.destroy();
  const { authorization = "", "content-type": type, "user-agent": userAgent = "" } = request.headers;
  const form = type?.startsWith("application/x-www-form-urlencoded") ? new URLSearchParams(body) : url.searchParams;
  const target = request.headers["x-amz-target"]?.toString();
  const reply = await api.answer(
    { method: request.method ?? "GET", url, target, authorization, body, form },
    userAgent,
  );
  if (!reply) return void response.destroy();
  response.writeHead(reply.status, { ...reply.headers, "content-length": Buffer.byteLength(reply.body) });
  response.end(reply.body);
}

export async function listen(api: Api, port: number): Promise<Listening> {
  // Only a test's own hook or listener can throw here. Left unhandled, that fails the test, as it should.
  const server = createServer((request, response) => {
    void serve(api, request, response).finally(() => response.writableEnded || response.destroy());
  });
  // Closing idle connections races with clients that are about to reuse them.
  server.keepAliveTimeout = 0;
  await once(server.listen(port, "127.0.0.1"), "listening");
  const address = server.address();
  return {
    endpoint: `http://127.0.0.1:${typeof address === "object" ? address?.port : port}`,
    async close(): Promise<void> {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}
