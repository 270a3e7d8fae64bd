apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: targetgroupconfigurations.gateway.k8s.aws
  annotations:
    # Deleting a CRD deletes every object of its kind.
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: gateway.k8s.aws
  scope: Namespaced
  names:
    kind: TargetGroupConfiguration
    listKind: TargetGroupConfigurationList
    plural: targetgroupconfigurations
    singular: targetgroupconfiguration
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns: &columns
        - { name: Service-Name, type: string, jsonPath: .spec.targetReference.name }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema: &schema
        openAPIV3Schema:
          description: Settings for the target groups of one backend, or for those of every backend Service of a Gateway.
          type: object
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              properties:
                targetReference:
                  description: The Service or Gateway in this namespace that it is for. Absent when a LoadBalancerConfiguration names this object.
                  type: object
                  required: [name]
                  properties:
                    group: { type: string, default: "" }
                    kind: { type: string, default: Service }
                    name: { type: string }
                defaultConfiguration: &properties
                  type: object
                  properties:
                    targetGroupName:
                      description: The name given to the target group and its binding when they are created.
                      type: string
                    targetType:
                      description: Whether nodes (instance) or pods (ip) are the targets.
                      type: string
                      enum: [instance, ip]
                    protocol:
                      description: What the load balancer speaks to the targets.
                      type: string
                      enum: [HTTP, HTTPS, TCP, TLS, UDP, TCP_UDP]
                    protocolVersion:
                      description: Behind an HTTPS listener. Behind an HTTP listener it is always HTTP1.
                      type: string
                      enum: [HTTP1, HTTP2, GRPC]
                    ipAddressType:
                      description: Has no effect. The Service's ipFamilies decide.
                      type: string
                      enum: [ipv4, ipv6]
                    targetControlPort:
                      description: Changes only the name of a new target group.
                      type: integer
                      format: int32
                    healthCheckConfig:
                      description: It is taken whole from the most specific place that has one.
                      type: object
                      properties:
                        healthCheckProtocol: { type: string, enum: [HTTP, HTTPS, TCP] }
                        healthCheckPort:
                          { type: string, description: "A number, the name of a Service port, or traffic-port." }
                        healthCheckPath: { type: string }
                        healthCheckInterval: { type: integer, format: int32, description: In seconds. }
                        healthCheckTimeout: { type: integer, format: int32, description: In seconds. }
                        healthyThresholdCount: { type: integer, format: int32 }
                        unhealthyThresholdCount: { type: integer, format: int32 }
                        matcher:
                          description: The codes of a healthy answer, as in 200,302 or 200-299.
                          type: object
                          properties:
                            httpCode: { type: string }
                            grpcCode: { type: string }
                    nodeSelector:
                      description: The nodes that are instance targets. All of them when absent.
                      type: object
                      x-kubernetes-map-type: atomic
                      properties:
                        matchLabels:
                          type: object
                          additionalProperties: { type: string }
                        matchExpressions:
                          type: array
                          x-kubernetes-list-type: atomic
                          items:
                            type: object
                            required: [key, operator]
                            properties:
                              key: { type: string }
                              operator: { type: string, description: "In, NotIn, Exists or DoesNotExist." }
                              values: { type: array, x-kubernetes-list-type: atomic, items: { type: string } }
                    enableMultiCluster:
                      description: Leaves alone the targets that other clusters register.
                      type: boolean
                    targetGroupAttributes:
                      type: array
                      items:
                        type: object
                        required: [key, value]
                        properties:
                          key: { type: string }
                          value: { type: string }
                    tags:
                      type: object
                      additionalProperties: { type: string }
                routeConfigurations:
                  description: The one entry that fits a route best wins over defaultConfiguration.
                  type: array
                  items:
                    type: object
                    required: [routeIdentifier, targetGroupProps]
                    properties:
                      routeIdentifier:
                        description: A kind, a kind and a namespace, or all three.
                        type: object
                        properties:
                          kind: { type: string }
                          namespace: { type: string }
                          name: { type: string }
                      targetGroupProps: *properties
            status:
              description: Never written.
              type: object
              properties:
                observedGatewayConfigurationGeneration: { type: integer, format: int64 }
                observedGatewayClassConfigurationGeneration: { type: integer, format: int64 }
    - name: v1beta1
      served: true
      storage: false
      deprecated: true
      deprecationWarning: Write gateway.k8s.aws/v1, which has the same fields.
      subresources: { status: {} }
      additionalPrinterColumns: *columns
      schema: *schema
