# Build the Dockerfile, and push the image to your registry.
image:
  repository: warmset-server
  tag: ""  # The chart's appVersion.
imagePullSecrets: []

# A Secret with WARMSET_DATABASE_URL, _BROKER_URL, _STORE_URL, _SECRET_KEY and _ENCRYPTION_KEYS, and any other setting.
existingSecret: ""
publicUrl: ""
env: {}
# One that exists, for a cloud role.
serviceAccountName: default

ingress:
  enabled: false
  className: ""
  annotations: {}
  tlsSecret: ""

web:
  replicas: 2
  resources: {requests: {cpu: 500m, memory: 1Gi}}
scheduler:
  resources: {requests: {cpu: 100m, memory: 256Mi}}
# For imports and pushes. `processes` and `resources` are also the default for each cache's workers.
worker:
  replicas: 1
  processes: 3
  resources: {requests: {cpu: "1", memory: 2Gi}}

# Each gets workers of its own. Add it first: warmset cache add NAME --root /cache ...
caches: []
#  - name: dgx-a
#    replicas: 2
#    volume: {persistentVolumeClaim: {claimName: filer}}  # User 10001 must own it.
#    groups: [2001]  # The teams' POSIX groups.
#    nodeSelector: {}
