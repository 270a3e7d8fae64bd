{{- /* Users' objects depend on these, so they outlast the release. */}}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- range include "ballast.workloads" . | fromJsonArray }}

{{- if and (has "load-balancers" .controllers) $.Values.createIngressClassResource }}
{{- $class := required "createIngressClassResource needs ingressClass." $.Values.ingressClass }}
{{- $params := $.Values.ingressClassParams }}
{{- $paramsName := $params.name | default $class }}
{{- if $params.create }}
---
apiVersion: elbv2.k8s.aws/v1beta1
kind: IngressClassParams
metadata:
  {{- include "ballast.metadata" (dict "root" $ "name" $paramsName "namespace" "" "annotations" $kept) }}
{{- include "ballast.present" (pick $params "spec") | nindent 0 }}
{{- end }}
{{- $annotations := deepCopy $kept }}
{{- if $.Values.ingressClassConfig.default }}
{{- $_ := set $annotations "ingressclass.kubernetes.io/is-default-class" "true" }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  {{- include "ballast.metadata" (dict "root" $ "name" $class "namespace" "" "annotations" $annotations) }}
spec:
  controller: ingress.k8s.aws/alb
  {{- if or $params.name (and $params.create $params.spec) }}
  parameters: { apiGroup: elbv2.k8s.aws, kind: IngressClassParams, name: {{ quote $paramsName }}, scope: Cluster }
  {{- end }}
{{- end }}

{{- if and (has "autoscaler" .controllers) $.Values.prices }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ballast.metadata" (dict "root" $ "name" (printf "%s-prices" (include "ballast.fullname" $))) }}
data:
  prices.yaml: {{ kindIs "string" $.Values.prices | ternary $.Values.prices (toYaml $.Values.prices) | toJson }}
{{- end }}

{{- if and (has "autoscaler" .controllers) $.Values.expanderPriorities }}
{{- $home := include "ballast.flag" (list .arguments "namespace" "") }}
{{- $annotations := merge (dict) $kept ($.Values.priorityConfigMapAnnotations | default dict) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ballast.metadata" (dict "root" $ "name" "cluster-autoscaler-priority-expander" "namespace" $home "annotations" $annotations) }}
data:
  priorities: |-
    {{- if kindIs "string" $.Values.expanderPriorities }}
    {{- $.Values.expanderPriorities | nindent 4 }}
    {{- else }}
    {{- range $priority, $patterns := $.Values.expanderPriorities }}
    {{ $priority }}: {{ toJson $patterns }}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}

{{- range .Values.extraObjects }}
---
{{ tpl (kindIs "string" . | ternary . (toYaml .)) $ }}
{{- end }}
