apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: loadbalancerconfigurations.gateway.k8s.aws
  annotations:
    # Deleting a CRD deletes every object of its kind.
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: gateway.k8s.aws
  scope: Namespaced
  names:
    kind: LoadBalancerConfiguration
    listKind: LoadBalancerConfigurationList
    plural: loadbalancerconfigurations
    singular: loadbalancerconfiguration
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns: &columns
        - { name: Scheme, type: string, jsonPath: .spec.scheme }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema: &schema
        openAPIV3Schema:
          description: Settings for the load balancer of each Gateway that names it in a parametersRef, or whose class does.
          type: object
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              properties:
                mergingMode:
                  description: Whose value wins when a class and its Gateway both set one. Only the class's counts. The default is prefer-gateway-class.
                  type: string
                  enum: [prefer-gateway, prefer-gateway-class]
                loadBalancerName:
                  description: The name given to the load balancer when it is created.
                  type: string
                  minLength: 1
                  maxLength: 32
                scheme:
                  description: Whether the load balancer has public addresses.
                  type: string
                  enum: [internal, internet-facing]
                ipAddressType:
                  description: The address families on which the load balancer listens.
                  type: string
                  enum: [ipv4, dualstack, dualstack-without-public-ipv4]
                loadBalancerSubnets:
                  description: One entry for each subnet. Each key is on every entry or on none. Only an NLB takes addresses.
                  type: array
                  items:
                    type: object
                    properties:
                      identifier: { type: string, description: The subnet's ID or Name tag. }
                      eipAllocation: { type: string, description: The allocation ID of an Elastic IP. }
                      privateIPv4Allocation: { type: string, description: An internal load balancer's address. }
                      ipv6Allocation: { type: string, description: A dual-stack load balancer's IPv6 address. }
                      sourceNatIPv6Prefix: { type: string, description: "A /80 for source NAT, or auto_assigned." }
                loadBalancerSubnetsSelector:
                  description: A subnet must have every tag key, with one of the key's values. Identifiers win over it.
                  type: object
                  additionalProperties: { type: array, items: { type: string } }
                securityGroups:
                  description: Your own security groups, by ID or Name tag, in place of the managed one.
                  type: array
                  items: { type: string }
                manageBackendSecurityGroupRules:
                  description: With your own security groups, whether the targets are opened to the load balancer.
                  type: boolean
                disableSecurityGroup:
                  description: Creates an NLB without security groups. It cannot be changed afterwards.
                  type: boolean
                sourceRanges:
                  description: The address ranges that may reach the listeners. Without ranges or prefix lists, all may.
                  type: array
                  items: { type: string }
                securityGroupPrefixes:
                  description: The managed prefix lists that may reach the listeners.
                  type: array
                  items: { type: string }
                enableICMP:
                  description: Lets in the messages of path MTU discovery, from the source ranges.
                  type: boolean
                enforceSecurityGroupInboundRulesOnPrivateLinkTraffic:
                  description: Whether an NLB's security groups filter PrivateLink traffic, on or off.
                  type: string
                customerOwnedIpv4Pool:
                  description: The pool from which an ALB on an Outpost takes its addresses.
                  type: string
                ipv4IPAMPoolId:
                  description: The IPAM pool from which an ALB takes its public addresses.
                  type: string
                loadBalancerAttributes: &pairs
                  type: array
                  items:
                    type: object
                    required: [key, value]
                    properties:
                      key: { type: string }
                      value: { type: string }
                tags:
                  description: For the load balancer, its listeners and its managed security group.
                  type: object
                  additionalProperties: { type: string }
                minimumLoadBalancerCapacity:
                  description: Capacity to reserve. Zero units end a reservation.
                  type: object
                  required: [capacityUnits]
                  properties:
                    capacityUnits: { type: integer, format: int32 }
                wafV2:
                  description: The web ACL to associate with an ALB, by ARN.
                  type: object
                  required: [webACL]
                  properties:
                    webACL: { type: string }
                shieldConfiguration:
                  description: Whether Shield Advanced protects an ALB.
                  type: object
                  properties:
                    enabled: { type: boolean }
                defaultTargetGroupConfiguration:
                  description: A TargetGroupConfiguration in this namespace, without a targetReference, for every backend Service.
                  type: object
                  required: [name]
                  properties:
                    name: { type: string }
                listenerConfigurations:
                  description: Settings for the load balancer's listeners.
                  type: array
                  items:
                    type: object
                    required: [protocolPort]
                    properties:
                      protocolPort:
                        description: As in HTTPS:443. The protocol is the load balancer's, so TCP for TLS passthrough and TCP_UDP for a shared port.
                        type: string
                        pattern: ^(HTTPS?|TCP|TCP_UDP|TLS|UDP)?:[0-9]{0,5}$
                      defaultCertificate:
                        description: The ARN of the certificate for clients that no other matches.
                        type: string
                      certificates:
                        description: The ARNs of further certificates.
                        type: array
                        items: { type: string }
                      sslPolicy:
                        description: The TLS policy of an HTTPS or TLS listener.
                        type: string
                      alpnPolicy:
                        description: The protocols that a TLS listener offers.
                        type: string
                        default: None
                        enum: [HTTP1Only, HTTP2Only, HTTP2Optional, HTTP2Preferred, None]
                      mutualAuthentication:
                        description: What an HTTPS listener does with client certificates.
                        type: object
                        required: [mode]
                        x-kubernetes-validations:
                          - rule: (self.mode == 'verify') == has(self.trustStore)
                            message: the mode verify needs a trustStore, and no other mode takes one
                          - rule: self.mode == 'verify' || !(has(self.ignoreClientCertificateExpiry) || has(self.advertiseTrustStoreCaNames))
                            message: only the mode verify takes ignoreClientCertificateExpiry and advertiseTrustStoreCaNames
                        properties:
                          mode: { type: string, enum: ["off", passthrough, verify] }
                          trustStore: { type: string, description: Its name or ARN. }
                          ignoreClientCertificateExpiry: { type: boolean }
                          advertiseTrustStoreCaNames: { type: string, enum: ["on", "off"] }
                      listenerAttributes: *pairs
                      targetGroupStickiness:
                        description: Whether an NLB keeps a client on one of the listener's weighted target groups.
                        type: boolean
                      quicEnabled:
                        description: Ballast does not serve QUIC, and refuses true.
                        type: boolean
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
