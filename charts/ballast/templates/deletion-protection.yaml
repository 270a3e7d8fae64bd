{{- with .Values.deletionProtection }}
{{- $name := printf "%s-deletion-protection" (include "ballast.fullname" $) }}
{{- $metadata := include "ballast.metadata" (dict "root" $ "name" $name "namespace" "") }}
{{- $groups := dict
  "CustomResourceDefinition" (list "apiextensions.k8s.io" "customresourcedefinitions")
  "IngressClass" (list "networking.k8s.io" "ingressclasses")
  "IngressClassParams" (list "elbv2.k8s.aws" "ingressclassparams")
  "ServiceAccount" (list "" "serviceaccounts") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- $metadata }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      {{- range . }}
      {{- $parts := splitList "/" . }}
      {{- $group := get $groups (first $parts) }}
      - apiGroups: [{{ first $group | quote }}]
        apiVersions: ["*"]
        resources: [{{ last $group }}]
        resourceNames: [{{ last $parts | quote }}]
        operations: [DELETE]
      {{- end }}
  validations:
    # A namesake in another namespace is free to go, and so is everything in a namespace that is being deleted.
    - expression: >-
        has(oldObject.metadata.namespace) &&
        (oldObject.metadata.namespace != '{{ $.Release.Namespace }}' || has(namespaceObject.metadata.deletionTimestamp))
      message: Ballast uses it. To delete it, first take it out of deletionProtection in the values of the Helm release {{ $.Release.Namespace }}/{{ $.Release.Name }}.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- $metadata }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
