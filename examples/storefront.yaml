# A shop behind one internet-facing ALB. Nothing here is particular to Ballast or to the sandbox.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    # New pods here count as Ready only once the load balancer finds them healthy.
    elbv2.k8s.aws/pod-readiness-gate-inject: enabled
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
spec:
  selector: { app: web }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: storefront
  namespace: shop
  annotations:
    alb.ingress.kubernetes.io/scheme: internet-facing
    alb.ingress.kubernetes.io/target-type: ip
spec:
  ingressClassName: alb
  rules:
    - host: shop.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: web
                port: { name: http }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxSurge: 100%, maxUnavailable: 0 }
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      terminationGracePeriodSeconds: 100
      containers:
        - name: web
          image: nginx:1.27
          ports:
            - { name: http, containerPort: 80 }
          resources:
            requests: { cpu: 100m, memory: 64Mi }
          lifecycle:
            # Keeps serving while the ALB stops sending requests.
            preStop:
              sleep: { seconds: 70 }
