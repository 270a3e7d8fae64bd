apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: listenerruleconfigurations.gateway.k8s.aws
  annotations:
    # Deleting a CRD deletes every object of its kind.
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: gateway.k8s.aws
  scope: Namespaced
  names:
    kind: ListenerRuleConfiguration
    listKind: ListenerRuleConfigurationList
    plural: listenerruleconfigurations
    singular: listenerruleconfiguration
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns: &columns
        - { name: Accepted, type: boolean, jsonPath: .status.accepted }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema: &schema
        openAPIV3Schema:
          description: Actions, conditions and tags for each rule of a route in this namespace that names it in an ExtensionRef filter.
          type: object
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              properties:
                actions:
                  description: At most one that authenticates, and one that forwards, redirects or answers.
                  type: array
                  minItems: 1
                  maxItems: 2
                  x-kubernetes-validations:
                    - rule: size(self) < 2 || self.exists_one(action, action.type in ['forward', 'redirect', 'fixed-response'])
                      message: of two actions, one must authenticate, and the other forward, redirect or answer
                  items:
                    type: object
                    required: [type]
                    x-kubernetes-validations:
                      - rule: (self.type == 'forward') == has(self.forwardConfig)
                        message: the type forward and forwardConfig go together
                      - rule: (self.type == 'redirect') == has(self.redirectConfig)
                        message: the type redirect and redirectConfig go together
                      - rule: (self.type == 'fixed-response') == has(self.fixedResponseConfig)
                        message: the type fixed-response and fixedResponseConfig go together
                      - rule: (self.type == 'authenticate-oidc') == has(self.authenticateOIDCConfig)
                        message: the type authenticate-oidc and authenticateOIDCConfig go together
                      - rule: (self.type == 'authenticate-cognito') == has(self.authenticateCognitoConfig)
                        message: the type authenticate-cognito and authenticateCognitoConfig go together
                      - rule: (self.type == 'jwt-validation') == has(self.jwtValidationConfig)
                        message: the type jwt-validation and jwtValidationConfig go together
                    properties:
                      type:
                        type: string
                        enum:
                          [forward, fixed-response, redirect, authenticate-cognito, authenticate-oidc, jwt-validation]
                      forwardConfig:
                        type: object
                        properties:
                          targetGroupStickinessConfig:
                            description: Keeps a client on one of the rule's weighted backends.
                            type: object
                            default: {}
                            properties:
                              enabled: { type: boolean, default: false }
                              durationSeconds:
                                { type: integer, format: int32, default: 3600, minimum: 1, maximum: 604800 }
                      redirectConfig:
                        description: Adds a query to the rule's RequestRedirect filter.
                        type: object
                        properties:
                          query: { type: string, default: "#{query}" }
                      fixedResponseConfig:
                        description: Answers in place of the rule's backends or redirect.
                        type: object
                        required: [statusCode]
                        properties:
                          statusCode:
                            type: integer
                            format: int32
                            x-kubernetes-validations:
                              - rule: self / 100 in [2, 4, 5]
                                message: write a 2XX, 4XX or 5XX code
                          contentType:
                            type: string
                            default: text/plain
                            enum: [text/plain, text/css, text/html, application/javascript, application/json]
                          messageBody: { type: string }
                      authenticateOIDCConfig:
                        type: object
                        required: [authorizationEndpoint, issuer, secret, tokenEndpoint, userInfoEndpoint]
                        properties:
                          issuer: { type: string }
                          authorizationEndpoint: { type: string }
                          tokenEndpoint: { type: string }
                          userInfoEndpoint: { type: string }
                          secret:
                            description: A Secret in this namespace that holds clientID and clientSecret.
                            type: object
                            required: [name]
                            properties:
                              name: { type: string }
                          useExistingClientSecret: { type: boolean, description: Has no effect. }
                          scope: &scope { type: string, default: openid }
                          sessionCookieName: &cookie { type: string, default: AWSELBAuthSessionCookie }
                          sessionTimeout:
                            &timeout { type: integer, format: int64, default: 604800, minimum: 1, maximum: 604800 }
                          onUnauthenticatedRequest:
                            &anonymous { type: string, default: authenticate, enum: [deny, allow, authenticate] }
                          authenticationRequestExtraParams:
                            &extra { type: object, maxProperties: 10, additionalProperties: { type: string } }
                      authenticateCognitoConfig:
                        type: object
                        required: [userPoolArn, userPoolClientId, userPoolDomain]
                        properties:
                          userPoolArn: { type: string }
                          userPoolClientId: { type: string }
                          userPoolDomain: { type: string }
                          scope: *scope
                          sessionCookieName: *cookie
                          sessionTimeout: *timeout
                          onUnauthenticatedRequest: *anonymous
                          authenticationRequestExtraParams: *extra
                      jwtValidationConfig:
                        type: object
                        required: [issuer, jwksEndpoint]
                        properties:
                          issuer: { type: string, maxLength: 256 }
                          jwksEndpoint: { type: string, maxLength: 256 }
                          additionalClaims:
                            type: array
                            items:
                              type: object
                              required: [format, name, values]
                              properties:
                                format: { type: string, enum: [single-string, string-array, space-separated-values] }
                                name: { type: string, minLength: 1 }
                                values:
                                  { type: array, minItems: 1, maxItems: 10, items: { type: string, maxLength: 256 } }
                conditions:
                  description: Conditions that a request must meet beside the rule's matches.
                  type: array
                  minItems: 1
                  items:
                    type: object
                    required: [field, sourceIPConfig]
                    properties:
                      field: { type: string, enum: [source-ip] }
                      sourceIPConfig:
                        type: object
                        required: [values]
                        properties:
                          values: { type: array, minItems: 1, items: { type: string } }
                      matchIndexes:
                        description: The rule's matches that it applies to, counted from 0. All of them when absent.
                        type: array
                        items: { type: integer }
                tags:
                  description: For the listener rules.
                  type: object
                  additionalProperties: { type: string }
            status:
              type: object
              properties:
                accepted: { type: boolean, description: Whether rules can use it. }
                message: { type: string }
                observedGeneration: { type: integer, format: int64 }
    - name: v1beta1
      served: true
      storage: false
      deprecated: true
      deprecationWarning: Write gateway.k8s.aws/v1, which has the same fields.
      subresources: { status: {} }
      additionalPrinterColumns: *columns
      schema: *schema
