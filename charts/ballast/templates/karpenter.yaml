{{- /* Karpenter waits for no load balancer, but it does wait for every pod that does not tolerate its taint. */}}
{{- with $delay := and .Values.loadBalancers.enabled (.Values.karpenter).terminationDelaySeconds }}
{{- range $.Values.karpenter.tolerations }}
{{- if and (has (.key | default "") (list "" "karpenter.sh/disrupted")) (has (.effect | default "") (list "" "NoSchedule")) }}
{{- fail "karpenter.tolerations tolerates karpenter.sh/disrupted, so Karpenter would not wait. Name the key of each of your own taints." }}
{{- end }}
{{- end }}
{{- $name := printf "%s-termination-delay" (include "ballast.fullname" $) }}
{{- $labels := dict "app.kubernetes.io/name" "termination-delay" "app.kubernetes.io/instance" $.Release.Name }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "ballast.metadata" (dict "root" $ "name" $name) }}
spec:
  selector: { matchLabels: {{ toJson $labels }} }
  # A pod that is stopping still makes Karpenter wait, and one at a time would take hours.
  updateStrategy: { type: RollingUpdate, rollingUpdate: { maxUnavailable: 100% } }
  template:
    metadata:
      labels: {{ toJson $labels }}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: {{ add $delay 2 }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - { key: karpenter.sh/nodepool, operator: Exists }
                  - { key: kubernetes.io/os, operator: In, values: [linux] }
      {{- include "ballast.present" (dict "tolerations" $.Values.karpenter.tolerations "imagePullSecrets" (include "ballast.pullSecrets" $.Values | fromJsonArray)) | nindent 6 }}
      containers:
        - name: delay
          image: {{ include "ballast.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [sleep, infinity]
          lifecycle: { preStop: { sleep: { seconds: {{ int $delay }} } } }
          resources:
            requests: { cpu: 1m, memory: 8Mi }
            limits: { memory: 32Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
{{- end }}
