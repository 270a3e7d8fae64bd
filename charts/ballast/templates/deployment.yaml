{{- range include "ballast.workloads" . | fromJsonArray }}
{{- $values := .values }}
{{- $resources := $values.resources | default (dict "requests" (dict "cpu" "100m" "memory" "256Mi") "limits" (dict "memory" "1Gi")) }}
{{- /* In the Cluster Autoscaler's chart securityContext is the pod's, and these fields exist only there. */}}
{{- $context := $values.securityContext | default dict }}
{{- $ofPod := pick $context "fsGroup" "fsGroupChangePolicy" "supplementalGroups" "sysctls" }}
{{- $ofContainer := deepCopy $context }}
{{- range $key, $_ := $ofPod }}{{ $_ = unset $ofContainer $key }}{{ end }}
{{- range $key, $value := $values.containerSecurityContext }}{{ $_ := set $ofContainer $key $value }}{{ end }}

{{- $volumes := $values.extraVolumes | default list }}
{{- $mounts := $values.extraVolumeMounts | default list }}
{{- range $name, $secret := $values.extraVolumeSecrets }}
{{- $volumes = append $volumes (dict "name" $name "secret" (merge (dict "secretName" ($secret.name | default (include "ballast.fullname" $))) (pick $secret "items"))) }}
{{- $mounts = append $mounts (dict "name" $name "mountPath" $secret.mountPath "readOnly" true) }}
{{- end }}
{{- if and .ports.webhook (include "ballast.mountsCertificate" $) }}
{{- $volumes = append $volumes (dict "name" "webhook" "secret" (dict "secretName" (printf "%s-webhook-tls" .name))) }}
{{- $mounts = append $mounts (dict "name" "webhook" "mountPath" "/etc/ballast/webhook" "readOnly" true) }}
{{- end }}
{{- if and (has "autoscaler" .controllers) $.Values.prices }}
{{- /* The whole folder, since the kubelet never updates a subPath. */}}
{{- $volumes = append $volumes (dict "name" "prices" "configMap" (dict "name" (printf "%s-prices" (include "ballast.fullname" $)))) }}
{{- $mounts = append $mounts (dict "name" "prices" "mountPath" "/etc/ballast/prices" "readOnly" true) }}
{{- end }}

{{- $envFrom := $values.envFrom | default list }}
{{- with $values.envFromConfigMap }}{{ $envFrom = append $envFrom (dict "configMapRef" (dict "name" .)) }}{{ end }}
{{- with $values.envFromSecret }}{{ $envFrom = append $envFrom (dict "secretRef" (dict "name" .)) }}{{ end }}
{{- $pullSecrets := include "ballast.pullSecrets" $values | fromJsonArray }}

{{- $selector := dict "matchLabels" .selector }}
{{- $spread := list }}
{{- range $values.topologySpreadConstraints }}{{ $spread = append $spread (set . "labelSelector" (.labelSelector | default $selector)) }}{{ end }}
{{- if and $values.configureDefaultAffinity (not $spread) (not $values.affinity) }}
{{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
{{- $spread = append $spread (dict "maxSkew" 1 "topologyKey" . "whenUnsatisfiable" "ScheduleAnyway" "labelSelector" $selector) }}
{{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ballast.metadata" (dict "root" $ "name" .name "labels" .selector "annotations" ($values.deploymentAnnotations | default ($values.deployment).annotations)) }}
spec:
  replicas: {{ $values.replicaCount }}
  revisionHistoryLimit: {{ $values.revisionHistoryLimit }}
  {{- /* On the host's network a further pod would wait for ports that only an old one can free. */}}
  {{- $strategy := dict "type" "RollingUpdate" "rollingUpdate" (ternary (dict "maxSurge" 0 "maxUnavailable" 1) (dict "maxSurge" 1 "maxUnavailable" 0) (not (not $values.hostNetwork))) }}
  {{- if .actsWithoutLease }}{{ $strategy = dict "type" "Recreate" }}{{ end }}
  strategy: {{ $values.updateStrategy | default $strategy | toJson }}
  selector: {{ toJson $selector }}
  template:
    metadata:
      labels: {{- merge (dict) .selector ($values.podLabels | default dict) ($values.additionalLabels | default dict) | toYaml | nindent 8 }}
      {{- $scrape := dict }}
      {{- if and .ports.metrics (not $values.serviceMonitor.enabled) }}
      {{- $scrape = dict "prometheus.io/scrape" "true" "prometheus.io/port" .ports.metrics }}
      {{- end }}
      annotations: {{- mergeOverwrite $scrape ($values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ .serviceAccount.name | quote }}
      terminationGracePeriodSeconds: {{ $values.terminationGracePeriodSeconds }}
      {{- include "ballast.present" (merge
        (pick $values "priorityClassName" "runtimeClassName" "hostNetwork" "dnsPolicy" "dnsConfig" "nodeSelector" "tolerations" "affinity" "initContainers")
        (dict "securityContext" (merge $ofPod ($values.podSecurityContext | default dict)) "topologySpreadConstraints" $spread "imagePullSecrets" $pullSecrets "volumes" $volumes)
      ) | nindent 6 }}
      containers:
        - name: ballast
          image: {{ include "ballast.image" $ | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          args: {{- prepend .arguments "run" | toYaml | nindent 12 }}
          {{- with .ports }}
          ports:
            {{- range $name, $port := . }}
            - { name: {{ $name }}, containerPort: {{ $port }}, protocol: TCP }
            {{- end }}
          {{- end }}
          {{- if and .ports.webhook (gt (int $values.terminationGracePeriodSeconds) 5) }}
          # The API server goes on calling a pod until it has seen it leave the Service.
          lifecycle: { preStop: { sleep: { seconds: 5 } } }
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "ballast.probes" . | nindent 10 }}
          {{- $env := include "ballast.env" (dict "root" $ "values" $values "resources" $resources) | fromYamlArray }}
          {{- include "ballast.present" (dict "env" $env "envFrom" $envFrom "resources" $resources "securityContext" $ofContainer "volumeMounts" $mounts) | nindent 10 }}

{{- $budget := $values.podDisruptionBudget }}
{{- if and $budget (gt (int $values.replicaCount) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "ballast.metadata" (dict "root" $ "name" .name "annotations" $budget.annotations) }}
spec:
  selector: {{ toJson $selector }}
  unhealthyPodEvictionPolicy: {{ $budget.unhealthyPodEvictionPolicy | default "AlwaysAllow" }}
  {{- pick $budget (hasKey $budget "minAvailable" | ternary "minAvailable" "maxUnavailable") | toYaml | nindent 2 }}
{{- end }}

{{- if .serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ballast.metadata" (dict "root" $ "name" .serviceAccount.name "annotations" (tpl (toYaml .serviceAccount.annotations) $ | fromYaml)) }}
{{- if hasKey .serviceAccount "automountServiceAccountToken" }}
automountServiceAccountToken: {{ .serviceAccount.automountServiceAccountToken }}
{{- end }}
{{- include "ballast.present" (pick .serviceAccount "imagePullSecrets") | nindent 0 }}
{{- end }}
{{- end }}
