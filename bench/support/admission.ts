import { once } from "node:events";
import { Agent, request } from "node:https";
import { text } from "node:stream/consumers";
import { loopback } from "../../sandbox/host/ports.ts";

export interface AdmissionTrial {
  readonly port: number;
  /** The CA of the webhook's certificate, in PEM. */
  readonly ca: string | Buffer;
  readonly path: string;
  readonly namespace: string;
  /** Sent in turn. */
  readonly objects: readonly unknown[];
  /** Every answer must hold this, or the webhook did not do the work that is being timed. */
  readonly expected: string;
  /** Runs before each request, outside its time. */
  readonly before?: (count: number) => Promise<unknown>;
}

const warmUp = 100;

/** The milliseconds of 1,000 round trips over one TLS connection, as the API server makes them. */
export async function timeAdmissions(trial: AdmissionTrial): Promise<number[]> {
  const { port, ca, path, namespace, objects, expected } = trial;
  // The certificate names the webhook's Service, not the loopback address.
  const agent = new Agent({ keepAlive: true, ca, checkServerIdentity: () => undefined });
  const times: number[] = [];
  try {
    for (let count = 0; count < 1000 + warmUp; count++) {
      await trial.before?.(count);
      const review = { uid: "1", operation: "CREATE", namespace, object: objects[count % objects.length] };
      const startedAt = performance.now();
      const call = request({ agent, host: loopback, port, path, method: "POST" });
      call.end(JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request: review }));
      const [response] = await once(call, "response");
      const answer = await text(response);
      times.push(performance.now() - startedAt);
      if (!answer.includes(expected)) throw new Error(`${path} answered without ${expected}: ${answer}`);
    }
  } finally {
    agent.destroy();
  }
  return times.slice(warmUp);
}
