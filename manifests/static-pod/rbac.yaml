# For the user "nodefit", whose kubeconfig the static Pod reads.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodefit-static
rules:
# The index: each node's platform, declared features, pool and heartbeat.
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
# The index: the hardware and kernel features that NFD publishes.
- {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [list, watch]}
# To look pending Pods' images up early, and to find the Pods on a node that has changed.
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
# To wake a rejected Pod. An admission policy confines this to the retry annotation.
- {apiGroups: [""], resources: [pods], verbs: [patch]}
# To warn a Pod's owner of a failed look-up, a refused preemption, or a node that no longer fits.
- {apiGroups: [""], resources: [events], verbs: [create]}
# To tell which containers claim a GPU, and so need their CUDA version checked.
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims, resourceclaimtemplates]
  verbs: [list, watch]
# The specs that are stated in the cluster, and the status that says whether each is in force.
- apiGroups: [nodefit.io]
  resources: [imagerequirements, clusterimagerequirements]
  verbs: [list, watch]
- apiGroups: [nodefit.io]
  resources: [imagerequirements/status, clusterimagerequirements/status]
  verbs: [patch]
# What an examiner has found.
- {apiGroups: [nodefit.io], resources: [imageprofiles], verbs: [get, list, watch]}
# To tell whether a crashing Pod would be replaced, and where its volumes let it go.
- {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [get]}
- {apiGroups: [""], resources: [replicationcontrollers, persistentvolumeclaims, persistentvolumes], verbs: [get]}
# To move a Pod that crashes on a node which does not fit it.
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
# To make no Pod wait for an examiner that is not there.
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [nodefit-examiner], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodefit-static
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodefit-static}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: nodefit}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodefit-static
  namespace: kube-system
rules:
# To record isolated pools, lessons and evictions. RBAC cannot limit `create` to a name, and
# kube-system is no place to grant it without one, so the ConfigMaps are made below.
- {apiGroups: [""], resources: [configmaps], resourceNames: [nodefit-rollout, nodefit-lessons, nodefit-evictions], verbs: [get, list, watch, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nodefit-static
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodefit-static}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: nodefit}
---
# These name no data, so that applying this file again keeps what nodefit has written.
apiVersion: v1
kind: ConfigMap
metadata: {name: nodefit-rollout, namespace: kube-system}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: nodefit-lessons, namespace: kube-system}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: nodefit-evictions, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodefit-static-pull-secrets
rules:
# To look a private image up with the Secrets that its Pod names. Nothing is listed or watched.
- {apiGroups: [""], resources: [secrets], verbs: [get]}
---
# This covers every namespace. To limit it, leave it out, bind the role in the namespaces that you
# choose, and list those in config.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodefit-static-pull-secrets
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodefit-static-pull-secrets}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: nodefit}
---
# Whoever may edit a namespace may write its ImageRequirements, but not their status. Nobody is
# given the right to write ClusterImageRequirements, even if `edit` is bound for the whole cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodefit-static-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [nodefit.io]
  resources: [imagerequirements]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodefit-static-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [nodefit.io]
  resources: [imagerequirements, clusterimagerequirements]
  verbs: [get, list, watch]
