{{- range include "ballast.workloads" . | fromJsonArray }}
{{- if .ports.webhook }}
{{- $values := .values }}
{{- $annotations := dict }}
{{- if $values.enableCertManager }}
{{- $annotations = dict "cert-manager.io/inject-ca-from" (printf "%s/%s-webhook" $.Release.Namespace .name) }}
{{- end }}
{{- $metadata := include "ballast.metadata" (dict "root" $ "name" .name "namespace" "" "annotations" $annotations) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "ballast.metadata" (dict "root" $ "name" (printf "%s-webhook" .name) "annotations" $values.serviceAnnotations) }}
spec:
  selector: {{ toJson .selector }}
  ports:
    - { name: webhook, port: 443, targetPort: webhook, protocol: TCP }
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- $metadata }}
webhooks:
{{- /* Ballast's own pods must be able to start while none of them runs, whatever the failure policy. */}}
{{- $notOwn := dict "key" "app.kubernetes.io/name" "operator" "NotIn" "values" (list (include "ballast.name" $)) }}
{{- $forPods := dict
  "root" $ "path" "/mutate-v1-pod" "group" "" "resource" "pods" "operations" (list "CREATE") "reinvocationPolicy" "IfNeeded"
  "objectSelector" (dict "matchLabels" ($values.objectSelector).matchLabels "matchExpressions" (prepend (($values.objectSelector).matchExpressions | default list) $notOwn)) }}
{{- $selectors := include "ballast.pod-namespaces" $ | fromYaml }}
{{- include "ballast.webhook" (merge (dict
  "name" "mpod.elbv2.k8s.aws" "failurePolicy" $values.podMutatorWebhookConfig.failurePolicy
  "namespaceSelector" (dict "matchExpressions" ($values.webhookNamespaceSelectors | default $selectors.labelled))) $forPods) }}
{{- if not $values.webhookNamespaceSelectors }}
{{- range $name, $expressions := $selectors.default }}
{{- include "ballast.webhook" (merge (dict
  "name" (printf "%s.default.mpod.elbv2.k8s.aws" $name) "failurePolicy" "Ignore"
  "namespaceSelector" (dict "matchExpressions" $expressions)) $forPods) }}
{{- end }}
{{- end }}

{{- $servesServices := not (regexMatch "--feature-gates=[^ ]*EnableServiceController=false" (join " " .arguments)) }}
{{- if and $values.enableServiceMutatorWebhook $servesServices }}
{{- $config := $values.serviceMutatorWebhookConfig }}
{{- $shared := dict
  "root" $ "path" "/mutate-v1-service" "group" "" "resource" "services" "operations" $config.operations
  "namespaceSelector" (dict "matchExpressions" $config.namespaceSelectors) "objectSelector" $config.objectSelector }}
{{- $classless := dict
  "load-balancer-without-class" "has(object.spec.type) && object.spec.type == 'LoadBalancer' && !has(object.spec.loadBalancerClass)"
  "not-the-cloud-providers-already" "oldObject == null || oldObject.spec.type != 'LoadBalancer' || has(oldObject.spec.loadBalancerClass)" }}
{{- /* The cloud provider passes over the first two types, and the third asks for it. */}}
{{- $typed := "has(object.metadata.annotations) && 'service.beta.kubernetes.io/aws-load-balancer-type' in object.metadata.annotations && object.metadata.annotations['service.beta.kubernetes.io/aws-load-balancer-type'] in ['external', 'nlb-ip', 'classic']" }}
# The one webhook that fails closed: without its answer, the cloud provider would make such a Service a public load balancer.
{{- include "ballast.webhook" (merge (dict
  "name" "mservice.elbv2.k8s.aws" "failurePolicy" $config.failurePolicy
  "conditions" (merge (dict "no-type-annotation" (printf "!(%s)" $typed)) $classless)) $shared) }}
{{- include "ballast.webhook" (merge (dict
  "name" "typed.mservice.elbv2.k8s.aws" "failurePolicy" "Ignore"
  "conditions" (merge (dict "type-annotation" $typed) $classless)) $shared) }}
{{- end }}

{{- $config := $values.webhookConfig }}
{{- if not $config.disableIngressValidation }}
{{- $byOthers := dict "not-ballast-itself" (printf "request.userInfo.username != 'system:serviceaccount:%s:%s'" $.Release.Namespace .serviceAccount.name) }}
{{- $shared := dict "root" $ "operations" (list "CREATE" "UPDATE") "failurePolicy" "Ignore" }}
---
# These only warn.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- $metadata }}
webhooks:
{{- include "ballast.webhook" (merge (dict
  "name" "vingress.elbv2.k8s.aws" "path" "/validate-networking-v1-ingress" "group" "networking.k8s.io" "resource" "ingresses"
  "namespaceSelector" $config.ingressValidationNamespaceSelector "objectSelector" $config.ingressValidationObjectSelector
  "conditions" $byOthers) $shared) }}
{{- include "ballast.webhook" (merge (dict
  "name" "vservice.elbv2.k8s.aws" "path" "/validate-v1-service" "group" "" "resource" "services"
  "conditions" (merge (dict "wants-a-load-balancer" "object.spec.type == 'LoadBalancer' || (has(object.metadata.annotations) && object.metadata.annotations.exists(key, key.contains('aws-load-balancer')))") $byOthers)) $shared) }}
{{- end }}
{{- end }}
{{- end }}
