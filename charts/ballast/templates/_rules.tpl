{{/* What each controller may do: `cluster` everywhere, and `own` in the release's namespace. Each takes a workload. */}}

{{- define "ballast.rules.cluster.both" }}
- { apiGroups: [""], resources: [events], verbs: [create, patch] }
- { apiGroups: [""], resources: [namespaces, nodes], verbs: [list, watch] }
- { apiGroups: [""], resources: [pods], verbs: [get, list, watch] }
# To find a Lease of the same name in another namespace.
- { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list] }
{{- end }}

{{- define "ballast.rules.own.both" }}
# State and the journal. Their names are digests, so they cannot be listed here.
- { apiGroups: [""], resources: [configmaps], verbs: [get, list, create, update, delete] }
{{- end }}

{{- define "ballast.rules.cluster.load-balancers" }}
- { apiGroups: [""], resources: [services], verbs: [get, list, watch, patch] }
- { apiGroups: [""], resources: [services/status, pods/status], verbs: [patch] }
- { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch] }
# A pod that is no target yet gets a preStop sleep only if its Deployment can surge.
- { apiGroups: [apps], resources: [replicasets], verbs: [get] }
# To tell a workload that is scaled to zero from a selector that matches nothing.
- { apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [list] }
- { apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list, watch, patch] }
- { apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [patch] }
- { apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [list, watch] }
- { apiGroups: [elbv2.k8s.aws], resources: [ingressclassparams], verbs: [list, watch] }
- { apiGroups: [elbv2.k8s.aws], resources: [targetgroupbindings], verbs: [get, list, watch, create, patch, delete] }
- { apiGroups: [elbv2.k8s.aws], resources: [targetgroupbindings/status], verbs: [patch] }
- apiGroups: [gateway.networking.k8s.io]
  resources: [gatewayclasses, gateways]
  verbs: [get, list, watch, patch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [httproutes, grpcroutes, tcproutes, udproutes, tlsroutes, listenersets, referencegrants]
  verbs: [get, list, watch]
# Only to warn that they have no effect.
- { apiGroups: [gateway.networking.k8s.io], resources: [backendtlspolicies], verbs: [list, watch] }
- apiGroups: [gateway.networking.k8s.io]
  resources:
    - gatewayclasses/status
    - gateways/status
    - listenersets/status
    - httproutes/status
    - grpcroutes/status
    - tcproutes/status
    - udproutes/status
    - tlsroutes/status
  verbs: [patch]
- apiGroups: [gateway.k8s.aws]
  resources: [loadbalancerconfigurations, targetgroupconfigurations, listenerruleconfigurations]
  verbs: [get, list, watch, patch]
- { apiGroups: [gateway.k8s.aws], resources: [listenerruleconfigurations/status], verbs: [patch] }
# An object that goes only because its CRD does takes nothing in AWS with it.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
    - targetgroupbindings.elbv2.k8s.aws
    {{- range list "gatewayclasses" "gateways" "httproutes" "grpcroutes" "tcproutes" "udproutes" "tlsroutes" "listenersets" "referencegrants" }}
    - {{ . }}.gateway.networking.k8s.io
    {{- end }}
    {{- range list "loadbalancer" "targetgroup" "listenerrule" }}
    - {{ . }}configurations.gateway.k8s.aws
    {{- end }}
  verbs: [get]
# Ballast does not take over while the AWS Load Balancer Controller serves any of these.
- { apiGroups: [aga.k8s.aws], resources: [globalaccelerators], verbs: [list] }
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [{{ quote .name }}]
  verbs: [list, watch{{ if include "ballast.flag" (list .arguments "webhook-cert-secret" "") }}, get, patch{{ end }}]
{{- if .values.rbac.multiClusterTargetGroups }}
{{- include "ballast.rules.multi-cluster" . }}
{{- end }}
{{- if .values.clusterSecretsPermissions.allowAllSecrets }}
- { apiGroups: [""], resources: [secrets], verbs: [get, list, watch] }
{{- end }}
{{- end }}

{{- define "ballast.rules.multi-cluster" }}
- { apiGroups: [""], resources: [configmaps], verbs: [get, create, update, delete] }
{{- end }}

{{- define "ballast.rules.own.load-balancers" }}
{{- with include "ballast.flag" (list .arguments "webhook-cert-secret" "") }}
- { apiGroups: [""], resources: [secrets], resourceNames: [{{ quote . }}], verbs: [get, list, watch, update] }
{{- end }}
{{- end }}

{{- define "ballast.rules.cluster.autoscaler" }}
- { apiGroups: [elbv2.k8s.aws], resources: [targetgroupbindings], verbs: [list, watch] }
- { apiGroups: [""], resources: [services], verbs: [list, watch] }
- { apiGroups: [""], resources: [nodes], verbs: [get, patch] }
- { apiGroups: [""], resources: [pods/eviction], verbs: [create] }
- apiGroups: [""]
  resources: [persistentvolumes, persistentvolumeclaims, replicationcontrollers]
  verbs: [list, watch]
- { apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list, watch] }
{{- if ne (include "ballast.flag" (list .arguments "surge-lone-replicas" "true")) "false" }}
# To release a Deployment's only pod from its ReplicaSet, so that its replacement starts first.
- { apiGroups: [""], resources: [pods], verbs: [patch] }
{{- end }}
- { apiGroups: [batch], resources: [jobs], verbs: [list, watch] }
- { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch] }
- apiGroups: [storage.k8s.io]
  resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates]
  verbs: [list, watch]
{{- include "ballast.rules.capacity" .arguments }}
{{- end }}

