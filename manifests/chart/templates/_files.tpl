{{/*
Fails if the config names a file that nodefit would not find beside it. A running nodefit refuses
such a config and keeps its old one, so the mistake would show only when the next Pod exits.
*/}}
{{- define "nodefit.checkFiles" -}}
{{- $config := .Values.config -}}
{{- $named := dict -}}
{{- range $i, $rule := $config.images -}}
{{- $_ := set $named (printf "images[%d].specFile" $i) $rule.specFile -}}
{{- end -}}
{{- range $i, $registry := $config.registries -}}
{{- $_ := set $named (printf "registries[%d].caFile" $i) $registry.caFile -}}
{{- end -}}
{{- $_ := set $named "lookups.credentialProviders.configFile" (($config.lookups).credentialProviders).configFile -}}
{{- $_ = set $named "gardener.cloudProfileFile" ($config.gardener).cloudProfileFile -}}
{{- $_ = set $named "gardener.shootFile" ($config.gardener).shootFile -}}

{{- range $key, $file := $named -}}
{{- if $file -}}
{{- $file = toString $file -}}
{{- $path := isAbs $file | ternary $file (print "/etc/nodefit/" $file) | clean -}}
{{- /* What the image or another volume holds cannot be known here. */ -}}
{{- $elsewhere := not (hasPrefix "/etc/nodefit/" $path) -}}
{{- range $.Values.nodefit.volumeMounts -}}
{{- $elsewhere = or $elsewhere (hasPrefix (print (clean .mountPath) "/") (print $path "/")) -}}
{{- end -}}
{{- if not (or $elsewhere (hasKey ($.Values.files | default dict) (trimPrefix "/etc/nodefit/" $path))) -}}
{{- fail (printf "config.%s names %s, which is not in `files`; add it, as with --set-file 'files.%s=PATH'" $key $file (base $path | replace "." "\\.")) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end }}
