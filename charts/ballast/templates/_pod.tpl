{{/* Three quarters of a memory quantity, in MiB. The rest is for code, buffers and the young generation. */}}
{{- define "ballast.heapMiB" -}}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- $quantity := include "ballast.text" . -}}
{{- $number := regexFind "^[0-9.]+([eE][+]?[0-9]+)?" $quantity -}}
{{- $heap := divf (mulf $number (get $units (trimPrefix $number $quantity) | default 0) 0.75) 1048576 | int -}}
{{- if lt $heap 90 -}}
  {{- fail (printf "resources.limits.memory is %s, and Ballast needs 128Mi or more. Write it as in 512Mi." $quantity) -}}
{{- end -}}
{{- $heap -}}
{{- end -}}

{{/* The container's `env`. Takes root, values and resources. */}}
{{- define "ballast.env" -}}
{{- $values := .values -}}
{{- $env := dict -}}
{{- range $given := list $values.env $values.extraEnv -}}
  {{- range $name, $value := $given }}{{ $_ := set $env $name (dict "value" (include "ballast.text" $value)) }}{{ end -}}
{{- end -}}
{{- range $field, $given := dict "configMapKeyRef" $values.extraEnvConfigMaps "secretKeyRef" $values.extraEnvSecrets -}}
  {{- range $name, $source := $given -}}
    {{- $_ := set $env $name (dict "valueFrom" (dict $field (dict "name" ($source.name | default (include "ballast.fullname" $.root)) "key" $source.key))) -}}
  {{- end -}}
{{- end -}}
{{- with $values.envSecretName -}}
  {{- range $name, $key := dict "AWS_ACCESS_KEY_ID" "key_id" "AWS_SECRET_ACCESS_KEY" "access_key" -}}
    {{- $_ := set $env $name (dict "valueFrom" (dict "secretKeyRef" (dict "name" $values.envSecretName "key" $key "optional" true))) -}}
  {{- end -}}
{{- end -}}
{{- with (.resources.limits).memory -}}
  {{- $options := printf "--max-old-space-size=%s %s" (include "ballast.heapMiB" .) (dig "NODE_OPTIONS" "value" "" $env) -}}
  {{- $_ := set $env "NODE_OPTIONS" (dict "value" (trim $options)) -}}
{{- end -}}
{{- $list := list -}}
{{- range $name, $source := $env }}{{ $list = append $list (merge (dict "name" $name) $source) }}{{ end -}}
{{- toYaml $list -}}
{{- end -}}

{{/* The container's probes. Takes a workload. A failing autoscaler never restarts a pod that serves load balancers. */}}
{{- define "ballast.probes" -}}
{{- $balances := has "load-balancers" .controllers -}}
{{- $port := ternary "health" "metrics" $balances -}}
{{- if hasKey .ports $port -}}
{{- $live := dict "path" (ternary "/healthz" "/health-check" $balances) "port" $port -}}
{{- $ready := dict "path" (ternary "/readyz" "/health-check" $balances) "port" $port -}}
{{- $given := ternary .values dict $balances -}}
{{- dict
  "startupProbe" (dict "httpGet" $live "periodSeconds" 2 "timeoutSeconds" 5 "failureThreshold" 90)
  "livenessProbe" (mergeOverwrite (dict "httpGet" (deepCopy $live) "timeoutSeconds" 10 "failureThreshold" 3) ($given.livenessProbe | default dict))
  "readinessProbe" (mergeOverwrite (dict "httpGet" $ready "periodSeconds" 5 "timeoutSeconds" 5) ($given.readinessProbe | default dict))
  | toYaml -}}
{{- end -}}
{{- end -}}

{{/* The lines of a map whose values are not empty. */}}
{{- define "ballast.present" -}}
{{- $kept := dict -}}
{{- range $key, $value := . }}{{ if $value }}{{ $_ := set $kept $key $value }}{{ end }}{{ end -}}
{{- if $kept }}{{ toYaml $kept }}{{ end -}}
{{- end -}}

{{- define "ballast.image" -}}
{{- $repository := required "Set image.repository. No image is published: build the Dockerfile, and push it to a registry of yours." .Values.image.repository }}
{{- if regexMatch "(aws-load-balancer-controller|cluster-autoscaler)$" $repository }}
{{- fail (printf "image.repository is %s, which Ballast replaces. Set it, and image.tag, to your build of Ballast." $repository) }}
{{- end }}
{{- $version := .Values.image.digest | default "" | empty | ternary (printf ":%v" (.Values.image.tag | default .Chart.AppVersion)) (printf "@%v" .Values.image.digest) }}
{{- print $repository $version -}}
{{- end -}}

{{/* As a JSON list. Takes the values. */}}
{{- define "ballast.pullSecrets" -}}
{{- $secrets := .imagePullSecrets | default list -}}
{{- range .image.pullSecrets }}{{ $secrets = append $secrets (dict "name" .) }}{{ end -}}
{{- toJson $secrets -}}
{{- end -}}
