# A store behind a Gateway, which becomes one internet-facing ALB. It needs the CRDs of the Gateway API.
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: ballast
spec:
  controllerName: ballast/gateway
---
apiVersion: v1
kind: Namespace
metadata:
  name: store
---
apiVersion: gateway.k8s.aws/v1
kind: LoadBalancerConfiguration
metadata:
  name: public
  namespace: store
spec:
  scheme: internet-facing
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: edge
  namespace: store
spec:
  gatewayClassName: ballast
  infrastructure:
    parametersRef: { group: gateway.k8s.aws, kind: LoadBalancerConfiguration, name: public }
  listeners:
    - { name: http, port: 80, protocol: HTTP }
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: web
  namespace: store
spec:
  parentRefs: [{ name: edge }]
  hostnames: [store.example.com]
  rules:
    - backendRefs: [{ name: web, port: 80 }]
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: store
spec:
  selector: { app: web }
  ports:
    - { name: http, port: 80, targetPort: 80 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: store
spec:
  replicas: 2
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: web
          image: nginx:1.27
          ports: [{ containerPort: 80 }]
