# The values of the AWS Load Balancer Controller's chart and of the Cluster Autoscaler's keep their names and
# meanings. docs/reference/chart-values.md lists them all.

image:
  # Required. No image is published: build the Dockerfile, and push it to a registry of yours.
  repository: ""
  # Otherwise the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# The load balancer controller needs it. It goes into the tags of all that Ballast creates.
clusterName: ""
# When empty, it is found from the pod's environment or the nodes.
region: ""
# When empty, it is found from instance metadata or the nodes.
vpcId: ""

loadBalancers:
  # Runs the load balancer controller.
  enabled: true

autoscaler:
  # It runs only once it has groups: see autoDiscovery and autoscalingGroups.
  enabled: true
  # Gives it a Deployment of its own, and so an IAM role of its own. That Deployment takes the top-level values, but
  # for any of these that you repeat here: replicaCount, resources, nodeSelector, tolerations, affinity,
  # topologySpreadConstraints, priorityClassName, podAnnotations, podLabels, env, extraArgs.
  separate: false
  # The account of a separate autoscaler.
  serviceAccount:
    create: true
    name: ""
    annotations: {}

# Any flag in docs/reference/flags.md, as `name: value`. To repeat a flag, add a suffix: nodes_1, nodes_2.
# RBAC follows the flags for CapacityBuffers, ProvisioningRequests and CapacityQuotas: see docs/autoscaling/capacity.md.
extraArgs: {}
# Whole arguments. They come last, and so win.
customArgs: []

# --- Load balancers. Most flags also have a value, such as defaultTags: see files/flags.yaml.

# The name of the IngressClass.
ingressClass: alb
createIngressClassResource: true
ingressClassConfig:
  # Makes it the default, for Ingresses that name no class.
  default: false
# The parameters of that class: see docs/reference/class-parameters.md.
ingressClassParams:
  create: true
  name: ""
  spec: {}
controllerConfig:
  # As `Name: true`: see docs/reference/feature-gates.md.
  featureGates: {}
karpenter:
  # Makes Karpenter wait this long before it terminates a node, which instance targets need. 0 turns it off: see docs/integrations/karpenter.md.
  terminationDelaySeconds: 180
  # For the taints of your NodePools.
  tolerations: []

# --- Webhooks

# Pods that are ip targets get a readiness gate and a preStop sleep in every namespace but kube-system and Ballast's own.
# Expressions here replace that choice of namespaces. docs/reference/webhooks.md has the labels that opt out.
webhookNamespaceSelectors: []
podMutatorWebhookConfig:
  # For namespaces that are labelled for gates, or chosen above. In the others it is always Ignore.
  failurePolicy: Ignore
# Gives Ballast's class to LoadBalancer Services that have none.
enableServiceMutatorWebhook: true
serviceMutatorWebhookConfig:
  # Only for a LoadBalancer Service with no class, unless its type annotation is external, nlb-ip or classic.
  failurePolicy: Fail
  # UPDATE is for a Service whose type changes to LoadBalancer.
  operations: [CREATE, UPDATE]
webhookConfig:
  # Turns off the warnings that kubectl prints for bad annotations.
  disableIngressValidation: false
  timeoutSeconds: 5
# Ballast makes and renews its own certificate, unless cert-manager does or you supply one.
enableCertManager: false
# Optional: issuerRef, duration and renewBefore.
certManager: {}
# Your own certificate, as cert, key and caCert in PEM.
webhookTLS: {}

# --- Autoscaler

autoDiscovery:
  # Turns on the discovery of Auto Scaling groups by their tags.
  clusterName: ""
  # A group must have them all.
  tags:
    - k8s.io/cluster-autoscaler/enabled
    - k8s.io/cluster-autoscaler/{{ .Values.autoDiscovery.clusterName }}
# Groups by name, each with name, minSize and maxSize.
autoscalingGroups: []
# For extraArgs.expander=priority: lists of patterns, by priority.
expanderPriorities: {}
# Your own prices, discounts and commitments: a map, or a file's text from --set-file. An edit needs no restart.
prices: null
# The name, URL or ARN of an SQS queue of Spot warnings, maintenance and termination hooks, for Ballast alone.
# Without one, EC2 is polled for the first two.
interruptionQueue: ""
# Limits on voluntary node removals, each as in "nodes=0,reasons=cheaper+age,during=Mon-Fri 08:00-19:00 Europe/Berlin".
disruptionBudgets: []

# --- Permissions

serviceAccount:
  create: true
  # When empty, the Deployment's name.
  name: ""
  # For IRSA, eks.amazonaws.com/role-arn. Pod Identity needs nothing here.
  annotations: {}
rbac:
  create: true
  # The Secrets that OIDC annotations may name, as in [{namespace: shop, names: [login]}].
  secrets: []
  # The namespaces that have multi-cluster bindings. Each keeps a ConfigMap beside it, so Ballast may write those there.
  multiClusterNamespaces: []
  # The same right in every namespace.
  multiClusterTargetGroups: false
  additionalRules: []
clusterSecretsPermissions:
  # Lets Ballast read every Secret, in place of rbac.secrets.
  allowAllSecrets: false
# Objects whose deletion the API server is to refuse, as in IngressClass/alb. `ballast migrate` names those that came with
# upstream. The other kinds are IngressClassParams, CustomResourceDefinition and ServiceAccount.
deletionProtection: []

# --- Pods

replicaCount: 2
revisionHistoryLimit: 10
priorityClassName: system-cluster-critical
terminationGracePeriodSeconds: 35
# When empty, a pod requests 100m and 256Mi, and is limited to 1Gi. The heap gets three quarters of a memory limit.
resources: {}
# null makes none.
podDisruptionBudget:
  maxUnavailable: 1
# With neither affinity nor topologySpreadConstraints, replicas spread over zones and nodes where they can.
configureDefaultAffinity: true
affinity: {}
topologySpreadConstraints: []
nodeSelector: {}
tolerations: []
podSecurityContext:
  fsGroup: 65534
  seccompProfile:
    type: RuntimeDefault
securityContext:
  runAsNonRoot: true
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
# As `NAME: value`, such as HTTPS_PROXY, NO_PROXY and AWS_CA_BUNDLE.
env: {}
extraVolumes: []
extraVolumeMounts: []

# --- Monitoring

serviceMonitor:
  # A metrics Service and a ServiceMonitor, with the job `ballast`.
  enabled: false
  interval: 1m
prometheusRule:
  # The alerts in files/alerts.yaml, and any `rules` of yours.
  enabled: false
  rules: []
grafanaDashboard:
  # A ConfigMap for Grafana's sidecar.
  enabled: false
  labels:
    grafana_dashboard: "1"
