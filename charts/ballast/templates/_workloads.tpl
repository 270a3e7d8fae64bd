{{/* A ServiceAccount's values, with those that the Cluster Autoscaler's chart keeps under `rbac`, as JSON. Takes both. */}}
{{- define "ballast.account" -}}
{{- $account := deepCopy (first .) -}}
{{- $theirs := last . | default dict -}}
{{- $role := "eks.amazonaws.com/role-arn" -}}
{{- $roles := list (get ($account.annotations | default dict) $role) (get ($theirs.annotations | default dict) $role) -}}
{{- range list (list $account.name $theirs.name) $roles -}}
  {{- if gt (compact . | uniq | len) 1 -}}
    {{- fail (printf "serviceAccount says %s and rbac.serviceAccount says %s, for one Deployment. Remove one, or set autoscaler.separate=true to give each controller its own." (first .) (last .)) -}}
  {{- end -}}
{{- end -}}
{{- /* A copy of that chart's defaults must undo nothing. */ -}}
{{- range $key, $value := $theirs -}}
  {{- if ternary (not $value) (not (empty $value)) (kindIs "bool" $value) }}{{ $_ := set $account $key $value }}{{ end -}}
{{- end -}}
{{- toJson $account -}}
{{- end -}}

{{/*
The Deployments to make, as a JSON list. Each has name, controllers, values, serviceAccount, selector, arguments, ports and
actsWithoutLease.
*/}}
{{- define "ballast.workloads" -}}
{{- $fullname := include "ballast.fullname" . -}}
{{- $autoscaler := .Values.autoscaler -}}
{{- $ownValues := deepCopy .Values -}}
{{- if $autoscaler.separate -}}
  {{- range $key, $value := omit $autoscaler "enabled" "separate" }}{{ $_ := set $ownValues $key $value }}{{ end -}}
{{- end -}}
{{- $named := print (include "ballast.groupArguments" .) (include "ballast.givenArguments" $ownValues) -}}
{{- $scales := and $autoscaler.enabled (regexMatch "\"--(nodes|node-group-auto-discovery)[=\"]" $named) -}}
{{- $controllers := list -}}
{{- if .Values.loadBalancers.enabled }}{{ $controllers = append $controllers "load-balancers" }}{{ end -}}
{{- if and $scales (not $autoscaler.separate) }}{{ $controllers = append $controllers "autoscaler" }}{{ end -}}

{{- $isApart := and $scales $autoscaler.separate -}}
{{- $workloads := list -}}
{{- if $controllers -}}
  {{- $account := include "ballast.account" (list .Values.serviceAccount (and (not $isApart) .Values.rbac.serviceAccount)) | fromJson -}}
  {{- $workloads = append $workloads (dict "name" $fullname "component" "controller" "controllers" $controllers "values" .Values "serviceAccount" $account) -}}
{{- end -}}
{{- if $isApart -}}
  {{- $account := include "ballast.account" (list $autoscaler.serviceAccount .Values.rbac.serviceAccount) | fromJson -}}
  {{- $workloads = append $workloads (dict "name" (printf "%s-autoscaler" $fullname) "component" "autoscaler" "controllers" (list "autoscaler") "values" $ownValues "serviceAccount" $account) -}}
{{- end -}}
{{- if and (not $scales) (or (not $controllers) (and $autoscaler.enabled $autoscaler.separate)) -}}
  {{- fail "The autoscaler has no groups, or both controllers are off. Set autoDiscovery.clusterName or autoscalingGroups." -}}
{{- end -}}

{{- range $workloads -}}
  {{- if not (or .serviceAccount.create .serviceAccount.name) -}}
    {{- fail (printf "The Deployment %s is to use an existing ServiceAccount. Set its serviceAccount.name." .name) -}}
  {{- end -}}
  {{- $_ := set .serviceAccount "name" (.serviceAccount.name | default .name) -}}
  {{- $_ = set . "selector" (dict "app.kubernetes.io/name" (include "ballast.name" $) "app.kubernetes.io/instance" $.Release.Name "app.kubernetes.io/component" .component) -}}
  {{- $arguments := include "ballast.arguments" (dict "root" $ "controllers" .controllers "values" .values) | fromYamlArray -}}
  {{- $_ = set . "arguments" $arguments -}}
  {{- $isDryRun := include "ballast.isOn" (list $arguments "dry-run" "false") -}}
  {{- $workload := . -}}
  {{- range .controllers -}}
    {{- $election := eq . "autoscaler" | ternary "leader-elect" "enable-leader-election" -}}
    {{- if not (or $isDryRun (include "ballast.isOn" (list $arguments $election "true"))) -}}
      {{- if gt (int $workload.values.replicaCount) 1 -}}
        {{- fail (printf "With --%s=false, every replica of %s would act at once. Remove that flag, or set replicaCount=1." $election $workload.name) -}}
      {{- end -}}
      {{- $_ = set $workload "actsWithoutLease" true -}}
    {{- end -}}
  {{- end -}}
  {{- $ports := dict -}}
  {{- if has "load-balancers" .controllers -}}
    {{- if not (include "ballast.flag" (list $arguments "cluster-name" "")) -}}
      {{- fail "Load balancers need clusterName. Set it, or set loadBalancers.enabled=false." -}}
    {{- end -}}
    {{- $_ = set $ports "metrics" (include "ballast.port" (list $arguments "metrics-bind-addr" ":8080")) -}}
    {{- $_ = set $ports "health" (include "ballast.port" (list $arguments "health-probe-bind-addr" ":61779")) -}}
    {{- /* A dry run serves no webhook, so none may be registered. */ -}}
    {{- if not $isDryRun -}}
      {{- $_ = set $ports "webhook" (include "ballast.port" (list $arguments "webhook-bind-port" "9443")) -}}
    {{- end -}}
  {{- end -}}
  {{- if has "autoscaler" .controllers -}}
    {{- $_ = set $ports (hasKey $ports "metrics" | ternary "autoscaler" "metrics") (include "ballast.port" (list $arguments "address" ":8085")) -}}
  {{- end -}}
  {{- range $name, $port := $ports }}{{ if eq $port "0" }}{{ $_ = unset $ports $name }}{{ end }}{{ end -}}
  {{- $_ = set . "ports" $ports -}}
{{- end -}}
{{- toJson $workloads -}}
{{- end -}}
