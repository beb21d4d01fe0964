{{- /* As hooks they belong to no release, like those of an install, and Helm never deletes them. */ -}}
{{- if and .Release.IsUpgrade .Values.crds.addOnUpgrade }}
{{- range $path, $text := .Files.Glob "crds/*.yaml" }}
{{- $crd := toString $text | fromYaml }}
{{- if not ($.Capabilities.APIVersions.Has (print "nodefit.io/v1alpha1/" $crd.spec.names.kind)) }}
{{- $hook := dict "helm.sh/hook" "pre-upgrade" "helm.sh/hook-delete-policy" "hook-failed" }}
{{- $_ := set $crd.metadata "annotations" (merge $hook ($crd.metadata.annotations | default dict)) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
