import type { Registry } from "prom-client";
import type { AdmissionRoutes } from "../../admission/server.ts";
import { sharedCounter } from "../../common/metrics.ts";

/** Upstream's series. It refuses an invalid object where Ballast warns, so a warning counts as a failed validation. */
export function countingFailures(routes: AdmissionRoutes, registry: Registry): AdmissionRoutes {
  const counted = Object.entries(routes).map(([path, route]): [string, AdmissionRoutes[string]] => {
    const kind = path.startsWith("/mutate") ? "mutation" : "validation";
    const help = `Admission requests whose ${kind} failed.`;
    const failures = sharedCounter(registry, `awslbc_webhook_${kind}_failure_total`, help, [
      "webhook_name",
      "error_category",
    ]);
    const count = (category: string): void => failures.inc({ webhook_name: path, error_category: category });
    return [
      path,
      async (request) => {
        try {
          const decision = await route(request);
          if (kind === "validation" && decision.warnings?.length) count("warned");
          return decision;
        } catch (error) {
          count("error");
          throw error;
        }
      },
    ];
  });
  return Object.fromEntries(counted);
}
