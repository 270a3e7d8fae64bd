import type { IngressBackend } from "../../../api/wire.ts";
import { isDefined } from "../../../common/collections.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { ActionConfig, ServiceBackend } from "../annotations/action-decoders.ts";
import type { IngressAnnotations } from "../annotations/ingress.ts";
import type { IngressObject } from "../objects.ts";

export const actionPortName = "use-annotation";

export function backendsOf({ spec }: IngressObject): IngressBackend[] {
  const routed = spec.rules.flatMap((rule) => rule.http?.paths.map(({ backend }) => backend) ?? []);
  return [spec.defaultBackend, ...routed].filter(isDefined);
}

export function serviceBackendOf({ service }: IngressBackend): ServiceBackend {
  if (service) return { service: service.name, port: service.port?.name || (service.port?.number ?? 0) };
  throw new ProblemError("InvalidRule", "A backend names a resource, and only Services are served.", "Name a Service.");
}

/** Undefined for an action that no annotation defines. */
export function actionConfigOf(backend: IngressBackend, annotations: IngressAnnotations): ActionConfig | undefined {
  const named = serviceBackendOf(backend);
  if (named.port === actionPortName) return annotations.get("actions.<name>", named.service);
  return { type: "forward", destinations: [named] };
}
