apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imageprofiles.nodefit.io
spec:
  group: nodefit.io
  scope: Cluster
  # It is not in the category nodefit, since those who write requirements may not list it.
  names:
    kind: ImageProfile
    listKind: ImageProfileList
    plural: imageprofiles
    singular: imageprofile
    shortNames: [imgprof]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Image, type: string, jsonPath: .spec.image}
    - {name: Platform, type: string, jsonPath: .spec.platform}
    - {name: Needs, type: string, jsonPath: .spec.needs}
    - {name: Phase, type: string, jsonPath: .spec.phase}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Message, type: string, priority: 1, jsonPath: .spec.message}
    schema:
      openAPIV3Schema:
        description: >-
          What nodefit's examiner has found in the layers of one manifest, after whose digest the
          object is named. Only the examiner writes it.
        type: object
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            type: object
            required: [version, phase]
            # Helm does not upgrade a CRD, so a later release's fields must not be dropped.
            x-kubernetes-preserve-unknown-fields: true
            properties:
              version: {description: Of this format., type: integer}
              image: {description: The first name under which it was found., type: string}
              platform: {type: string}
              needs: {description: All that any of its commands asks of a node., type: string}
              phase:
                description: NotExamined, Examined, Slow, Unavailable or Unreadable.
                type: string
              message: {description: Why it has not been read., type: string}
              revision: {description: Of the analysis that gave the phase., type: integer}
              lastUsed: {type: string, format: date-time}
              commands:
                description: The findings for each way in which it is run, under a hash of that.
                type: array
                items: {type: object, x-kubernetes-preserve-unknown-fields: true}
              fullFor:
                description: The namespaces that have used up their share of commands.
                type: array
                items: {type: string}
              lookUps:
                description: What the registry last said of its names, for use during an outage.
                type: array
                items: {type: object, x-kubernetes-preserve-unknown-fields: true}
