import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { NodeHttpHandler } from "@smithy/node-http-handler";
import type { NodeHttpHandlerOptions } from "@smithy/types";
import { HttpProxyAgent, HttpsProxyAgent } from "hpagent";
import { messageOf, UserError } from "../common/errors.ts";
import { withWriteFence } from "./fence.ts";
import { proxyRules } from "./proxy.ts";

const timeouts = { connectionTimeout: 5000, requestTimeout: 60_000, throwOnRequestTimeout: true };

function settingsWith(plain: http.Agent, secure: https.Agent): NodeHttpHandlerOptions {
  return { ...timeouts, httpAgent: withWriteFence(plain), httpsAgent: withWriteFence(secure) };
}

function readCaBundle(file: string | undefined): string | undefined {
  if (!file) return undefined;
  try {
    const bundle = readFileSync(file, "utf8");
    if (bundle.includes("-----BEGIN CERTIFICATE-----")) return bundle;
    throw new Error(`${file} holds no certificate`);
  } catch (error) {
    throw new UserError(`Cannot use AWS_CA_BUNDLE: ${messageOf(error)}. Name a file of PEM certificates.`);
  }
}

/** Carries every request to AWS, those for credentials included. The SDK supports neither proxies nor AWS_CA_BUNDLE. */
export class AwsHttpHandler extends NodeHttpHandler {
  readonly #proxyFor: ReturnType<typeof proxyRules>;
  readonly #agentOptions: { keepAlive: boolean; maxSockets: number; ca: string | undefined };
  readonly #byProxy = new Map<URL, NodeHttpHandler>();

  constructor(env: NodeJS.ProcessEnv) {
    // A write that queued for a socket could leave long after the fence had let it pass.
    const agentOptions = { keepAlive: true, maxSockets: Infinity, ca: readCaBundle(env.AWS_CA_BUNDLE) };
    super(settingsWith(new http.Agent(agentOptions), new https.Agent(agentOptions)));
    this.#agentOptions = agentOptions;
    this.#proxyFor = proxyRules(env);
  }

  override handle(...[request, options]: Parameters<NodeHttpHandler["handle"]>): ReturnType<NodeHttpHandler["handle"]> {
    const proxy = this.#proxyFor(request);
    return proxy ? this.#through(proxy).handle(request, options) : super.handle(request, options);
  }

  override destroy(): void {
    super.destroy();
    for (const handler of this.#byProxy.values()) handler.destroy();
  }

  #through(proxy: URL): NodeHttpHandler {
    const known = this.#byProxy.get(proxy);
    if (known) return known;
    const { ca } = this.#agentOptions;
    const options = { ...this.#agentOptions, proxy, proxyRequestOptions: ca ? { ca: [ca] } : {} };
    const handler = new NodeHttpHandler(settingsWith(new HttpProxyAgent(options), new HttpsProxyAgent(options)));
    this.#byProxy.set(proxy, handler);
    return handler;
  }
}
