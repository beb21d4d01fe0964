# The two CRDs have the same schema, and a test keeps them so.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imagerequirements.nodefit.io
spec:
  group: nodefit.io
  scope: Namespaced
  names:
    kind: ImageRequirement
    listKind: ImageRequirementList
    plural: imagerequirements
    singular: imagerequirement
    shortNames: [imgreq]
    categories: [nodefit]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Images, type: string, jsonPath: .spec.images}
    - {name: Valid, type: string, jsonPath: '.status.conditions[?(@.type=="Valid")].status'}
    - {name: Fitting nodes, type: integer, jsonPath: .status.fittingNodes}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Strength, type: string, priority: 1, jsonPath: .spec.strength}
    - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Valid")].message'}
    schema:
      openAPIV3Schema:
        description: What some images need of a node, for the Pods of this namespace.
        type: object
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            type: object
            required: [images]
            properties:
              images:
                description: >-
                  Full image names, in which * stands for any text, such as
                  docker.io/library/mongo:8*.
                type: array
                minItems: 1
                maxItems: 256
                items: {type: string, minLength: 1, maxLength: 512}
              platforms:
                description: >-
                  The nodes that this object speaks of, as OS/ARCH, such as linux/amd64. Other nodes
                  pass. By default it speaks of all.
                type: array
                items: {type: string}
              infer:
                description: False drops the needs that nodefit infers for these images.
                type: boolean
                default: true
              strength:
                description: >-
                  Required, the default, rejects every node that fails. Presumed rejects them only
                  while the Pod could use a node that passes, and lapses for a Pod that has waited
                  for infer.presumeFor.
                type: string
                enum: [Required, Presumed]
              compatibilities:
                description: >-
                  A node fits when it matches any one of these sets. Optional if infer is false.
                type: array
                items:
                  type: object
                  required: [rules]
                  properties:
                    description: {type: string}
                    tag:
                      description: A name by which a Pod's nodefit.io/tags can pick this set.
                      type: string
                    weight:
                      description: Nodes that match a set of higher weight are preferred.
                      type: integer
                      format: int64
                    rules:
                      description: All of these must match.
                      type: array
                      minItems: 1
                      items:
                        type: object
                        properties:
                          name: {type: string}
                          matchFeatures: &terms
                            description: All of these must hold.
                            type: array
                            items:
                              type: object
                              required: [feature]
                              properties:
                                feature:
                                  description: Such as cpu.cpuid or kernel.loadedmodule.
                                  type: string
                                  minLength: 1
                                matchExpressions:
                                  description: >-
                                    Tests by element name. Among devices, one single device must
                                    pass them all.
                                  type: object
                                  additionalProperties: &expression
                                    type: object
                                    # Or a forgotten expression would be dropped, and test nothing.
                                    nullable: true
                                    required: [op]
                                    properties:
                                      op:
                                        type: string
                                        enum: [Exists, DoesNotExist, In, NotIn, InRegexp, Gt, Ge,
                                               Lt, Le, GtLt, GeLe, IsTrue, IsFalse]
                                      value:
                                        description: Put each value in quotes.
                                        type: array
                                        items: {type: string}
                                      type:
                                        description: Compare as versions, not as whole numbers.
                                        type: string
                                        enum: ["", version]
                                matchName: *expression
                          matchAny:
                            description: One of these must hold too.
                            type: array
                            items:
                              type: object
                              properties:
                                matchFeatures: *terms
                          vars:
                            description: Added to the feature rule.matched when the rule matches.
                            type: object
                            additionalProperties: {type: string}
                          varsTemplate:
                            description: A Go template that prints further vars as KEY=VALUE lines.
                            type: string
                          labels: &ignored
                            description: Accepted, as in NFD's rules, and ignored.
                            x-kubernetes-preserve-unknown-fields: true
                          labelsTemplate: *ignored
                          annotations: *ignored
                          taints: *ignored
                          extendedResources: *ignored
          status:
            type: object
            properties:
              observedGeneration: {type: integer, format: int64}
              fittingNodes:
                description: How many nodes the form that is in force does not rule out.
                type: integer
                format: int64
              conditions:
                description: Valid, which if false gives the error and its place.
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {type: string}
                    status: {type: string, enum: ["True", "False", Unknown]}
                    reason: {type: string}
                    message: {type: string}
                    observedGeneration: {type: integer, format: int64}
                    lastTransitionTime: {type: string, format: date-time}
              lastValid:
                description: >-
                  A copy of the newest valid spec. It stays in force if the object becomes invalid,
                  even when nodefit restarts.
                type: object
                properties:
                  generation: {type: integer, format: int64}
                  spec: {description: In JSON., type: string}
