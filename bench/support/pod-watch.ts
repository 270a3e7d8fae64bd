import { pods } from "../../src/api/resources.ts";
import type { Pod } from "../../src/api/wire.ts";
import type { KubeClient, ListOptions, WatchEvent } from "../../src/kube/client.ts";

const timeoutSeconds = 1800;

/** The changes to pods from now on, as the API server's cache learns of them. */
export async function watchPods(
  kube: KubeClient,
  scope: ListOptions & { readonly signal?: AbortSignal },
): Promise<AsyncGenerator<WatchEvent<Pod>>> {
  const { value: page } = await kube.pages(pods, { pageSize: 1 }).next();
  const limits = { timeoutSeconds, timeoutMs: timeoutSeconds * 1000 };
  return kube.watch(pods, { ...scope, ...limits, resourceVersion: page.resourceVersion, onOpen() {} });
}
