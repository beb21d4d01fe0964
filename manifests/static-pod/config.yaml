# Goes into /etc/kubernetes/nodefit on each control-plane node. nodefit reloads it when it changes.
apiVersion: nodefit.io/v1alpha1
kind: Config
mode: Enforce
# Add the namespaces of your network and storage plugins.
exemptNamespaces: [kube-system, node-feature-discovery]
schedulerNames: [default-scheduler]
lookups:
  # Keep this in step with the bindings of the role nodefit-static-pull-secrets; see rbac.yaml.
  pullSecrets: {enabled: true, namespaces: []}
rollout:
  state: {namespace: kube-system, name: nodefit-rollout}
