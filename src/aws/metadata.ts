import { request } from "node:http";
import { text } from "node:stream/consumers";
import { messageOf } from "../common/errors.ts";

/** As in the AWS SDKs. Under a hop limit of 1 the answer is dropped, so a pod waits this long at each start. */
const timeoutMs = 1000;

/** Says why instance metadata gave no answer, as a clause. */
class MetadataUnavailable extends Error {
  override readonly name = "MetadataUnavailable";
}

/** Where the instance metadata service is, by the SDKs' variables. Undefined when it must not be asked. */
function metadataEndpoint(env: NodeJS.ProcessEnv): string | undefined {
  if ((env.AWS_EC2_METADATA_DISABLED || "false").toLowerCase() !== "false") return undefined;
  if (env.AWS_EC2_METADATA_SERVICE_ENDPOINT) return env.AWS_EC2_METADATA_SERVICE_ENDPOINT;
  const isIpv6 = env.AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE?.toLowerCase() === "ipv6";
  return isIpv6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
}

/** IMDSv2, never through a proxy. Both methods throw MetadataUnavailable. */
export class InstanceMetadata {
  readonly #endpoint: string | undefined;

  constructor(env: NodeJS.ProcessEnv) {
    this.#endpoint = metadataEndpoint(env);
  }

  region(): Promise<string> {
    return this.#read("placement/region", /^[a-z]+(-[a-z0-9]+)+$/);
  }

  async vpcId(): Promise<string> {
    const mac = await this.#read("mac", /^[0-9a-f:]{17}$/i);
    return this.#read(`network/interfaces/macs/${mac}/vpc-id`, /^vpc-[0-9a-f]+$/);
  }

  async #read(path: string, shape: RegExp): Promise<string> {
    if (!this.#endpoint) throw new MetadataUnavailable("AWS_EC2_METADATA_DISABLED rules out instance metadata");
    try {
      const token = await this.#ask("PUT", "api/token", { "x-aws-ec2-metadata-token-ttl-seconds": "60" });
      const value = await this.#ask("GET", `meta-data/${path}`, { "x-aws-ec2-metadata-token": token });
      if (!shape.test(value)) throw new Error(`its ${path} is malformed`);
      return value;
    } catch (error) {
      const timedOut = error instanceof Error && error.name === "AbortError";
      const why = timedOut ? "no answer; a pod needs a hop limit of 2, and Fargate has none" : messageOf(error);
      throw new MetadataUnavailable(`instance metadata could not be read (${why})`);
    }
  }

  #ask(method: string, path: string, headers: Record<string, string>): Promise<string> {
    return new Promise((resolve, reject) => {
      const options = { method, headers, agent: false, signal: AbortSignal.timeout(timeoutMs) };
      request(new URL(`/latest/${path}`, this.#endpoint), options, (response) => {
        text(response).then((body) => {
          if (response.statusCode === 200) resolve(body.trim());
          else reject(new Error(`HTTP ${response.statusCode} for ${path}`));
        }, reject);
      })
        .on("error", reject)
        .end();
    });
  }
}
