apiVersion: v2
name: nodefit
description: A second kube-scheduler that places Pods by what their images need
type: application
version: 0.1.0
appVersion: 0.1.0
# Native sidecars and ValidatingAdmissionPolicy v1 are both on by default from 1.30.
kubeVersion: ">=1.30.0-0"
