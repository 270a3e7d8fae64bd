{{/*
One entry of `webhooks`. Takes root, name, path, group, resource, operations and failurePolicy, and optionally
conditions (CEL, by name), namespaceSelector, objectSelector and reinvocationPolicy.
*/}}
{{- define "ballast.webhook" }}
{{- $values := .root.Values }}
- name: {{ .name }}
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: {{ .failurePolicy }}
  {{- with .reinvocationPolicy }}
  reinvocationPolicy: {{ . }}
  {{- end }}
  timeoutSeconds: {{ $values.webhookConfig.timeoutSeconds }}
  clientConfig:
    service:
      namespace: {{ .root.Release.Namespace | quote }}
      name: {{ include "ballast.fullname" .root }}-webhook
      path: {{ .path }}
      port: 443
    {{- if and ($values.webhookTLS).cert (not $values.enableCertManager) }}
    caBundle: {{ required "webhookTLS.cert needs webhookTLS.caCert beside it." $values.webhookTLS.caCert | b64enc }}
    {{- end }}
  rules:
    - apiGroups: [{{ quote .group }}]
      apiVersions: [v1]
      resources: [{{ .resource }}]
      operations: {{ toJson .operations }}
      scope: Namespaced
  {{- $inNamespaces := (.namespaceSelector).matchExpressions | default list }}
  {{- with $values.watchNamespace }}
  {{- $inNamespaces = append $inNamespaces (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" (list .)) }}
  {{- end }}
  {{- with include "ballast.present" (dict "matchExpressions" $inNamespaces "matchLabels" (.namespaceSelector).matchLabels) }}
  namespaceSelector: {{- nindent 4 . }}
  {{- end }}
  {{- with include "ballast.present" (.objectSelector | default dict) }}
  objectSelector: {{- nindent 4 . }}
  {{- end }}
  {{- with .conditions }}
  matchConditions:
    {{- range $name, $expression := . }}
    - name: {{ $name }}
      expression: {{ quote $expression }}
    {{- end }}
  {{- end }}
{{- end }}

{{/* The namespaces whose pods are sent to Ballast. A selector has no "or", so there are several, and no two overlap. */}}
{{- define "ballast.pod-namespaces" }}
{{- $gates := "elbv2.k8s.aws/pod-readiness-gate-inject" }}
{{- $system := list "kube-system" .Release.Namespace | uniq | toJson }}
labelled:
  - { key: {{ $gates }}, operator: In, values: [enabled] }
default:
  unlabelled:
    - { key: {{ $gates }}, operator: NotIn, values: [enabled, disabled] }
    - { key: kubernetes.io/metadata.name, operator: NotIn, values: {{ $system }} }
  no-gates:
    - { key: {{ $gates }}, operator: In, values: [disabled] }
    - { key: ballast/pre-stop, operator: NotIn, values: [disabled] }
    - { key: kubernetes.io/metadata.name, operator: NotIn, values: {{ $system }} }
  system:
    - { key: {{ $gates }}, operator: NotIn, values: [enabled] }
    - { key: ballast/pre-stop, operator: In, values: [enabled] }
    - { key: kubernetes.io/metadata.name, operator: In, values: {{ $system }} }
{{- end }}
