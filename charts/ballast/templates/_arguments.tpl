{{/* A value as a flag takes it. Helm reads every number as a float, and would print a large one as 1e+06. */}}
{{- define "ballast.text" -}}
{{- if kindIs "map" . -}}
  {{- $pairs := list -}}
  {{- range $key, $value := . }}{{ $pairs = append $pairs (printf "%s=%s" $key (include "ballast.text" $value)) }}{{ end -}}
  {{- join "," $pairs -}}
{{- else if kindIs "slice" . }}{{ join "," . -}}
{{- else if kindIs "float64" . }}{{ toJson . -}}
{{- else if not (kindIs "invalid" .) }}{{ . -}}
{{- end -}}
{{- end -}}

{{/* The arguments that the user spelt out, as a YAML list. Takes the values. */}}
{{- define "ballast.givenArguments" -}}
{{- range $key, $value := .extraArgs }}
{{- $flag := regexReplaceAll "_.*" $key "" }}
- {{ ternary (printf "--%s" $flag) (printf "--%s=%s" $flag (include "ballast.text" $value)) (kindIs "invalid" $value) | quote }}
{{- end }}
{{- range .customArgs }}
- {{ quote . }}
{{- end }}
{{- end -}}

{{/* What the autoscaler's groups are named by, as a YAML list. */}}
{{- define "ballast.groupArguments" -}}
{{- range .Values.autoscalingGroups }}
- {{ printf "--nodes=%v:%v:%s" .minSize .maxSize .name | quote }}
{{- end }}
{{- if .Values.autoDiscovery.clusterName }}
- {{ printf "--node-group-auto-discovery=asg:tag=%s" (tpl (join "," .Values.autoDiscovery.tags) .) | quote }}
{{- end }}
{{- end -}}

{{/* What follows `ballast run`, as a YAML list. Takes root, controllers and values. */}}
{{- define "ballast.arguments" -}}
{{- $table := .root.Files.Get "files/flags.yaml" | fromYaml -}}
{{- $flags := dict -}}
{{- range $controller := prepend .controllers "both" -}}
  {{- range $name, $flag := get $table $controller -}}
    {{- with include "ballast.text" (get $.values $name) -}}
      {{- $_ := set $flags $flag (contains "{{" . | ternary (tpl . $.root) .) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if has "load-balancers" .controllers -}}
  {{- $fullname := include "ballast.fullname" .root -}}
  {{- $_ := set $flags "feature-gates" (include "ballast.text" .values.controllerConfig.featureGates) -}}
  {{- $_ = set $flags "allowed-certificate-authority-arns" (include "ballast.text" (.values.certDiscovery).allowedCertificateAuthorityARNs) -}}
  {{- $_ = set $flags "webhook-configuration" $fullname -}}
  {{- if include "ballast.mountsCertificate" .root -}}
    {{- $_ = set $flags "webhook-cert-dir" "/etc/ballast/webhook" -}}
  {{- else -}}
    {{- $_ = set $flags "webhook-cert-secret" (printf "%s-webhook" $fullname) -}}
  {{- end -}}
{{- end }}
- --controllers={{ join "," .controllers }}
{{- range $flag, $value := $flags }}{{ if $value }}
- {{ printf "--%s=%s" $flag $value | quote }}
{{- end }}{{ end }}
{{- if has "autoscaler" .controllers }}
- --namespace={{ .root.Release.Namespace }}
{{- include "ballast.groupArguments" .root }}
{{- range .values.disruptionBudgets }}
- {{ printf "--disruption-budget=%v" . | quote }}
{{- end }}
{{- if .root.Values.prices }}
- --prices=/etc/ballast/prices/prices.yaml
{{- end }}
{{- end }}
{{- include "ballast.givenArguments" .values }}
{{- end -}}

{{/* The last value of a flag, so that ports and RBAC follow it however it was set. Takes arguments, flag, default. */}}
{{- define "ballast.flag" -}}
{{- $value := index . 2 -}}
{{- $flag := printf "--%s" (index . 1) -}}
{{- $previous := "" -}}
{{- range index . 0 -}}
  {{- if eq . $flag }}{{ $value = "true" -}}
  {{- else if hasPrefix (print $flag "=") . }}{{ $value = trimPrefix (print $flag "=") . -}}
  {{- else if and (eq $previous $flag) (not (hasPrefix "-" .)) }}{{ $value = . -}}
  {{- end -}}
  {{- $previous = . -}}
{{- end -}}
{{- $value -}}
{{- end -}}

{{/* Empty unless a switch is on. Takes the same. */}}
{{- define "ballast.isOn" -}}
{{- if has (include "ballast.flag" . | lower) (list "true" "t" "1") }}true{{ end -}}
{{- end -}}

{{/* The port of an address flag, or 0. Takes the same. */}}
{{- define "ballast.port" -}}
{{- include "ballast.flag" . | splitList ":" | last -}}
{{- end -}}

{{- define "ballast.mountsCertificate" -}}
{{- if or .Values.enableCertManager (.Values.webhookTLS).cert }}true{{ end -}}
{{- end -}}
