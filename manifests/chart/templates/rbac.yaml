{{- $name := include "nodefit.name" . -}}
{{- $clusterName := include "nodefit.clusterName" . -}}
# A Pod has one account, so nodefit and its kube-scheduler share this one.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nodefit.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodefit.clusterMetadata" . | nindent 2 }}
rules:
# The index: each node's platform, declared features, pool and heartbeat.
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
# The index: the hardware and kernel features that NFD publishes.
- {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [list, watch]}
# To look pending Pods' images up early, and to find the Pods on a node that has changed.
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
# To wake a rejected Pod, or to ungate a steered one. An admission policy confines it to that.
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
# What the examiner has found, and the look-ups that it has recorded.
- {apiGroups: [nodefit.io], resources: [imageprofiles], verbs: [get, list, watch]}
# To tell whether a crashing Pod would be replaced, and where its volumes let it go.
- {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [get]}
- {apiGroups: [""], resources: [replicationcontrollers, persistentvolumeclaims, persistentvolumes], verbs: [get]}
{{- if dig "repair" "evict" true .Values.config }}
# To move a Pod that crashes on a node which does not fit it.
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
{{- end }}
---
{{ include "nodefit.binding" (dict "root" . "name" $clusterName "kind" "ClusterRole") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-waiting
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nodefit.labels" . | nindent 4 }}
rules:
# To make no Pod wait for an examiner that is not there.
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [nodefit-examiner], verbs: [list, watch]}
---
{{ include "nodefit.binding" (dict "root" . "name" (print $name "-waiting") "namespace" .Release.Namespace "kind" "Role") }}
{{- if .Values.scheduler.enabled }}
---
# What kube-scheduler needs changes with its version, and the cluster keeps this role in step.
{{ include "nodefit.binding" (dict "root" . "name" (print $clusterName ".scheduler") "kind" "ClusterRole" "role" "system:kube-scheduler") }}
---
# For kube-scheduler to bind the volumes that wait for their first Pod.
{{ include "nodefit.binding" (dict "root" . "name" (print $clusterName ".volumes") "kind" "ClusterRole" "role" "system:volume-scheduler") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "nodefit.metadata" . | nindent 2 }}
rules:
# kube-scheduler's leader election. RBAC cannot limit `create` to a name.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, update]}
---
{{ include "nodefit.binding" (dict "root" . "name" $name "namespace" .Release.Namespace "kind" "Role") }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $clusterName }}.rollout
  namespace: {{ include "nodefit.stateNamespace" . | quote }}
  labels:
    {{- include "nodefit.labels" . | nindent 4 }}
rules:
# To record isolated pools, lessons and evictions. nodefit creates these, so no upgrade resets them.
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ include "nodefit.stateName" . | quote }}, nodefit-lessons, nodefit-evictions], verbs: [get, list, watch, update]}
---
{{ include "nodefit.binding" (dict "root" . "name" (print $clusterName ".rollout") "namespace" (include "nodefit.stateNamespace" .) "kind" "Role") }}
---
# Whoever may edit a namespace may write its ImageRequirements, but not their status. Nobody is
# given the right to write ClusterImageRequirements, even if `edit` is bound for the whole cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterName }}.edit
  labels:
    {{- include "nodefit.labels" . | nindent 4 }}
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
  name: {{ $clusterName }}.view
  labels:
    {{- include "nodefit.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [nodefit.io]
  resources: [imagerequirements, clusterimagerequirements]
  verbs: [get, list, watch]
{{- if .Values.pullSecrets.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterName }}.pull-secrets
  labels:
    {{- include "nodefit.labels" . | nindent 4 }}
rules:
# To look a private image up with the Secrets that its Pod names. Nothing is listed or watched.
- {apiGroups: [""], resources: [secrets], verbs: [get]}
{{- range .Values.pullSecrets.namespaces | default (list "") }}
---
{{ include "nodefit.binding" (dict "root" $ "name" (print $clusterName ".pull-secrets") "namespace" . "kind" "ClusterRole") }}
{{- end }}
{{- end }}
