import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import { messageOf } from "../common/errors.ts";
import { sharedCounter, sharedGauge } from "../common/metrics.ts";
import type { ControllerContext } from "../runtime/controller.ts";
import { type HttpResponse, listen } from "../runtime/http.ts";
import type { ListenAddress } from "../settings/parsers.ts";
import { type CredentialSource, expiryOf } from "./certificate.ts";
import { type AdmissionRequest, type AdmissionResult, admissionResponse, parseReview } from "./review.ts";

/** By path. A route answers from caches: the API server is waiting, and so is whoever called it. */
export type AdmissionRoutes = Readonly<
  Record<string, (request: AdmissionRequest) => AdmissionResult | Promise<AdmissionResult>>
>;

interface AdmissionOptions {
  readonly address: ListenAddress;
  readonly credentials: CredentialSource;
  readonly routes: AdmissionRoutes;
}

/** The API server takes objects of up to 3 MiB, and a review holds two. */
export const largestReviewBytes = 7 * 1024 * 1024;

const expiryMetric = "ballast_webhook_certificate_expiry_timestamp_seconds";

const tooLarge: HttpResponse = { status: 413, body: `an AdmissionReview has at most ${largestReviewBytes} bytes` };

async function readBody(request: IncomingMessage): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > largestReviewBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString("utf8");
}

async function answer(route: AdmissionRoutes[string] | undefined, request: IncomingMessage): Promise<HttpResponse> {
  if (!route) return { status: 404, body: "no webhook has this path" };
  if (request.method !== "POST") return { status: 405, body: "send an AdmissionReview with POST" };
  if (Number(request.headers["content-length"]) > largestReviewBytes) return tooLarge;
  const body = await readBody(request);
  if (body === undefined) return tooLarge;
  const review = parseReview(body);
  if (!review) return { status: 400, body: "the body is not an AdmissionReview with a request, in JSON" };
  return { status: 200, body: admissionResponse(review, await route(review.request)), contentType: "application/json" };
}

/** Resolves once the webhooks are served, which they are until the context's signal aborts. */
export async function serveAdmission(
  context: Pick<ControllerContext, "log" | "metrics" | "signal">,
  { address, credentials, routes }: AdmissionOptions,
): Promise<void> {
  const help = "Admission requests, by path and HTTP status.";
  const requests = sharedCounter(context.metrics, "controller_runtime_webhook_requests_total", help, [
    "webhook",
    "code",
  ]);
  const handle = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const path = request.url?.split("?")[0] ?? "";
    const route = Object.hasOwn(routes, path) ? routes[path] : undefined;
    const { status, body, contentType } = await answer(route, request).catch((error: unknown): HttpResponse => {
      if (request.complete) context.log.error({ path, err: error }, "a webhook failed");
      return { status: 500, body: messageOf(error) };
    });
    if (route) requests.inc({ webhook: path, code: status });
    // Closing spares us the rest of a body that was refused unread.
    const connection = status === 200 ? "keep-alive" : "close";
    response.writeHead(status, { "content-type": contentType ?? "text/plain; charset=utf-8", connection }).end(body);
  };
  const server = createServer(
    {
      requestCert: credentials.verifiesClients,
      handshakeTimeout: 10_000,
      headersTimeout: 10_000,
      requestTimeout: 30_000,
      // Longer than the API server keeps an idle connection, so that it never sends on one that we are closing.
      keepAliveTimeout: 120_000,
    },
    handle,
  );
  const expiry = sharedGauge(context.metrics, expiryMetric, "When the certificate being served expires.", ["server"]);
  await credentials.follow((next) => {
    server.setSecureContext(next);
    expiry.set({ server: "webhook" }, expiryOf(next.cert) / 1000);
  });
  await listen(server, address, "--webhook-bind-port", context.signal);
}
