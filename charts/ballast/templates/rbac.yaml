{{- if .Values.rbac.create }}
{{- range $workload := include "ballast.workloads" . | fromJsonArray }}
{{- range $controller := .controllers }}
{{- $name := printf "%s-%s" (include "ballast.fullname" $) $controller }}
{{- $grant := dict "root" $ "account" $workload.serviceAccount.name }}

{{- $rules := print (include "ballast.rules.cluster.both" $workload) (include (printf "ballast.rules.cluster.%s" $controller) $workload) }}
{{- with $.Values.rbac.additionalRules }}{{ $rules = print $rules "\n" (toYaml .) }}{{ end }}
{{- include "ballast.grant" (merge (dict "name" $name "namespace" "" "rules" $rules) $grant) }}

{{- $rules = print (include "ballast.rules.own.both" $workload) (include (printf "ballast.rules.own.%s" $controller) $workload) }}
{{- include "ballast.grant" (merge (dict "name" $name "namespace" $.Release.Namespace "rules" $rules) $grant) }}

{{- $flag := eq $controller "autoscaler" | ternary "namespace" "leader-election-namespace" }}
{{- $home := include "ballast.flag" (list $workload.arguments $flag $.Release.Namespace) }}
{{- $rules = include (printf "ballast.rules.lease.%s" $controller) $workload }}
{{- include "ballast.grant" (merge (dict "name" (printf "%s-leader" $name) "namespace" $home "rules" $rules) $grant) }}

{{- if eq $controller "load-balancers" }}
{{- range $.Values.rbac.multiClusterNamespaces | default list | uniq }}
{{- include "ballast.grant" (merge (dict "name" (printf "%s-multi-cluster" $name) "namespace" . "rules" (include "ballast.rules.multi-cluster" $workload)) $grant) }}
{{- end }}
{{- $byNamespace := dict }}
{{- range $.Values.rbac.secrets }}
{{- $_ := set $byNamespace .namespace (concat (get $byNamespace .namespace | default list) .names) }}
{{- end }}
{{- range $namespace, $names := $byNamespace }}
{{- $rules = list (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" $names "verbs" (list "get" "list" "watch")) | toYaml }}
{{- include "ballast.grant" (merge (dict "name" (printf "%s-secrets" $name) "namespace" $namespace "rules" $rules) $grant) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
