{{- /* Values of upstream's charts that Ballast cannot honour. None is ignored in silence. */}}
{{- $refusals := list
  (list "autoscaling.enabled" (.Values.autoscaling).enabled "Only one replica works at a time, so set replicaCount.")
  (list "vpa.enabled" (.Values.vpa).enabled "The heap limit follows resources.limits.memory, so set that.")
  (list "awsAccessKeyID" .Values.awsAccessKeyID "Put keys in a Secret of your own, and name it in envFromSecret.")
  (list "awsSecretAccessKey" .Values.awsSecretAccessKey "Put keys in a Secret of your own, and name it in envFromSecret.")
  (list "secretKeyRefNameOverride" .Values.secretKeyRefNameOverride "Name the Secret's keys in extraEnvSecrets.")
  (list "rbac.pspEnabled" .Values.rbac.pspEnabled "Kubernetes no longer has PodSecurityPolicies. Remove that value.")
  (list "rbac.clusterScoped=false" (eq (toString .Values.rbac.clusterScoped) "false") "Nodes are cluster-wide. Remove that value.")
  (list "service.type" (ne ((.Values.service).type | default "ClusterIP") "ClusterIP") "The metrics Service is a ClusterIP. Remove that value.")
}}
{{- range $refusals }}
{{- if index . 1 }}{{ fail (printf "Ballast's chart does not support %s. %s" (first .) (last .)) }}{{ end }}
{{- end }}