{{/* For CapacityBuffers, ProvisioningRequests and CapacityQuotas, as far as flags turn them on. Takes the arguments. */}}
{{- define "ballast.rules.capacity" }}
{{- $controls := include "ballast.isOn" (list . "capacity-buffer-controller-enabled" "") }}
{{- $buffers := or $controls (include "ballast.isOn" (list . "capacity-buffer-pod-injection-enabled" "")) }}
{{- $requests := include "ballast.isOn" (list . "enable-provisioning-requests" "") }}
{{- $quotas := include "ballast.isOn" (list . "capacity-quotas-enabled" "") }}
{{- range $resource, $isOn := dict "capacitybuffers" $buffers "provisioningrequests" $requests "capacityquotas" $quotas }}
{{- if $isOn }}
- { apiGroups: [autoscaling.x-k8s.io], resources: [{{ $resource }}], verbs: [list, watch] }
- { apiGroups: [autoscaling.x-k8s.io], resources: [{{ $resource }}/status], verbs: [patch] }
{{- end }}
{{- end }}
{{- if or $buffers $requests }}
- { apiGroups: [""], resources: [podtemplates], verbs: [list, watch] }
{{- end }}
{{- if $requests }}
- { apiGroups: [autoscaling.x-k8s.io], resources: [provisioningrequests], verbs: [delete] }
{{- end }}
{{- if $controls }}
- { apiGroups: [""], resources: [podtemplates], verbs: [create, update] }
- { apiGroups: [""], resources: [resourcequotas], verbs: [list, watch] }
- { apiGroups: ["*"], resources: ["*/scale"], verbs: [get] }
- { apiGroups: [""], resources: [replicationcontrollers], verbs: [get] }
- { apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get] }
- { apiGroups: [batch], resources: [jobs], verbs: [get] }
{{- if include "ballast.isOn" (list . "capacity-buffer-pod-dry-run-enabled" "true") }}
# Only for dry runs, which RBAC cannot tell from real ones.
- { apiGroups: [""], resources: [pods], verbs: [create] }
{{- end }}
{{- end }}
{{- end }}

{{- define "ballast.rules.own.autoscaler" }}
{{- end }}

{{/* `lease` is for the namespace of the controller's Lease, which a flag can move. */}}

{{- define "ballast.rules.lease.load-balancers" }}
- { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "ballast.flag" (list .arguments "leader-election-id" "aws-load-balancer-controller-leader") | quote }}]
  verbs: [get, update]
{{- end }}

{{- define "ballast.rules.lease.autoscaler" }}
- { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "ballast.flag" (list .arguments "leader-elect-resource-name" "cluster-autoscaler") | quote }}]
  verbs: [get, update]
- { apiGroups: [""], resources: [configmaps], verbs: [create] }
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [{{ include "ballast.flag" (list .arguments "status-config-map-name" "cluster-autoscaler-status") | quote }}]
  verbs: [patch]
- { apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-priority-expander], verbs: [list, watch] }
{{- end }}

{{/* A role and its binding. Takes root, name, account, rules, and a namespace that is empty for a ClusterRole. */}}
{{- define "ballast.grant" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := include "ballast.metadata" (set (pick . "root" "name" "namespace") "annotations" (tpl (toYaml .root.Values.rbac.annotations) .root | fromYaml)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- $metadata }}
rules: {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- $metadata }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote .name }} }
subjects:
  - { kind: ServiceAccount, namespace: {{ quote .root.Release.Namespace }}, name: {{ quote .account }} }
{{- end }}
