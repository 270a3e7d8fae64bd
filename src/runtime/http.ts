import { createServer, type Server } from "node:http";
import type { Registry } from "prom-client";
import { messageOf, UserError } from "../common/errors.ts";
import type { ListenAddress } from "../settings/parsers.ts";

export interface HttpResponse {
  readonly status: number;
  readonly body: string;
  readonly contentType?: string;
}

type HttpRoutes = Readonly<Record<string, () => HttpResponse | Promise<HttpResponse>>>;

export interface HttpEndpoint {
  /** The flag that sets `address`, for messages. */
  readonly flag: string;
  readonly address: ListenAddress | undefined;
  readonly routes: HttpRoutes;
}

export function metricsRoute(registry: Registry): HttpRoutes {
  return {
    "/metrics": async () => ({ status: 200, body: await registry.metrics(), contentType: registry.contentType }),
  };
}

/** Resolves once `server` listens, and closes it when `signal` aborts. */
export async function listen(
  server: Pick<Server, "listen" | "once" | "close" | "closeAllConnections">,
  { host, port }: ListenAddress,
  flag: string,
  signal: AbortSignal,
): Promise<void> {
  await new Promise<void>((resolve, reject) => {
    server.once("error", (error) =>
      reject(
        new UserError(`Cannot listen on ${host ?? ""}:${port}: ${messageOf(error)}. Choose another with ${flag}.`),
      ),
    );
    server.listen({ host, port }, resolve);
  });
  const close = (): void => {
    server.close();
    server.closeAllConnections();
  };
  if (signal.aborted) close();
  else signal.addEventListener("abort", close, { once: true });
}

async function answer(routes: HttpRoutes, path: string): Promise<HttpResponse> {
  try {
    return (Object.hasOwn(routes, path) ? await routes[path]?.() : undefined) ?? { status: 404, body: "not found" };
  } catch (error) {
    return { status: 500, body: messageOf(error) };
  }
}

export async function serveEndpoint({ flag, address, routes }: HttpEndpoint, signal: AbortSignal): Promise<void> {
  if (!address) return;
  const server = createServer(async (request, response) => {
    const { status, body, contentType } = await answer(routes, request.url?.split("?")[0] ?? "");
    response.writeHead(status, { "content-type": contentType ?? "text/plain; charset=utf-8" }).end(body);
  });
  await listen(server, address, flag, signal);
}
