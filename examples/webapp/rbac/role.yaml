---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: webapp
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - create
  - get
  - list
  - update
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - create
  - get
  - list
  - update
  - watch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - create
  - get
  - list
  - update
  - watch
- apiGroups:
  - webapp.statusguard.dev
  resources:
  - webapps
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - webapp.statusguard.dev
  resources:
  - webapps/finalizers
  verbs:
  - update
- apiGroups:
  - webapp.statusguard.dev
  resources:
  - webapps/status
  verbs:
  - get
  - patch
