import pLimit from "p-limit";

/** Maps with at most `atOnce` calls in flight. The first failure drops the calls that have not started. */
export function mapLimited<In, Out>(items: Iterable<In>, call: (item: In) => Promise<Out>, atOnce = 4): Promise<Out[]> {
  const limit = pLimit(atOnce);
  return limit.map(items, (item) => call(item)).finally(limit.clearQueue);
}
