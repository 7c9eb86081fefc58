---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: legacy
rules:
- apiGroups:
  - legacy.statusguard.dev
  resources:
  - buckets
  verbs:
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - legacy.statusguard.dev
  resources:
  - buckets/status
  verbs:
  - get
  - patch
  - update
