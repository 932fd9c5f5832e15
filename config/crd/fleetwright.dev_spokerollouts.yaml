---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.1
  name: spokerollouts.fleetwright.dev
spec:
  group: fleetwright.dev
  names:
    categories:
    - fleetwright
    kind: SpokeRollout
    listKind: SpokeRolloutList
    plural: spokerollouts
    shortNames:
    - spkro
    singular: spokerollout
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.reason
      name: Status
      type: string
    - jsonPath: .spec.revision
      name: Revision
      type: integer
    - jsonPath: .status.nodes.updated
      name: Updated
      type: integer
    - jsonPath: .status.nodes.selected
      name: Nodes
      type: integer
    - jsonPath: .status.nodes.held
      name: Held
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          SpokeRollout is a PackageRollout as one spoke sees it. The hub writes its
          spec, and the spoke its status. Edit the PackageRollout, not this. To pause it
          from the spoke, annotate it fleetwright.dev/paused=true.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec is the desired state on this spoke, and the hub's grants.
            properties:
              abortedRevisions:
                description: abortedRevisions lists the revisions of which no further
                  stage starts.
                items:
                  format: int64
                  type: integer
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
              actions:
                description: actions records the RolloutActions that concern the spoke.
                  It is unset if the hub keeps no records. The spoke does not act
                  on it.
                properties:
                  records:
                    description: records are those of the actions that concern the
                      spoke, oldest first.
                    items:
                      description: ActionRecord is a RolloutAction, and what the hub
                        bound it to when it first saw it.
                      properties:
                        applied:
                          description: applied is true if it has had its effect. A
                            spoke is told only when the revision is past.
                          type: boolean
                        moreNodes:
                          description: moreNodes is the number of nodes that were
                            left out.
                          format: int32
                          type: integer
                        name:
                          description: name of the RolloutAction.
                          maxLength: 253
                          type: string
                        needsEvidence:
                          description: needsEvidence is the action's.
                          type: boolean
                        nodePositions:
                          description: nodePositions stands for nodes where spec.nodeActions
                            has them all. It holds their places in that list, from
                            0.
                          items:
                            format: int32
                            type: integer
                          maxItems: 1000
                          type: array
                          x-kubernetes-list-type: atomic
                        nodes:
                          description: nodes are the action's, or the first few once
                            it counts no more.
                          items:
                            maxLength: 253
                            type: string
                          maxItems: 1000
                          type: array
                          x-kubernetes-list-type: atomic
                        number:
                          description: number is when it was first created, in seconds
                            since 1970. Nodes know a Retry or a Reset by it.
                          format: int64
                          type: integer
                        only:
                          description: only is the action's.
                          enum:
                          - Packages
                          - Batches
                          type: string
                        packages:
                          description: packages are the action's.
                          items:
                            description: PackageName names a package within its rollout.
                            maxLength: 43
                            pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: atomic
                        refusal:
                          description: refusal says why the action was refused, if
                            it was.
                          maxLength: 512
                          type: string
                        repeat:
                          description: repeat counts the times that it had been deleted
                            and created again before.
                          format: int32
                          type: integer
                        requestedBy:
                          description: requestedBy is the action's.
                          maxLength: 317
                          type: string
                        revision:
                          description: revision is the action's.
                          format: int64
                          type: integer
                        revisionHash:
                          description: revisionHash is the fingerprint of that revision's
                            packages, if the hub knew them. The action holds for no
                            others.
                          maxLength: 64
                          type: string
                        round:
                          description: round is the action's.
                          format: int32
                          type: integer
                        seenTime:
                          description: seenTime is when the hub bound or refused it.
                            Of two records of one action, the earlier counts.
                          format: date-time
                          type: string
                        specHash:
                          description: specHash is the fingerprint of its spec, without
                            requestedBy.
                          maxLength: 64
                          type: string
                        spoke:
                          description: spoke is the action's.
                          maxLength: 63
                          type: string
                        type:
                          description: type is the action's.
                          enum:
                          - Approve
                          - Retry
                          - Skip
                          - SkipSpoke
                          - Reset
                          - Abort
                          - Verify
                          type: string
                        wave:
                          description: wave is the action's.
                          maxLength: 63
                          type: string
                        withdrawn:
                          description: withdrawn is true once the hub has seen it
                            deleted while it counted.
                          type: boolean
                      required:
                      - name
                      - number
                      - revision
                      - seenTime
                      - specHash
                      - type
                      type: object
                    maxItems: 4096
                    type: array
                    x-kubernetes-list-type: atomic
                  unrecordedThrough:
                    description: unrecordedThrough is set if a hub that kept no records
                      was lost. It is the last revision that may have had actions
                      of which nothing is known.
                    format: int64
                    type: integer
                type: object
              adopt:
                description: |-
                  adopt takes over from the Skyhook or NodeWright of the same name: what that has finished on a node does not run
                  again. kubectl fleetwright import --adopt writes it. Keep it, because SKYHOOK_RESOURCE_ID changes without it.
                items:
                  description: Adoption describes a Skyhook or NodeWright with the
                    rollout's name, on the spokes where it is alike.
                  properties:
                    kind:
                      description: kind is Skyhook or NodeWright, and decides which
                        annotation of a Node says what has run there.
                      enum:
                      - Skyhook
                      - NodeWright
                      type: string
                    packages:
                      description: packages are the object's, as NodeWright ran them.
                        Where the rollout's differ, the difference runs like any edit.
                      items:
                        description: AdoptedPackage holds what a Node's annotation
                          does not say of a package.
                        properties:
                          configHash:
                            description: configHash is the fingerprint of the config
                              files that nodes were given. With none, the config stage
                              runs again.
                            maxLength: 64
                            type: string
                          editedFiles:
                            description: editedFiles names the config files of the
                              last change, if it was only to those.
                            items:
                              maxLength: 253
                              type: string
                            maxItems: 128
                            type: array
                            x-kubernetes-list-type: set
                          installHash:
                            description: installHash is the fingerprint of the package's
                              image and env.
                            maxLength: 64
                            type: string
                          interrupts:
                            description: interrupts is true if the last change has
                              an interrupt, so that a node is done only after post-interrupt.
                            type: boolean
                          name:
                            description: name of the package.
                            maxLength: 43
                            pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          version:
                            description: version is the one that the other fields
                              describe. A node at another version is not taken as
                              done.
                            maxLength: 64
                            type: string
                        required:
                        - installHash
                        - name
                        - version
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    spokes:
                      description: spokes are the clusters that have the object. A
                        spoke's first entry counts.
                      items:
                        description: AdoptedSpoke identifies an adopted object in
                          one cluster.
                        properties:
                          generation:
                            description: generation is the object's. The number in
                              SKYHOOK_RESOURCE_ID counts on from it.
                            format: int64
                            minimum: 1
                            type: integer
                          name:
                            description: name of the Spoke.
                            maxLength: 63
                            type: string
                          uid:
                            description: uid is the object's, and stays in SKYHOOK_RESOURCE_ID.
                            maxLength: 64
                            pattern: ^[-a-z0-9]+$
                            type: string
                        required:
                        - generation
                        - name
                        - uid
                        type: object
                      maxItems: 1000
                      minItems: 1
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - kind
                  - spokes
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              batchReset:
                description: batchReset rises with each Reset that makes batches start
                  small again, and node order from 0.
                format: int64
                type: integer
              batches:
                default: {}
                description: batches says how many nodes of a spoke change at once.
                  Kueue quota may allow fewer.
                properties:
                  canary:
                    description: canary has a few nodes of each spoke go first, and
                      soak before any other starts. Rollbacks and uninstalls have
                      none.
                    properties:
                      nodes:
                        description: nodes is how many go first, of each kind. The
                          default is 1.
                        format: int32
                        maximum: 1000
                        minimum: 1
                        type: integer
                      per:
                        description: per names node labels. Nodes that agree in all
                          of them are of one kind. By default all nodes are.
                        items:
                          maxLength: 317
                          minLength: 1
                          type: string
                        maxItems: 8
                        type: array
                        x-kubernetes-list-type: set
                      soak:
                        description: soak is how long they must all have had the revision,
                          and been healthy, before any other node starts. The default
                          is 30m.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 1s to 8760h, in h, m and
                            s, such as 30m or 48h
                          rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self)
                            >= duration('1s') && duration(self) <= duration('8760h')
                    type: object
                  compartments:
                    description: |-
                      compartments are groups of nodes, such as racks or pools, whose batches run side by side.
                      A node that several select is in the most careful: Fixed before Linear before Exponential
                      before no strategy, then the one that allows fewer nodes, then the first by name.
                    items:
                      description: Compartment is a group of nodes with a budget and
                        batches of its own.
                      properties:
                        maxNodes:
                          anyOf:
                          - type: integer
                          - type: string
                          default: 1
                          description: |-
                            maxNodes is the most of them that the rollout holds: a count, or a
                            percentage of the compartment's nodes, rounded down and at least 1.
                          pattern: ^(100|[1-9][0-9]?)%$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be a count from 1 to 100000, or a whole
                              percentage from 1% to 100%
                            rule: type(self) in [string] || (self >= 1 && self <=
                              100000)
                        name:
                          description: name identifies the compartment in status and
                            on its PackageJobs.
                          maxLength: 63
                          pattern: ^[a-zA-Z0-9]([-a-zA-Z0-9_.]*[a-zA-Z0-9])?$
                          type: string
                        nodeSelector:
                          description: nodeSelector selects the compartment's nodes
                            from among the rollout's.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        strategy:
                          description: strategy says how the compartment's batches
                            grow. With none, each is as large as allowed.
                          properties:
                            batchThreshold:
                              description: |-
                                batchThreshold is the percentage of a batch's nodes that must succeed. With fewer
                                the batch has failed, and the next one shrinks instead of growing. The default is 100.
                              format: int32
                              maximum: 100
                              minimum: 1
                              type: integer
                            delta:
                              description: delta is what Linear adds to each batch.
                                The default is 1.
                              format: int32
                              maximum: 100000
                              minimum: 1
                              type: integer
                            failureThreshold:
                              description: failureThreshold is the number of failed
                                batches in a row that stops the compartment. By default
                                none does.
                              format: int32
                              maximum: 100000
                              minimum: 1
                              type: integer
                            growthFactor:
                              description: growthFactor is what Exponential multiplies
                                each batch by. The default is 2.
                              format: int32
                              maximum: 1000
                              minimum: 2
                              type: integer
                            initialBatch:
                              description: |-
                                initialBatch is the size of the first batch, and for Fixed of every batch.
                                The default is 1, and for Fixed as large as allowed.
                              format: int32
                              maximum: 100000
                              minimum: 1
                              type: integer
                            safetyLimit:
                              description: |-
                                safetyLimit is the percentage of the compartment's nodes from which on
                                failed batches neither shrink the next nor stop it. The default is 50.
                              format: int32
                              maximum: 100
                              minimum: 1
                              type: integer
                            type:
                              default: Fixed
                              description: |-
                                type is Fixed, for batches of one size; Linear, for 1, 2, 3 and so on; or
                                Exponential, for 1, 2, 4 and so on. No batch is larger than its budget allows.
                              enum:
                              - Fixed
                              - Linear
                              - Exponential
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - message: delta is only for type Linear
                            rule: '!has(self.delta) || self.type == ''Linear'''
                          - message: growthFactor is only for type Exponential
                            rule: '!has(self.growthFactor) || self.type == ''Exponential'''
                      required:
                      - name
                      - nodeSelector
                      type: object
                    maxItems: 512
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  cordonedNodes:
                    default: Wait
                    description: |-
                      cordonedNodes is Wait, to leave a node that someone else has cordoned or marked until it
                      is back; or Change, to change it all the same. Its cordon stays either way.
                    enum:
                    - Wait
                    - Change
                    type: string
                  maxNodesOutsideCompartments:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      maxNodesOutsideCompartments is the most nodes held among those that are in no
                      compartment: a count, or a percentage of them. By default only maxNodesPerSpoke limits them.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be an unquoted count from 1 to 100000, or a whole
                        percentage from 1% to 100%
                      rule: 'type(self) == int ? (self >= 1 && self <= 100000) : self.matches(''^(100|[1-9][0-9]?)%$'')'
                  maxNodesPerSpoke:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 1
                    description: |-
                      maxNodesPerSpoke is the most nodes that this rollout holds on one spoke, over all
                      compartments: a count, or a percentage of its selected nodes, rounded down and at least 1.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be an unquoted count from 1 to 100000, or a whole
                        percentage from 1% to 100%
                      rule: 'type(self) == int ? (self >= 1 && self <= 100000) : self.matches(''^(100|[1-9][0-9]?)%$'')'
                  mode:
                    default: Sticky
                    description: |-
                      mode is Sticky, for each batch to end before the next of its compartment starts; or Rolling,
                      to start further nodes as slots return. Either way, a started node finishes all its packages.
                    enum:
                    - Sticky
                    - Rolling
                    type: string
                  resetPolicy:
                    default: Automatic
                    description: |-
                      resetPolicy is Automatic for batches to start small again with each revision, and
                      once a compartment is done; or Never, for them to go on from the size that they reached.
                    enum:
                    - Automatic
                    - Never
                    type: string
                  strategy:
                    default: {}
                    description: strategy says how batches grow, for the nodes that
                      are in no compartment.
                    properties:
                      batchThreshold:
                        description: |-
                          batchThreshold is the percentage of a batch's nodes that must succeed. With fewer
                          the batch has failed, and the next one shrinks instead of growing. The default is 100.
                        format: int32
                        maximum: 100
                        minimum: 1
                        type: integer
                      delta:
                        description: delta is what Linear adds to each batch. The
                          default is 1.
                        format: int32
                        maximum: 100000
                        minimum: 1
                        type: integer
                      failureThreshold:
                        description: failureThreshold is the number of failed batches
                          in a row that stops the compartment. By default none does.
                        format: int32
                        maximum: 100000
                        minimum: 1
                        type: integer
                      growthFactor:
                        description: growthFactor is what Exponential multiplies each
                          batch by. The default is 2.
                        format: int32
                        maximum: 1000
                        minimum: 2
                        type: integer
                      initialBatch:
                        description: |-
                          initialBatch is the size of the first batch, and for Fixed of every batch.
                          The default is 1, and for Fixed as large as allowed.
                        format: int32
                        maximum: 100000
                        minimum: 1
                        type: integer
                      safetyLimit:
                        description: |-
                          safetyLimit is the percentage of the compartment's nodes from which on
                          failed batches neither shrink the next nor stop it. The default is 50.
                        format: int32
                        maximum: 100
                        minimum: 1
                        type: integer
                      type:
                        default: Fixed
                        description: |-
                          type is Fixed, for batches of one size; Linear, for 1, 2, 3 and so on; or
                          Exponential, for 1, 2, 4 and so on. No batch is larger than its budget allows.
                        enum:
                        - Fixed
                        - Linear
                        - Exponential
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: delta is only for type Linear
                      rule: '!has(self.delta) || self.type == ''Linear'''
                    - message: growthFactor is only for type Exponential
                      rule: '!has(self.growthFactor) || self.type == ''Exponential'''
                  topologyKey:
                    description: |-
                      topologyKey names a node label, such as nvidia.com/gpu.clique. Nodes that agree in it are a domain, and go
                      together: a batch takes whole domains only, so the budgets must hold one. A node without the label goes by itself.
                    maxLength: 317
                    pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[a-zA-Z0-9]([-a-zA-Z0-9_.]{0,61}[a-zA-Z0-9])?$
                    type: string
                type: object
              disabled:
                description: |-
                  disabled starts no new stage, and lets a running one finish.
                  Stages resume once paused and disabled are both clear.
                type: boolean
              drain:
                default: {}
                description: drain says how a node is emptied before a package with
                  an interrupt.
                properties:
                  barePods:
                    default: Wait
                    description: barePods is Wait to wait for pods that no controller
                      would make again, or Evict.
                    enum:
                    - Wait
                    - Evict
                    type: string
                  batchPods:
                    default: Wait
                    description: |-
                      batchPods is Wait to let work end by itself, or Evict. Work is the pods of known
                      kinds of job, such as Ray's and Slurm's, and others with restartPolicy Never or OnFailure.
                    enum:
                    - Wait
                    - Evict
                    type: string
                  daemonSetPods:
                    default: Leave
                    description: |-
                      daemonSetPods is Leave, or Wait to wait until something else has taken them
                      off the node. They are never evicted, and those in kube-system are always left.
                    enum:
                    - Leave
                    - Wait
                    type: string
                  disruptionBudgets:
                    default: Honor
                    description: disruptionBudgets is Honor, or Ignore to delete pods
                      whatever their PodDisruptionBudgets say.
                    enum:
                    - Honor
                    - Ignore
                    type: string
                  emptyDirPods:
                    default: Evict
                    description: emptyDirPods is Evict, or Wait to wait for pods that
                      would lose the data in an emptyDir.
                    enum:
                    - Wait
                    - Evict
                    type: string
                  evict:
                    description: |-
                      evict selects pods that are evicted whatever their kind and their annotations.
                      Both waitFor lists come first, and static pods and those of DaemonSets stay.
                    items:
                      description: PodMatch selects pods.
                      properties:
                        namespaceSelector:
                          description: namespaceSelector narrows the match to some
                            namespaces. The default is all.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        podSelector:
                          description: podSelector selects pods by label. {} selects
                            all.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                      required:
                      - podSelector
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  evictionTimeout:
                    description: |-
                      evictionTimeout bounds the time from a node's first attempt at an eviction until its pods are
                      gone, and then the wait for their volumes to detach. Then the node has failed; no PodDisruptionBudget
                      is overridden. The default is no limit for pods, and ten minutes for volumes.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 8760h, in h, m and s,
                        such as 30m or 48h
                      rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('8760h')
                  gracePeriod:
                    description: gracePeriod is how long an evicted pod may take to
                      shut down. The default is the pod's own.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 8760h, in h, m and s,
                        such as 30m or 48h
                      rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('8760h')
                  notice:
                    description: |-
                      notice is how long before its eviction a job that was waited for is warned: its pods get
                      the annotation fleetwright.dev/evict-at, and the job gets an Event. The default is 1h.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 8760h, in h, m and s,
                        such as 30m or 48h
                      rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('8760h')
                  onWaitTimeout:
                    default: Wait
                    description: |-
                      onWaitTimeout is Wait to go on waiting, Skip to leave the node without
                      this revision unless it is half changed, or Evict, after notice. The pods in a Spoke's waitFor are never evicted.
                    enum:
                    - Wait
                    - Skip
                    - Evict
                    type: string
                  waitFor:
                    description: |-
                      waitFor selects pods that must end by themselves before anything is
                      evicted from their node. It is joined with the Spoke's list.
                    items:
                      description: PodMatch selects pods.
                      properties:
                        namespaceSelector:
                          description: namespaceSelector narrows the match to some
                            namespaces. The default is all.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        podSelector:
                          description: podSelector selects pods by label. {} selects
                            all.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                      required:
                      - podSelector
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  waitTimeout:
                    description: waitTimeout bounds the wait for all such pods on
                      each node. The default is no limit.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 8760h, in h, m and s,
                        such as 30m or 48h
                      rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('8760h')
                type: object
                x-kubernetes-validations:
                - message: onWaitTimeout needs waitTimeout
                  rule: '!has(self.onWaitTimeout) || self.onWaitTimeout == ''Wait''
                    || has(self.waitTimeout)'
              drift:
                description: drift has hosts verified on a schedule, and says what
                  becomes of one that has drifted.
                properties:
                  every:
                    description: every is the time between two verifications of a
                      host. By default only a Verify starts one.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 8760h, in h, m and s,
                        such as 30m or 48h
                      rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('8760h')
                  onDrift:
                    description: |-
                      onDrift is Report, the default, to only count the node as not updated; or Repair, to
                      also apply its drifted packages again like any change, with their interrupts.
                    enum:
                    - Report
                    - Repair
                    type: string
                type: object
              failurePolicy:
                default: {}
                description: failurePolicy says how many failures the rollout goes
                  on after.
                properties:
                  maxFailedNodesPerSpoke:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 0
                    description: |-
                      maxFailedNodesPerSpoke is the number, or percentage rounded down, of a
                      spoke's selected nodes that may fail. One more fails the spoke, and no other node starts there.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be an unquoted count from 0 to 100000, or a whole
                        percentage from 0% to 100%
                      rule: 'type(self) == int ? (self >= 0 && self <= 100000) : self.matches(''^(100|[1-9]?[0-9])%$'')'
                  maxFailedSpokes:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 0
                    description: |-
                      maxFailedSpokes is the number, or percentage rounded down, of selected
                      spokes that may fail. With one more, no batch is queued for any spoke.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be an unquoted count from 0 to 100000, or a whole
                        percentage from 0% to 100%
                      rule: 'type(self) == int ? (self >= 0 && self <= 100000) : self.matches(''^(100|[1-9]?[0-9])%$'')'
                  onFailure:
                    description: |-
                      onFailure says what follows when more spokes have failed than that. Halt, the default, starts no further node.
                      RollBack also returns the wave that failed to the last revision that was complete, with no approval.
                    enum:
                    - Halt
                    - RollBack
                    type: string
                type: object
              finishWithin:
                description: |-
                  finishWithin is how long after a revision opens on a spoke that spoke is to be done. Jobs that are in the way are then evicted,
                  as late as can be, and after drain.notice. It never overrides a waitFor, a PodDisruptionBudget, a window or a budget.
                  The default is no deadline. An edit makes no revision, and one that adds it starts the clock.
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 8760h, in h, m and s, such
                    as 30m or 48h
                  rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self)
                    >= duration('1s') && duration(self) <= duration('8760h')
              grants:
                description: grants lets PackageJobs hold nodes.
                items:
                  description: Grant is the hub's word that quota stands behind a
                    job.
                  properties:
                    job:
                      description: job names the PackageJob.
                      maxLength: 63
                      type: string
                    message:
                      description: message says why the grant was withdrawn before
                        its batch was over.
                      maxLength: 512
                      type: string
                    nodes:
                      description: nodes is the most nodes that the job may hold.
                      format: int32
                      maximum: 1000
                      minimum: 0
                      type: integer
                    withdrawn:
                      description: withdrawn tells the spoke to let untouched nodes
                        go and to finish started ones. It is never reversed.
                      type: boolean
                  required:
                  - job
                  - nodes
                  type: object
                maxItems: 1024
                type: array
                x-kubernetes-list-map-keys:
                - job
                x-kubernetes-list-type: map
              halted:
                description: halted is true while failures in the fleet have stopped
                  this revision. Its first stage then starts on no further node.
                type: boolean
              healthCheck:
                description: |-
                  healthCheck is what a node must pass before it goes back into service. By default it must be
                  Ready, with the allocatable resources that it had before. An edit makes no revision.
                properties:
                  allocatable:
                    description: |-
                      allocatable makes exceptions to the rule that each allocatable resource must be back to what it was.
                      The devices that a driver lists in ResourceSlices count as the resource DRIVER/devices, such as gpu.nvidia.com/devices.
                    properties:
                      atLeast:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        description: atLeast holds amounts that the node must have,
                          in place of what it had. They count even for an ignored
                          resource.
                        maxProperties: 32
                        type: object
                      ignore:
                        description: ignore names resources that may fall. A name
                          may end in *, as in nvidia.com/mig-*, and * alone means
                          all.
                        items:
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a resource's name such as nvidia.com/gpu,
                              or the start of one and then *
                            rule: self.matches('^([-a-zA-Z0-9_./]+[*]?|[*])$')
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: set
                    type: object
                  analysis:
                    description: |-
                      analysis holds queries for the spoke's Prometheus, which are asked after each batch and during soaks.
                      One that gives no number holds the rollout, and one that crosses its bound fails the spoke.
                    items:
                      description: AnalysisQuery is a number that must stay within
                        bounds.
                      properties:
                        atLeast:
                          anyOf:
                          - type: integer
                          - type: string
                          description: atLeast is the lowest value that passes.
                          pattern: ^-?[0-9]{1,18}([.][0-9]{1,18})?([eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-int-or-string: true
                        atMost:
                          anyOf:
                          - type: integer
                          - type: string
                          description: atMost is the highest value that passes. Quote
                            one that is no whole number, as in "0.05".
                          pattern: ^-?[0-9]{1,18}([.][0-9]{1,18})?([eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-int-or-string: true
                        name:
                          description: name identifies the query in messages.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        query:
                          description: |-
                            query is PromQL. In it, $updated is a regular expression for the names of the spoke's nodes that have
                            the revision, and $others one for the selected nodes that lack it. Each series must keep the bounds.
                          maxLength: 4096
                          minLength: 1
                          type: string
                      required:
                      - name
                      - query
                      type: object
                      x-kubernetes-validations:
                      - message: needs atMost, atLeast or both
                        rule: has(self.atMost) || has(self.atLeast)
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  conditions:
                    description: conditions are the node conditions to check besides
                      Ready.
                    properties:
                      requireFalse:
                        description: requireFalse lists the conditions that must be
                          False, such as DiskPressure.
                        items:
                          maxLength: 128
                          minLength: 1
                          type: string
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: set
                      requireTrue:
                        description: requireTrue lists the conditions that must be
                          True.
                        items:
                          maxLength: 128
                          minLength: 1
                          type: string
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: set
                    type: object
                    x-kubernetes-validations:
                    - message: requireFalse can list neither Ready nor a condition
                        of requireTrue
                      rule: '!has(self.requireFalse) || self.requireFalse.all(c, c
                        != ''Ready'' && !(has(self.requireTrue) && c in self.requireTrue))'
                  job:
                    description: job is a check of your own, which runs on the node
                      once all others have passed.
                    properties:
                      args:
                        description: args replace the image's arguments.
                        items:
                          maxLength: 4096
                          type: string
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                      command:
                        description: command replaces the image's entrypoint.
                        items:
                          maxLength: 4096
                          type: string
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                      env:
                        description: env holds variables besides NODE_NAME.
                        items:
                          description: HealthJobVariable is a variable for a check
                            Job. It cannot come from a Secret, because a failed Job's
                            last lines go to the hub.
                          properties:
                            name:
                              description: name of the variable.
                              maxLength: 253
                              minLength: 1
                              type: string
                            value:
                              description: value of the variable.
                              maxLength: 4096
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 32
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      image:
                        description: image must be one that the spoke allows for packages.
                        maxLength: 512
                        pattern: ^[a-zA-Z0-9\[][-a-zA-Z0-9._:/@\[\]]*$
                        type: string
                      resourceClaimTemplateName:
                        description: |-
                          resourceClaimTemplateName names a ResourceClaimTemplate in the spoke's namespace fleetwright-system.
                          The container gets the devices that it asks for.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      resources:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        description: 'resources are both the container''s requests
                          and its limits, such as nvidia.com/gpu: 8.'
                        maxProperties: 16
                        type: object
                      runOn:
                        description: |-
                          runOn is DrainedNodes, the default, for the nodes that a change has taken out of service;
                          or AllNodes, to run the Job also after a change with no interrupt, beside the node's workloads.
                        enum:
                        - DrainedNodes
                        - AllNodes
                        type: string
                      runtimeClassName:
                        description: runtimeClassName names the pod's RuntimeClass,
                          for nodes whose default runtime hands out no GPUs.
                        maxLength: 253
                        type: string
                      timeout:
                        description: timeout bounds the Job, pulling its image included.
                          The default is 30m.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 1s to 8760h, in h, m and
                            s, such as 30m or 48h
                          rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self)
                            >= duration('1s') && duration(self) <= duration('8760h')
                    required:
                    - image
                    type: object
                  stableFor:
                    description: |-
                      stableFor is how long the node must stay healthy, since its status lags what happens on the host.
                      The default is 15s for a node with extended resources, such as GPUs, and no time for any other.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 8760h, in h, m and s,
                        such as 30m or 48h
                      rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('8760h')
                  timeout:
                    description: timeout is how long the node has to become healthy,
                      before the Job and again after it. The default is 10m.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 8760h, in h, m and s,
                        such as 30m or 48h
                      rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('8760h')
                  watchFor:
                    description: |-
                      watchFor is how long after passing a node still fails if it turns sick, or gets a repair tool's fault mark.
                      The watch takes no slot, and nothing waits for it to end. The default is 30m.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 8760h, in h, m and s,
                        such as 30m or 48h
                      rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('8760h')
                type: object
              images:
                description: images are those that the fleet's first nodes ran. They
                  come before the spoke's own, in the status.
                items:
                  description: ImagePin is what a package's image was on one platform,
                    when a node first pulled it.
                  properties:
                    digest:
                      description: digest is what the node's container runtime reported,
                        if anything.
                      maxLength: 135
                      type: string
                    files:
                      description: files is the fingerprint of the package's files
                        in the image, if the agent could read them.
                      maxLength: 64
                      type: string
                    hasPreflight:
                      description: hasPreflight is true if the package has a preflight
                        hook.
                      type: boolean
                    hasTrial:
                      description: hasTrial is true if the package has a trial hook.
                      type: boolean
                    imageHash:
                      description: imageHash is the fingerprint of the image's name
                        and tag. A pin outlasts a revision that changes neither.
                      maxLength: 64
                      type: string
                    package:
                      description: package names the package.
                      maxLength: 43
                      pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    platform:
                      description: platform is the node's architecture, such as amd64.
                      maxLength: 63
                      type: string
                    pullable:
                      description: pullable is true if the runtime knew the digest
                        under the image's own repository, so that a pod can ask for
                        it.
                      type: boolean
                  required:
                  - imageHash
                  - package
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              lastGrants:
                description: lastGrants outlasts the grants, so that a hub that has
                  gone back in time grants no job twice. It changes only with them.
                items:
                  description: LastGrant marks how far the grants in one compartment
                    have come. They are given in order.
                  properties:
                    compartment:
                      description: compartment is unset for the nodes that are in
                        none.
                      maxLength: 63
                      type: string
                    sequence:
                      description: sequence is that of the last PackageJob that was
                        granted.
                      format: int64
                      type: integer
                  required:
                  - sequence
                  type: object
                maxItems: 513
                type: array
                x-kubernetes-list-type: atomic
              limits:
                description: limits are those above the spoke on the hub, which learns
                  them back from here. The spoke does not act on them.
                items:
                  description: KeptLimit is how one of the hub's objects limits a
                    spoke. A hub that has lost it learns it back from there.
                  properties:
                    borrowingLimit:
                      description: borrowingLimit is the most nodes that it may borrow.
                        It is unset for no limit.
                      format: int64
                      type: integer
                    editTime:
                      description: editTime is when the hub last saw it edited. It
                        is unset if it never was.
                      format: date-time
                      type: string
                    kind:
                      description: kind is the object's. A Spoke's entry dates spokeRules.maintenance.
                      enum:
                      - Spoke
                      - LocalQueue
                      - ClusterQueue
                      - Cohort
                      type: string
                    name:
                      description: name of the object.
                      maxLength: 253
                      type: string
                    nominalQuota:
                      description: nominalQuota is its own quota of nodes. It is unset
                        if it counts none.
                      format: int64
                      type: integer
                    parent:
                      description: parent names the Cohort above it.
                      maxLength: 253
                      type: string
                    shared:
                      description: shared is true for a Cohort with other quota too,
                        which the hub cannot make again.
                      type: boolean
                    stopPolicy:
                      description: stopPolicy is set for a queue that is on hold.
                      enum:
                      - Hold
                      - HoldAndDrain
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 34
                type: array
                x-kubernetes-list-type: atomic
              localQueueName:
                description: |-
                  localQueueName is the LocalQueue that MultiKueue's copies come through. The
                  spoke creates it where it is absent. It is unset for a Local Spoke.
                maxLength: 63
                type: string
              maintenanceOverride:
                description: |-
                  maintenanceOverride lets nodes start outside their Spoke's windows, or in a freeze. Its use is recorded in the status.
                  It does not reach a spoke that keeps an earlier revision, except while failurePolicy.onFailure sends that back.
                properties:
                  ignore:
                    description: ignore is Windows, which still heeds freezes, or
                      WindowsAndFreezes.
                    enum:
                    - Windows
                    - WindowsAndFreezes
                    type: string
                  reason:
                    description: reason says why, for the record.
                    maxLength: 256
                    minLength: 1
                    type: string
                  until:
                    description: until is when the override lapses, such as 2026-12-27T00:00:00Z,
                      so that it cannot be forgotten in the spec. The default is never.
                    format: date-time
                    pattern: ^[-0-9]{10}T[0-9:]{8}([.][0-9]+)?(Z|[-+](0[0-9]|1[0-4]):[0-5][0-9])$
                    type: string
                required:
                - ignore
                - reason
                type: object
              memory:
                description: memory is for a hub that has lost the rollout's status.
                  The spoke does not read it.
                properties:
                  generation:
                    description: generation is the rollout's, counted like rolloutGeneration,
                      whatever the spoke keeps.
                    format: int64
                    type: integer
                  history:
                    description: history lists the recent revisions, without counts
                      that still change, and with the latest 256 pins.
                    items:
                      description: RevisionSummary is one revision in a rollout's
                        history.
                      properties:
                        author:
                          description: author names the field managers that last wrote
                            its packages, such as argocd-controller.
                          maxLength: 128
                          type: string
                        completionTime:
                          description: completionTime is when it first was Complete.
                          format: date-time
                          type: string
                        images:
                          description: images are those that its first nodes ran,
                            and that all others are to run.
                          items:
                            description: ImagePin is what a package's image was on
                              one platform, when a node first pulled it.
                            properties:
                              digest:
                                description: digest is what the node's container runtime
                                  reported, if anything.
                                maxLength: 135
                                type: string
                              files:
                                description: files is the fingerprint of the package's
                                  files in the image, if the agent could read them.
                                maxLength: 64
                                type: string
                              hasPreflight:
                                description: hasPreflight is true if the package has
                                  a preflight hook.
                                type: boolean
                              hasTrial:
                                description: hasTrial is true if the package has a
                                  trial hook.
                                type: boolean
                              imageHash:
                                description: imageHash is the fingerprint of the image's
                                  name and tag. A pin outlasts a revision that changes
                                  neither.
                                maxLength: 64
                                type: string
                              package:
                                description: package names the package.
                                maxLength: 43
                                pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                                type: string
                              platform:
                                description: platform is the node's architecture,
                                  such as amd64.
                                maxLength: 63
                                type: string
                              pullable:
                                description: pullable is true if the runtime knew
                                  the digest under the image's own repository, so
                                  that a pod can ask for it.
                                type: boolean
                            required:
                            - imageHash
                            - package
                            type: object
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                        nodes:
                          description: nodes sums up how far it has come, or had when
                            the next replaced it.
                          properties:
                            drifted:
                              description: drifted is the number of nodes that had
                                this revision, and whose hosts were found to differ
                                from it. They are not updated.
                              format: int32
                              type: integer
                            excused:
                              description: |-
                                excused is the number of the failed nodes that do not count toward the failure policy:
                                newcomers and repaired nodes that turned sick when the revision had long been complete on their spoke.
                              format: int32
                              type: integer
                            failed:
                              description: failed is the number of nodes on which
                                this revision has failed for good.
                              format: int32
                              type: integer
                            held:
                              description: |-
                                held is the number of nodes that a batch holds now, failed and cordoned ones included,
                                and new ones that are being prepared with no quota.
                              format: int32
                              type: integer
                            selected:
                              description: selected is the number of nodes that match
                                the node selector.
                              format: int32
                              type: integer
                            skipped:
                              description: skipped is the number of nodes that are
                                left without this revision on purpose.
                              format: int32
                              type: integer
                            updated:
                              description: updated is the number of selected nodes
                                that have this revision.
                              format: int32
                              type: integer
                          required:
                          - failed
                          - held
                          - selected
                          - skipped
                          - updated
                          type: object
                        record:
                          description: record names the ControllerRevision, in fleetwright-system,
                            with its packages, selectors and health check.
                          maxLength: 63
                          type: string
                        revision:
                          description: revision is its number.
                          format: int64
                          type: integer
                        rollback:
                          description: rollback is set if failurePolicy.onFailure
                            has undone it in a wave.
                          properties:
                            message:
                              description: message says what had failed.
                              maxLength: 2048
                              type: string
                            startTime:
                              description: startTime is when it began.
                              format: date-time
                              type: string
                            to:
                              description: to is the revision that the spokes return
                                to.
                              format: int64
                              type: integer
                            waves:
                              description: waves names those that return. It is empty
                                for a rollout with no waves.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 33
                              type: array
                              x-kubernetes-list-type: set
                          required:
                          - message
                          - startTime
                          - to
                          type: object
                        startTime:
                          description: startTime is when the hub first saw it.
                          format: date-time
                          type: string
                      required:
                      - nodes
                      - record
                      - revision
                      - startTime
                      type: object
                    maxItems: 10
                    type: array
                    x-kubernetes-list-type: atomic
                  nodeSelectorHash:
                    description: nodeSelectorHash is the fingerprint of the node selectors.
                    maxLength: 64
                    type: string
                  past:
                    description: past is the rollout's status.past.
                    properties:
                      deleted:
                        description: deleted lists the lineages of earlier rollouts
                          of this name, whose deletion the hub saw.
                        items:
                          description: |-
                            UID is a type that holds unique ID values, including UUIDs.  Because we
                            don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                            intent and helps make sure that UIDs and names do not get conflated.
                          maxLength: 64
                          type: string
                        maxItems: 16
                        type: array
                        x-kubernetes-list-type: atomic
                      halt:
                        description: halt is the last change in which spokes halt
                          a revision by their failures.
                        properties:
                          revision:
                            description: revision is the one that they halt.
                            format: int64
                            type: integer
                          spokes:
                            description: spokes names the first of them. It is empty
                              once the revision goes on.
                            items:
                              maxLength: 63
                              type: string
                            maxItems: 32
                            type: array
                            x-kubernetes-list-type: atomic
                          time:
                            description: time is since when.
                            format: date-time
                            type: string
                        required:
                        - revision
                        - time
                        type: object
                      revisions:
                        description: revisions lists the latest revisions, oldest
                          first. A number that a restored hub has given again is there
                          twice.
                        items:
                          description: KnownRevision is a revision's number and content.
                          properties:
                            hash:
                              description: hash is the fingerprint of its packages.
                              maxLength: 64
                              type: string
                            revision:
                              description: revision is its number.
                              format: int64
                              type: integer
                          required:
                          - hash
                          - revision
                          type: object
                        maxItems: 128
                        type: array
                        x-kubernetes-list-type: atomic
                      specs:
                        description: specs holds the fingerprints of the latest specs,
                          the present one last. They leave out paused, disabled and
                          maintenanceOverride.
                        items:
                          maxLength: 64
                          type: string
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      startTime:
                        description: startTime is when the lineage began. It is unset
                          if an earlier release began it.
                        format: date-time
                        type: string
                      suspension:
                        description: suspension is the last change in whether the
                          rollout is paused or disabled.
                        properties:
                          suspended:
                            description: suspended is true if it is either.
                            type: boolean
                          time:
                            description: time is since when.
                            format: date-time
                            type: string
                        required:
                        - time
                        type: object
                    type: object
                  revision:
                    description: revision is the rollout's, whatever the spoke keeps.
                    format: int64
                    type: integer
                  revisionHash:
                    description: revisionHash is the fingerprint of the revision's
                      packages.
                    maxLength: 64
                    type: string
                  rollback:
                    description: rollback is what failurePolicy.onFailure has undone.
                    properties:
                      message:
                        description: message says what had failed.
                        maxLength: 2048
                        type: string
                      startTime:
                        description: startTime is when it began.
                        format: date-time
                        type: string
                      to:
                        description: to is the revision that the spokes return to.
                        format: int64
                        type: integer
                      waves:
                        description: waves names those that return. It is empty for
                          a rollout with no waves.
                        items:
                          maxLength: 63
                          type: string
                        maxItems: 33
                        type: array
                        x-kubernetes-list-type: set
                    required:
                    - message
                    - startTime
                    - to
                    type: object
                  rolledBackTo:
                    description: rolledBackTo is the earlier revision to whose packages
                      this one returns.
                    format: int64
                    type: integer
                  round:
                    description: round is that of the revision's waves.
                    format: int32
                    type: integer
                  scope:
                    description: scope repeats the node selectors of a rollout with
                      waves.
                    properties:
                      nodeSelector:
                        description: nodeSelector is the rollout's.
                        properties:
                          matchExpressions:
                            description: matchExpressions is a list of label selector
                              requirements. The requirements are ANDed.
                            items:
                              description: |-
                                A label selector requirement is a selector that contains values, a key, and an operator that
                                relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector
                                    applies to.
                                  type: string
                                operator:
                                  description: |-
                                    operator represents a key's relationship to a set of values.
                                    Valid operators are In, NotIn, Exists and DoesNotExist.
                                  type: string
                                values:
                                  description: |-
                                    values is an array of string values. If the operator is In or NotIn,
                                    the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                    the values array must be empty. This array is replaced during a strategic
                                    merge patch.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: |-
                              matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                              map is equivalent to an element of matchExpressions, whose key field is "key", the
                              operator is "In", and the values array contains only "value". The requirements are ANDed.
                            type: object
                        type: object
                        x-kubernetes-map-type: atomic
                      packages:
                        description: packages lists those that have a nodeSelector
                          of their own.
                        items:
                          description: PackageScope is which of a rollout's nodes
                            are to have one package.
                          properties:
                            name:
                              description: name of the package.
                              maxLength: 43
                              pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                              type: string
                            nodeSelector:
                              description: nodeSelector is the package's.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - name
                          - nodeSelector
                          type: object
                        maxItems: 64
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                    required:
                    - nodeSelector
                    type: object
                  standing:
                    description: standing is how far this spoke has been let go.
                    properties:
                      completionTime:
                        description: completionTime is when it had completed, after
                          that.
                        format: date-time
                        type: string
                      kept:
                        description: kept is what the spoke stays on.
                        properties:
                          complete:
                            description: complete is true if the spoke had completed
                              it, so that nodes which join still get it.
                            type: boolean
                          generation:
                            description: generation is the rollout's last that the
                              spoke was let go ahead with.
                            format: int64
                            type: integer
                          revision:
                            description: revision is the one that it keeps. If that
                              is the present one, it keeps narrower node selectors.
                            format: int64
                            type: integer
                          rolledBack:
                            description: rolledBack is true if the spoke had left
                              it, and failurePolicy.onFailure has sent it back.
                            type: boolean
                        required:
                        - generation
                        - revision
                        type: object
                      reset:
                        description: reset is the number of the latest Reset of the
                          whole spoke.
                        format: int64
                        type: integer
                      startTime:
                        description: startTime is when the spoke was first let go
                          ahead.
                        format: date-time
                        type: string
                      wave:
                        description: wave names the spoke's wave, once that is open.
                        maxLength: 63
                        type: string
                      waveOpenTime:
                        description: waveOpenTime is when it opened.
                        format: date-time
                        type: string
                    type: object
                  stops:
                    description: stops lists the revisions that go no further, but
                      for those that a RolloutAction aborts.
                    items:
                      description: Stop is one reason for which a revision goes no
                        further.
                      properties:
                        cause:
                          description: |-
                            cause is Abort, for as long as that RolloutAction exists; Rollback, if the rollout has returned to a revision before it;
                            Failures, beyond the failure policy; or Edit, if it was replaced while paused or disabled, or by one that had been given up.
                          enum:
                          - Abort
                          - Rollback
                          - Failures
                          - Edit
                          type: string
                        revision:
                          description: revision is the one that was stopped.
                          format: int64
                          type: integer
                      required:
                      - cause
                      - revision
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - generation
                - revision
                - revisionHash
                type: object
              nodeActions:
                description: nodeActions is what RolloutActions say about nodes in
                  this revision.
                items:
                  description: NodeAction is what RolloutActions say about one node.
                  properties:
                    node:
                      description: node is the node's name.
                      maxLength: 253
                      type: string
                    resets:
                      description: resets is what Resets that name the node run again.
                      properties:
                        all:
                          description: all is the number of the latest Reset of all
                            packages.
                          format: int64
                          type: integer
                        packages:
                          additionalProperties:
                            format: int64
                            type: integer
                          description: packages holds, by package, the number of the
                            latest Reset that names it.
                          maxProperties: 64
                          type: object
                      type: object
                    retry:
                      description: retry rises with each Retry. A failure under a
                        lower number no longer counts.
                      format: int64
                      type: integer
                    skip:
                      description: skip leaves the node without this revision.
                      type: boolean
                  required:
                  - node
                  type: object
                maxItems: 5000
                type: array
                x-kubernetes-list-map-keys:
                - node
                x-kubernetes-list-type: map
              nodeDependencies:
                description: nodeDependencies are rollouts that must be done on a
                  node before this one starts there.
                items:
                  description: NodeDependency is a rollout that must be done on a
                    node first.
                  properties:
                    name:
                      description: name of the object.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    revisionID:
                      description: revisionID is the other rollout's current revision.
                        No other meets the dependency.
                      maxLength: 96
                      type: string
                  required:
                  - name
                  - revisionID
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              nodeSelector:
                description: nodeSelector selects nodes on each spoke by label. {}
                  selects all that run Linux, control planes too.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              open:
                description: |-
                  open is true while the spoke may go ahead with this revision: its wave is open, the rollouts
                  that come first are complete, and not too many spokes have failed. New nodes are prepared only then.
                type: boolean
              packages:
                description: packages are the changes to make on each node. Whoever
                  may set them is root on the selected nodes.
                items:
                  description: Package is one host-level change, carried by an image.
                  properties:
                    config:
                      additionalProperties:
                        type: string
                      description: |-
                        config holds files, by name, that scripts find in $SKYHOOK_DIR/configmaps.
                        A change runs the config stage. All packages of a rollout share 512 KiB.
                      maxProperties: 128
                      type: object
                      x-kubernetes-validations:
                      - message: file names take up to 253 letters, digits, '-', '_'
                          and '.', and cannot be '.' or start with '..'
                        rule: self.all(file, size(file) <= 253 && file.matches('^[-._a-zA-Z0-9]+$')
                          && file != '.' && !file.startsWith('..'))
                    configInterrupts:
                      additionalProperties:
                        description: Interrupt makes a change take effect.
                        properties:
                          services:
                            description: services are the systemd units to restart.
                            items:
                              maxLength: 255
                              pattern: ^[a-zA-Z0-9_][-a-zA-Z0-9_.:@\\]*$
                              type: string
                            maxItems: 32
                            minItems: 1
                            type: array
                            x-kubernetes-list-type: set
                          type:
                            description: |-
                              type is Reboot; Service, to restart systemd units; AllServices, to reload
                              sysctls; Drain, to only empty the node; or None, to leave it in service.
                            enum:
                            - Reboot
                            - Service
                            - AllServices
                            - Drain
                            - None
                            type: string
                        required:
                        - type
                        type: object
                        x-kubernetes-validations:
                        - message: services is required for type Service, and allowed
                            for no other
                          rule: (self.type == 'Service') == has(self.services)
                      description: |-
                        configInterrupts overrides interrupt for config files that are added, changed or removed.
                        Each key is a file name, or a pattern such as *.conf. All entries that match are merged.
                      maxProperties: 128
                      type: object
                      x-kubernetes-validations:
                      - message: keys take from 1 to 253 characters
                        rule: self.all(pattern, size(pattern) >= 1 && size(pattern)
                          <= 253)
                    deletionPolicy:
                      description: deletionPolicy overrides the rollout's for this
                        package.
                      enum:
                      - Leave
                      - Uninstall
                      type: string
                    dependsOn:
                      description: |-
                        dependsOn names packages of this rollout that finish on a node, their
                        interrupts included, before this one starts there.
                      items:
                        description: PackageName names a package within its rollout.
                        maxLength: 43
                        pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: set
                    env:
                      description: |-
                        env holds variables for the package's scripts. Secrets and ConfigMaps are
                        read on the spoke, from fleetwright-system. A change runs the apply stage.
                      items:
                        description: EnvVar represents an environment variable present
                          in a Container.
                        properties:
                          name:
                            description: |-
                              Name of the environment variable.
                              May consist of any printable ASCII characters except '='.
                            type: string
                          value:
                            description: |-
                              Variable references $(VAR_NAME) are expanded
                              using the previously defined environment variables in the container and
                              any service environment variables. If a variable cannot be resolved,
                              the reference in the input string will be unchanged. Double $$ are reduced
                              to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e.
                              "$$(VAR_NAME)" will produce the string literal "$(VAR_NAME)".
                              Escaped references will never be expanded, regardless of whether the variable
                              exists or not.
                              Defaults to "".
                            type: string
                          valueFrom:
                            description: Source for the environment variable's value.
                              Cannot be used if value is not empty.
                            properties:
                              configMapKeyRef:
                                description: Selects a key of a ConfigMap.
                                properties:
                                  key:
                                    description: The key to select.
                                    type: string
                                  name:
                                    default: ""
                                    description: |-
                                      Name of the referent.
                                      This field is effectively required, but due to backwards compatibility is
                                      allowed to be empty. Instances of this type with an empty value here are
                                      almost certainly wrong.
                                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                    type: string
                                  optional:
                                    description: Specify whether the ConfigMap or
                                      its key must be defined
                                    type: boolean
                                required:
                                - key
                                type: object
                                x-kubernetes-map-type: atomic
                              fieldRef:
                                description: |-
                                  Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`,
                                  spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs.
                                properties:
                                  apiVersion:
                                    description: Version of the schema the FieldPath
                                      is written in terms of, defaults to "v1".
                                    type: string
                                  fieldPath:
                                    description: Path of the field to select in the
                                      specified API version.
                                    type: string
                                required:
                                - fieldPath
                                type: object
                                x-kubernetes-map-type: atomic
                              fileKeyRef:
                                description: |-
                                  FileKeyRef selects a key of the env file.
                                  Requires the EnvFiles feature gate to be enabled.
                                properties:
                                  key:
                                    description: |-
                                      The key within the env file. An invalid key will prevent the pod from starting.
                                      The keys defined within a source may consist of any printable ASCII characters except '='.
                                      During Alpha stage of the EnvFiles feature gate, the key size is limited to 128 characters.
                                    type: string
                                  optional:
                                    default: false
                                    description: |-
                                      Specify whether the file or its key must be defined. If the file or key
                                      does not exist, then the env var is not published.
                                      If optional is set to true and the specified key does not exist,
                                      the environment variable will not be set in the Pod's containers.

                                      If optional is set to false and the specified key does not exist,
                                      an error will be returned during Pod creation.
                                    type: boolean
                                  path:
                                    description: |-
                                      The path within the volume from which to select the file.
                                      Must be relative and may not contain the '..' path or start with '..'.
                                    type: string
                                  volumeName:
                                    description: The name of the volume mount containing
                                      the env file.
                                    type: string
                                required:
                                - key
                                - path
                                - volumeName
                                type: object
                                x-kubernetes-map-type: atomic
                              resourceFieldRef:
                                description: |-
                                  Selects a resource of the container: only resources limits and requests
                                  (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported.
                                properties:
                                  containerName:
                                    description: 'Container name: required for volumes,
                                      optional for env vars'
                                    type: string
                                  divisor:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    description: Specifies the output format of the
                                      exposed resources, defaults to "1"
                                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                    x-kubernetes-int-or-string: true
                                  resource:
                                    description: 'Required: resource to select'
                                    type: string
                                required:
                                - resource
                                type: object
                                x-kubernetes-map-type: atomic
                              secretKeyRef:
                                description: Selects a key of a secret in the pod's
                                  namespace
                                properties:
                                  key:
                                    description: The key of the secret to select from.  Must
                                      be a valid secret key.
                                    type: string
                                  name:
                                    default: ""
                                    description: |-
                                      Name of the referent.
                                      This field is effectively required, but due to backwards compatibility is
                                      allowed to be empty. Instances of this type with an empty value here are
                                      almost certainly wrong.
                                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                    type: string
                                  optional:
                                    description: Specify whether the Secret or its
                                      key must be defined
                                    type: boolean
                                required:
                                - key
                                type: object
                                x-kubernetes-map-type: atomic
                            type: object
                        required:
                        - name
                        type: object
                      maxItems: 128
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    image:
                      description: image holds the package under /skyhook-package.
                        With no tag or digest, version is the tag.
                      maxLength: 512
                      pattern: ^[a-zA-Z0-9\[][-a-zA-Z0-9._:/@\[\]]*$
                      type: string
                    interrupt:
                      description: |-
                        interrupt makes a change take effect. With one, the node is cordoned and
                        drained before its first stage. The default is None.
                      properties:
                        services:
                          description: services are the systemd units to restart.
                          items:
                            maxLength: 255
                            pattern: ^[a-zA-Z0-9_][-a-zA-Z0-9_.:@\\]*$
                            type: string
                          maxItems: 32
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                        type:
                          description: |-
                            type is Reboot; Service, to restart systemd units; AllServices, to reload
                            sysctls; Drain, to only empty the node; or None, to leave it in service.
                          enum:
                          - Reboot
                          - Service
                          - AllServices
                          - Drain
                          - None
                          type: string
                      required:
                      - type
                      type: object
                      x-kubernetes-validations:
                      - message: services is required for type Service, and allowed
                          for no other
                        rule: (self.type == 'Service') == has(self.services)
                    name:
                      description: name identifies the package on hosts and in status.
                        A renamed package is a new one.
                      maxLength: 43
                      pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    nodeSelector:
                      description: |-
                        nodeSelector narrows the package to some of the rollout's nodes. On the others it runs
                        nothing, and packages that depend on it do not wait. The default is all.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    resources:
                      description: resources are those of the package's stage pods.
                        By default they request nothing, so that they fit on a full
                        node.
                      properties:
                        limits:
                          description: limits bound the package's scripts, and whatever
                            they start outside systemd.
                          properties:
                            cpu:
                              anyOf:
                              - type: integer
                              - type: string
                              description: cpu is in cores, such as 2 or 500m.
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                              x-kubernetes-int-or-string: true
                            memory:
                              anyOf:
                              - type: integer
                              - type: string
                              description: memory is in bytes, such as 512Mi.
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                              x-kubernetes-int-or-string: true
                          type: object
                        requests:
                          description: requests must be free on the node, or the kubelet
                            refuses the pod.
                          properties:
                            cpu:
                              anyOf:
                              - type: integer
                              - type: string
                              description: cpu is in cores, such as 2 or 500m.
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                              x-kubernetes-int-or-string: true
                            memory:
                              anyOf:
                              - type: integer
                              - type: string
                              description: memory is in bytes, such as 512Mi.
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                              x-kubernetes-int-or-string: true
                          type: object
                      type: object
                    retries:
                      default: 3
                      description: retries is how often a failed stage is tried again
                        before the node has failed for good.
                      format: int32
                      maximum: 20
                      minimum: 0
                      type: integer
                    stageTimeout:
                      default: 1h
                      description: |-
                        stageTimeout bounds each attempt at a stage; all attempts at an interrupt
                        together; pulling the image; and the wait for a node that is not Ready.
                      maxLength: 24
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration from 1s to 8760h, in h, m and
                          s, such as 30m or 48h
                        rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self)
                          >= duration('1s') && duration(self) <= duration('8760h')
                    state:
                      default: Present
                      description: |-
                        state is Present to install the package, or Absent to uninstall it.
                        Removing a package from the list leaves it on the hosts.
                      enum:
                      - Present
                      - Absent
                      type: string
                    terminationGracePeriod:
                      description: |-
                        terminationGracePeriod is how long a step may take to finish once its pod is told to stop, as by a pause.
                        By default it may go on until 30s after its stageTimeout.
                      maxLength: 24
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration from 1s to 8760h, in h, m and
                          s, such as 30m or 48h
                        rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self)
                          >= duration('1s') && duration(self) <= duration('8760h')
                    trial:
                      description: |-
                        trial has the host undo a change by itself, unless the node passes its health check in time.
                        The default is a trial for a package that has a trial hook, as the standard ones do.
                      properties:
                        mode:
                          description: mode is Required, the default, which refuses
                            a package that cannot undo its change; or Disabled.
                          enum:
                          - Required
                          - Disabled
                          type: string
                        within:
                          description: |-
                            within is how long the host waits for the next stage, or for word that the node has passed. It counts from
                            the end of a stage, or from a later boot. The default is as long as the health check may take, and at least 10m.
                          maxLength: 24
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration from 1s to 8760h, in h, m
                              and s, such as 30m or 48h
                            rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self)
                              >= duration('1s') && duration(self) <= duration('8760h')
                      type: object
                      x-kubernetes-validations:
                      - message: within has no use with mode Disabled
                        rule: '!has(self.within) || !has(self.mode) || self.mode !=
                          ''Disabled'''
                    version:
                      description: |-
                        version is the package's semantic version. A higher one runs the upgrade
                        stage, and a lower one the apply stage.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: must be a semantic version such as 1.2.0; put any
                          other tag in image
                        rule: self.matches('^v?(0|[1-9][0-9]{0,17})([.](0|[1-9][0-9]{0,17})([.](0|[1-9][0-9]{0,17})(-[-0-9A-Za-z]+([.][-0-9A-Za-z]+)*)?([+][-0-9A-Za-z]+([.][-0-9A-Za-z]+)*)?)?)?$')
                  required:
                  - image
                  - name
                  - version
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .dependsOn
                    message: a package cannot depend on itself
                    rule: '!has(self.dependsOn) || !(self.name in self.dependsOn)'
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: dependsOn names an unknown package; use the name of another
                    package of this rollout
                  rule: self.all(p, !has(p.dependsOn) || p.dependsOn.all(d, self.exists(q,
                    q.name == d)))
                - message: 'dependsOn has a cycle: two packages depend on each other;
                    remove one of the two entries'
                  rule: self.all(p, !has(p.dependsOn) || !self.exists(q, q.name !=
                    p.name && has(q.dependsOn) && q.name in p.dependsOn && p.name
                    in q.dependsOn))
              paused:
                description: |-
                  paused stops each running stage after its step, at no cost in attempts, and starts no others.
                  Stages resume once paused and disabled are both clear.
                type: boolean
              peers:
                description: peers lists the rollout's spokes, if it has several.
                  A restored hub counts those that it lacks at their limits.
                items:
                  description: |-
                    PeerGroup is those spokes of a rollout that have the same limit, as the others remember them for a hub that has lost
                    their Spokes. Each SpokeRollout names all of them, so the limit is not repeated.
                  properties:
                    cohort:
                      description: cohort is that of each one's ClusterQueue, if it
                        has one.
                      maxLength: 253
                      type: string
                    maxNodes:
                      description: maxNodes is the limit of that ClusterQueue. It
                        is unset if only the Cohorts limit the spoke.
                      format: int64
                      type: integer
                    names:
                      description: names of the Spokes, sorted.
                      items:
                        maxLength: 63
                        type: string
                      maxItems: 1000
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - names
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              priority:
                description: priority is the value of the rollout's WorkloadPriorityClass
                  on the hub.
                format: int32
                type: integer
              reapplyOnReboot:
                description: |-
                  reapplyOnReboot runs the apply and config stages again on a node that has rebooted
                  since, for changes that do not outlast a boot. Reapplying drains the node if a package has an interrupt, but never reboots it.
                type: boolean
              replaces:
                description: replaces names a rollout whose packages this one takes
                  over on the hosts, so that nothing runs again or is uninstalled.
                  That is how to rename one.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              resets:
                description: resets is what Resets of the whole spoke run again in
                  this revision.
                properties:
                  all:
                    description: all is the number of the latest Reset of all packages.
                    format: int64
                    type: integer
                  packages:
                    additionalProperties:
                      format: int64
                      type: integer
                    description: packages holds, by package, the number of the latest
                      Reset that names it.
                    maxProperties: 64
                    type: object
                type: object
              returned:
                description: |-
                  returned is set if the spoke has been rolled back to this revision. It is the lowest retry number of every node.
                  A node on which the revision had failed under a lower one is left as it was, unless a Retry names it.
                format: int64
                type: integer
              revision:
                description: revision is the PackageRollout's revision that packages
                  belongs to.
                format: int64
                minimum: 1
                type: integer
              rolloutGeneration:
                description: |-
                  rolloutGeneration is the PackageRollout's generation that this spec was made from. While the
                  spoke's wave is closed, it stays that of the packages, though other settings follow later edits.
                format: int64
                type: integer
              rolloutUID:
                description: rolloutUID is the PackageRollout's UID, or after a restore
                  its status.lineage.
                maxLength: 64
                type: string
              soaking:
                description: soaking is true while the rollout has an analysis, and
                  a later wave has yet to open. The spoke then keeps asking its queries.
                type: boolean
              spoke:
                description: spoke is the hub's name for this cluster.
                maxLength: 63
                type: string
              spokeRules:
                description: spokeRules are the Spoke's standing rules.
                properties:
                  drain:
                    description: drain holds the rules for emptying one of the cluster's
                      nodes.
                    properties:
                      steering:
                        description: |-
                          steering is Enabled, the default, or Disabled. While a busy cluster's nodes are owed a drain, they
                          have a PreferNoSchedule taint, so that new jobs prefer the others. Karpenter's nodes never get it.
                        enum:
                        - Enabled
                        - Disabled
                        type: string
                      waitFor:
                        description: 'waitFor selects pods that no rollout may evict:
                          they must end by themselves.'
                        items:
                          description: PodMatch selects pods.
                          properties:
                            namespaceSelector:
                              description: namespaceSelector narrows the match to
                                some namespaces. The default is all.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            podSelector:
                              description: podSelector selects pods by label. {} selects
                                all.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - podSelector
                          type: object
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  heldNodeLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      pattern: ^([a-zA-Z0-9]([-a-zA-Z0-9_.]*[a-zA-Z0-9])?)?$
                      type: string
                    description: heldNodeLabels are put on a node while a rollout
                      holds it, for tools that are to leave it alone meanwhile.
                    maxProperties: 16
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a label's, such as example.com/maintenance,
                        and outside fleetwright.dev
                      rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[a-zA-Z0-9]([-a-zA-Z0-9_.]{0,61}[a-zA-Z0-9])?$')
                        && !k.startsWith('fleetwright.dev/'))
                  maintenance:
                    description: maintenance holds the windows in which nodes may
                      start, and the freezes in which they may not. The default is
                      any time.
                    properties:
                      freezes:
                        description: freezes are periods in which no node starts,
                          even in a window.
                        items:
                          description: Freeze is a period in which no node starts.
                          properties:
                            end:
                              description: end is when the freeze is over. A date
                                alone includes that day. The default is never.
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a date such as 2026-12-24, or a time
                                  such as 2026-12-24T18:00
                                rule: self.matches('^2[0-9]{3}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([T
                                  ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?(Z|[-+](0[0-9]|1[0-4]):[0-5][0-9])?)?$')
                            name:
                              description: name identifies the freeze in status.
                              maxLength: 63
                              minLength: 1
                              type: string
                            start:
                              description: start is when the freeze begins. The default
                                is that it has begun.
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a date such as 2026-12-24, or a time
                                  such as 2026-12-24T18:00
                                rule: self.matches('^2[0-9]{3}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([T
                                  ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?(Z|[-+](0[0-9]|1[0-4]):[0-5][0-9])?)?$')
                          required:
                          - name
                          type: object
                        maxItems: 64
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      timeZone:
                        description: |-
                          timeZone is the IANA name of the zone that windows and freezes are in, such as
                          Europe/Berlin. With an unknown one, no node starts. The default is UTC.
                        maxLength: 64
                        type: string
                      windows:
                        description: windows are the times of the week at which nodes
                          may start. With none, that is any time.
                        items:
                          description: Window is open whenever the zone's clocks read
                            a time within it.
                          properties:
                            days:
                              description: days are those on which the window opens.
                                The default is every day.
                              items:
                                description: Days is a day such as Sat or saturday,
                                  a range such as Mon-Fri, or one of weekdays, weekends
                                  and daily, in any case.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be one English day such as Sat or
                                    saturday, one range such as Mon-Fri, or weekdays,
                                    weekends or daily
                                  rule: self.matches('^(?i)(weekdays?|weekends?|daily|(mon?|tue?|tues|wed?|weds|thu?|thurs?|fri?|sat?|sun?|(mon|tues|wednes|thurs|fri|satur|sun)days?)((
                                    ?(-|–|[.][.]) ?| to )(mon?|tue?|tues|wed?|weds|thu?|thurs?|fri?|sat?|sun?|(mon|tues|wednes|thurs|fri|satur|sun)days?))?)$')
                              maxItems: 7
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: atomic
                            end:
                              description: 'end is when the window closes: on the
                                next day, unless it is later than start. The default
                                is 24:00.'
                              maxLength: 16
                              type: string
                              x-kubernetes-validations:
                              - message: must be a time on the 24-hour clock, from
                                  00:00 to 24:00, such as 22:00
                                rule: self.matches('^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)$')
                            start:
                              description: start is when the window opens. The default
                                is 00:00.
                              maxLength: 16
                              type: string
                              x-kubernetes-validations:
                              - message: a window cannot start at 24:00; use 00:00
                                  of the next day
                                rule: '!self.startsWith(''24'')'
                              - message: must be a time on the 24-hour clock, from
                                  00:00 to 24:00, such as 22:00
                                rule: self.matches('^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)$')
                          type: object
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  marks:
                    description: marks adds to the built-in signs by which another
                      tool has a node.
                    items:
                      description: NodeMark is a sign on a Node that another tool
                        has it.
                      properties:
                        key:
                          description: key is that of the label, annotation or taint,
                            or the condition's type.
                          maxLength: 317
                          minLength: 1
                          type: string
                        kind:
                          description: |-
                            kind is Planned, for maintenance; Fault, for a node that was found broken, which fails one
                            that a rollout is changing; or Termination, for a node that is being removed on purpose.
                          enum:
                          - Planned
                          - Fault
                          - Termination
                          type: string
                        place:
                          description: place is Label, Annotation, Taint or Condition.
                          enum:
                          - Label
                          - Annotation
                          - Taint
                          - Condition
                          type: string
                        tool:
                          description: tool names the tool in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        values:
                          description: values lists those that count. The default
                            is any, and for a condition True.
                          items:
                            maxLength: 63
                            pattern: ^[ -~]*$
                            type: string
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: set
                      required:
                      - key
                      - kind
                      - place
                      - tool
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      maxUnavailable is the most nodes that may be down for any reason (held by a rollout, not Ready,
                      or cordoned) for another to start: a count, or a percentage of all the cluster's nodes,
                      rounded down and at least 1. Nodes that wait under the startup taint do not count. The default is no limit.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be an unquoted count from 1 to 100000, or a whole
                        percentage from 1% to 100%
                      rule: 'type(self) == int ? (self >= 1 && self <= 100000) : self.matches(''^(100|[1-9][0-9]?)%$'')'
                  startupTaintKey:
                    description: |-
                      startupTaintKey is the key of the taint that keeps work off a new node until
                      the rollouts with startup.required are done there. The default is fleetwright.dev/startup.
                    maxLength: 316
                    pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[a-zA-Z0-9]([-a-zA-Z0-9_.]{0,61}[a-zA-Z0-9])?$
                    type: string
                type: object
              startup:
                description: startup says what the rollout does about nodes that join
                  a cluster.
                properties:
                  cordonAfter:
                    description: cordonAfter swaps the startup taint for a cordon,
                      which someone else is to lift.
                    type: boolean
                  required:
                    description: |-
                      required keeps the Spoke's startup taint on a selected node until it has this revision.
                      While such a node is new and runs no workload, it is prepared at once, and takes no quota.
                    type: boolean
                  taintNewNodes:
                    description: taintNewNodes puts the startup taint on selected
                      nodes that join without it. A pod can land first, so prefer
                      to register nodes with the taint.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: 'taintNewNodes and cordonAfter need required: true'
                  rule: (has(self.required) && self.required) || !((has(self.taintNewNodes)
                    && self.taintNewNodes) || (has(self.cordonAfter) && self.cordonAfter))
              tolerations:
                description: tolerations let the rollout onto tainted nodes. Any other
                  NoSchedule or NoExecute taint makes a node wait.
                items:
                  description: |-
                    The pod this Toleration is attached to tolerates any taint that matches
                    the triple <key,value,effect> using the matching operator <operator>.
                  properties:
                    effect:
                      description: |-
                        Effect indicates the taint effect to match. Empty means match all taint effects.
                        When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: |-
                        Key is the taint key that the toleration applies to. Empty means match all taint keys.
                        If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                      type: string
                    operator:
                      description: |-
                        Operator represents a key's relationship to the value.
                        Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                        Exists is equivalent to wildcard for value, so that a pod can
                        tolerate all taints of a particular category.
                        Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                      type: string
                    tolerationSeconds:
                      description: |-
                        TolerationSeconds represents the period of time the toleration (which must be
                        of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                        it is not set, which means tolerate the taint forever (do not evict). Zero and
                        negative values will be treated as 0 (evict immediately) by the system.
                      format: int64
                      type: integer
                    value:
                      description: |-
                        Value is the taint value the toleration matches to.
                        If the operator is Exists, the value should be empty, otherwise just a regular string.
                      type: string
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              verify:
                description: verify rises with each Verify. A host that was last verified
                  under a lower number is verified again.
                format: int64
                type: integer
            required:
            - nodeSelector
            - packages
            - revision
            - rolloutGeneration
            - rolloutUID
            - spoke
            type: object
          status:
            description: status holds the batch records and a summary.
            properties:
              actionsHash:
                description: actionsHash is the fingerprint of the nodeActions and
                  Resets that this status describes.
                maxLength: 64
                type: string
              analysis:
                description: analysis is how spec.healthCheck.analysis stands. It
                  is unset until a node has been changed.
                properties:
                  basis:
                    description: basis changes with each batch that ends. Only a question
                      that was asked since then can pass.
                    maxLength: 64
                    type: string
                  message:
                    description: message names the query that has not passed, and
                      why.
                    maxLength: 1024
                    type: string
                  outcome:
                    description: |-
                      outcome is Pending, until there is an answer since the last batch; Passed; Inconclusive; or Failed.
                      Failed stands until the revision or the queries change, or batches are reset.
                    enum:
                    - Pending
                    - Passed
                    - Inconclusive
                    - Failed
                    type: string
                  scope:
                    description: scope is the fingerprint of the revision, the queries
                      and the latest Reset of batches.
                    maxLength: 64
                    type: string
                required:
                - outcome
                - scope
                type: object
              awaitsFix:
                description: |-
                  awaitsFix is true while a node keeps its slot because it has failed, or its stage
                  cannot start. The hub then sends a new revision at once, whatever the spoke's wave.
                type: boolean
              away:
                description: |-
                  away is the number of other selected nodes that still need this revision, and that
                  another tool has, that were not Ready before the revision came to them, or that have drifted.
                format: int32
                type: integer
              batchReset:
                description: batchReset is the highest spec.batchReset that the spoke
                  has carried out.
                format: int64
                type: integer
              batches:
                description: batches records each batch from before its first claim
                  until it has ended and its grant is gone.
                items:
                  description: BatchRecord is the spoke's record of one batch.
                  properties:
                    batchReset:
                      description: batchReset is the status's batchReset when the
                        nodes were picked.
                      format: int64
                      type: integer
                    compartment:
                      description: compartment names the compartment that the nodes
                        came from.
                      maxLength: 63
                      type: string
                    job:
                      description: job names the PackageJob. A batch that rides, or
                        of new nodes, has none, and this is a name of its own.
                      maxLength: 63
                      type: string
                    keptNodes:
                      description: keptNodes is the number of slots that the batch
                        still needs. It only falls.
                      format: int32
                      type: integer
                    lends:
                      description: lends is true while a further rollout may start
                        on the nodes that this batch has passed on.
                      type: boolean
                    makesRoom:
                      description: makesRoom is true once the batch lets go of its
                        last nodes, which are busy and untouched, so that a larger
                        one can follow.
                      type: boolean
                    message:
                      description: message says what the batch does or waits for.
                      maxLength: 4096
                      type: string
                    nodes:
                      description: nodes lists the nodes picked, by name. One that
                        has given its slot to another is left out.
                      items:
                        description: BatchNode is one node of a batch.
                        properties:
                          domain:
                            description: domain is the value that the label batches.topologyKey
                              had when the node was picked.
                            maxLength: 63
                            type: string
                          excused:
                            description: excused is true for a newcomer that was picked
                              after the revision was complete on the spoke.
                            type: boolean
                          givesWay:
                            description: givesWay is true while the node, which is
                              busy and untouched, is being let go for one that is
                              idle, or drained.
                            type: boolean
                          keepsOrder:
                            description: keepsOrder is true if another batch has picked
                              the node too, so that this one cannot hand its order
                              back.
                            type: boolean
                          name:
                            description: name of the node.
                            maxLength: 253
                            type: string
                          order:
                            description: order is the node's SKYHOOK_NODE_ORDER.
                            format: int32
                            type: integer
                          outcome:
                            description: outcome is how the node left the batch. It
                              is unset while the node is held.
                            enum:
                            - Preparing
                            - Draining
                            - Changing
                            - Offered
                            - Holding
                            - Succeeded
                            - Failed
                            - Skipped
                            - Released
                            type: string
                          passedOn:
                            description: passedOn is true while the node, which has
                              passed, stays out of service for other rollouts.
                            type: boolean
                          revisionID:
                            description: revisionID is set if the node has moved on
                              to a newer revision than the batch's, and order is its
                              place in that.
                            maxLength: 96
                            type: string
                          scored:
                            description: scored is true once the node has counted
                              towards its compartment's tally.
                            type: boolean
                          slot:
                            description: 'slot is set if the node rides: it names
                              the job of the rollout that has drained it.'
                            maxLength: 63
                            type: string
                          started:
                            description: started is true once a pod was evicted from
                              the node, or a stage began on it.
                            type: boolean
                        required:
                        - name
                        - order
                        type: object
                      maxItems: 1000
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    reason:
                      description: reason is Running; Holding, when only failed nodes
                        are left, or those on which another rollout is stuck; or at
                        the end Succeeded, Failed or Withdrawn.
                      enum:
                      - Running
                      - Holding
                      - Succeeded
                      - Failed
                      - Withdrawn
                      type: string
                    revisionID:
                      description: revisionID is the revision that the nodes were
                        picked for.
                      maxLength: 96
                      type: string
                    rides:
                      description: rides is true for a batch of nodes that other rollouts
                        have drained. They are on those rollouts' slots, so it needs
                        no grant.
                      type: boolean
                    scored:
                      description: scored is true once the batch has ceased to run.
                        A failed node that takes a fix does not make it count again.
                      type: boolean
                    startup:
                      description: startup is true for a batch of new nodes under
                        the startup taint, which needs no grant.
                      type: boolean
                    waitingNodes:
                      description: waitingNodes is the number of its nodes that are
                        untouched, and wait for something that may take long.
                      format: int32
                      type: integer
                  required:
                  - job
                  - keptNodes
                  - reason
                  - revisionID
                  type: object
                maxItems: 2048
                type: array
                x-kubernetes-list-map-keys:
                - job
                x-kubernetes-list-type: map
              canary:
                description: canary is how spec.batches.canary stands.
                properties:
                  healthyTime:
                    description: healthyTime is when a canary last ceased to be sick.
                      The soak starts no sooner.
                    format: date-time
                    type: string
                  passed:
                    description: passed is true once the first canaries have soaked.
                      A kind that had none then holds back only its own nodes.
                    type: boolean
                  passedKinds:
                    description: passedKinds holds a fingerprint of each kind whose
                      canaries have soaked, until the revision is complete.
                    items:
                      maxLength: 16
                      type: string
                    maxItems: 5000
                    type: array
                    x-kubernetes-list-type: atomic
                  scope:
                    description: scope is the fingerprint of the revision, the node
                      selectors and the latest Reset of the spoke's packages.
                    maxLength: 64
                    type: string
                  sickNodes:
                    description: sickNodes names the first canaries that are not healthy.
                      No soak runs meanwhile.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 10
                    type: array
                    x-kubernetes-list-type: atomic
                  soakEndTime:
                    description: soakEndTime is set while canary nodes soak.
                    format: date-time
                    type: string
                  startTime:
                    description: startTime is when the scope last changed within the
                      revision. A node that passed before is no canary.
                    format: date-time
                    type: string
                type: object
              compartments:
                description: compartments says how batches stand in each compartment
                  that has nodes. The one with no name is for the nodes that are in
                  none.
                items:
                  description: CompartmentStatus is how batches stand in one compartment.
                  properties:
                    failedBatches:
                      description: failedBatches is the number of batches in a row
                        that have missed the strategy's batchThreshold.
                      format: int32
                      type: integer
                    lastBatchNodes:
                      description: lastBatchNodes is the number of nodes that succeeded
                        or failed in the last batch.
                      format: int32
                      type: integer
                    maxNodes:
                      description: maxNodes is the compartment's budget, as a count.
                      format: int32
                      type: integer
                    name:
                      description: name of the compartment. It is unset for the nodes
                        that are in none.
                      maxLength: 63
                      type: string
                    nextBatchNodes:
                      description: nextBatchNodes is the number of nodes that a new
                        batch could take now.
                      format: int32
                      type: integer
                    nodes:
                      description: nodes sums up the compartment's nodes.
                      properties:
                        drifted:
                          description: drifted is the number of nodes that had this
                            revision, and whose hosts were found to differ from it.
                            They are not updated.
                          format: int32
                          type: integer
                        excused:
                          description: |-
                            excused is the number of the failed nodes that do not count toward the failure policy:
                            newcomers and repaired nodes that turned sick when the revision had long been complete on their spoke.
                          format: int32
                          type: integer
                        failed:
                          description: failed is the number of nodes on which this
                            revision has failed for good.
                          format: int32
                          type: integer
                        held:
                          description: |-
                            held is the number of nodes that a batch holds now, failed and cordoned ones included,
                            and new ones that are being prepared with no quota.
                          format: int32
                          type: integer
                        selected:
                          description: selected is the number of nodes that match
                            the node selector.
                          format: int32
                          type: integer
                        skipped:
                          description: skipped is the number of nodes that are left
                            without this revision on purpose.
                          format: int32
                          type: integer
                        updated:
                          description: updated is the number of selected nodes that
                            have this revision.
                          format: int32
                          type: integer
                      required:
                      - failed
                      - held
                      - selected
                      - skipped
                      - updated
                      type: object
                    round:
                      description: round is the tally, in the mode Rolling, of the
                        nodes that have ended since the strategy last judged a batch's
                        worth.
                      properties:
                        failed:
                          description: failed is the number of them that failed.
                          format: int32
                          type: integer
                        succeeded:
                          description: succeeded is the number of them that were updated.
                          format: int32
                          type: integer
                      type: object
                    smallestDomain:
                      description: smallestDomain is set if a new batch of fewer nodes
                        could take none.
                      properties:
                        name:
                          description: name is the label's value.
                          maxLength: 63
                          type: string
                        nodes:
                          description: nodes is how many they are.
                          format: int32
                          maximum: 1000
                          minimum: 1
                          type: integer
                      required:
                      - name
                      - nodes
                      type: object
                    stopped:
                      description: stopped is true while the failed batches have reached
                        the strategy's failureThreshold.
                      type: boolean
                  required:
                  - maxNodes
                  - nodes
                  type: object
                maxItems: 513
                type: array
                x-kubernetes-list-type: atomic
              doubt:
                description: |-
                  doubt says why no later wave is to open just now: a watched node is sick
                  and would stop the revision if it stayed so, or the analysis has no answer.
                maxLength: 512
                type: string
              failedNodes:
                description: failedNodes lists the nodes on which this revision has
                  failed, those that are gone included.
                items:
                  description: FailedNode is a node on which a revision has failed.
                    It outlasts the Node, so that removing a broken machine does not
                    let the revision go on to the next.
                  properties:
                    compartment:
                      description: compartment names the one that the node was in.
                      maxLength: 63
                      type: string
                    excused:
                      description: |-
                        excused is true for a newcomer that failed after the revision was complete on the spoke, and for a late node
                        while it is among nodes.excused. Once lost, it counts as nothing.
                      type: boolean
                    late:
                      description: late is true for a node that took the revision
                        when that had long been complete on the spoke, and turned
                        sick.
                      type: boolean
                    lost:
                      description: lost is true once the Node is gone. It still counts
                        as selected and failed, until a Skip names it.
                      type: boolean
                    message:
                      description: message is the start of why it failed.
                      maxLength: 256
                      type: string
                    name:
                      description: name of the node.
                      maxLength: 253
                      type: string
                    retry:
                      description: retry is the number of the latest Retry or Reset
                        that the failure has answered.
                      format: int64
                      type: integer
                    uid:
                      description: uid tells the Node from a later one of the same
                        name.
                      maxLength: 64
                      type: string
                  required:
                  - name
                  - uid
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              firstBatch:
                description: firstBatch says when the first batch started for the
                  present revision and selectors.
                properties:
                  complete:
                    description: complete is true once the nodes that were there then
                      have been dealt with, some node was updated, and any analysis
                      has passed.
                    type: boolean
                  completionTime:
                    description: completionTime is since when. If it is unset though
                      complete is true, that was long ago.
                    format: date-time
                    type: string
                  scope:
                    description: scope is the fingerprint of the revision and the
                      node selectors.
                    maxLength: 64
                    type: string
                  time:
                    description: time is when the batch started.
                    format: date-time
                    type: string
                required:
                - scope
                - time
                type: object
              freeOrders:
                description: freeOrders holds the places below nextOrder that were
                  handed back unused, lowest first.
                items:
                  format: int32
                  type: integer
                maxItems: 5000
                type: array
                x-kubernetes-list-type: set
              healthy:
                description: 'healthy is the number of nodes that speak for this revision:
                  they have it, and are healthy now.'
                format: int32
                type: integer
              images:
                description: images are those that the first nodes of this spoke have
                  pulled, or else the fleet's. Nodes are held to spec.images first.
                items:
                  description: ImagePin is what a package's image was on one platform,
                    when a node first pulled it.
                  properties:
                    digest:
                      description: digest is what the node's container runtime reported,
                        if anything.
                      maxLength: 135
                      type: string
                    files:
                      description: files is the fingerprint of the package's files
                        in the image, if the agent could read them.
                      maxLength: 64
                      type: string
                    hasPreflight:
                      description: hasPreflight is true if the package has a preflight
                        hook.
                      type: boolean
                    hasTrial:
                      description: hasTrial is true if the package has a trial hook.
                      type: boolean
                    imageHash:
                      description: imageHash is the fingerprint of the image's name
                        and tag. A pin outlasts a revision that changes neither.
                      maxLength: 64
                      type: string
                    package:
                      description: package names the package.
                      maxLength: 43
                      pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    platform:
                      description: platform is the node's architecture, such as amd64.
                      maxLength: 63
                      type: string
                    pullable:
                      description: pullable is true if the runtime knew the digest
                        under the image's own repository, so that a pod can ask for
                        it.
                      type: boolean
                  required:
                  - imageHash
                  - package
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              inLine:
                description: inLine names the nodes that another rollout has drained
                  and offers, and that this one is to take once it has room.
                items:
                  maxLength: 253
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              lastOverride:
                description: lastOverride is the last use of spec.maintenanceOverride,
                  for the hub to record.
                properties:
                  ignored:
                    description: ignored is what the override set aside.
                    enum:
                    - Windows
                    - WindowsAndFreezes
                    type: string
                  reason:
                    description: reason is the override's.
                    maxLength: 256
                    type: string
                  revision:
                    description: revision is the revision that the nodes were to get.
                    format: int64
                    type: integer
                  time:
                    description: time is when that first happened.
                    format: date-time
                    type: string
                required:
                - ignored
                - reason
                - revision
                - time
                type: object
              message:
                description: message says what the spoke does or waits for.
                maxLength: 4096
                type: string
              newcomers:
                description: newcomers is the number of selected nodes that still
                  need this revision, and joined after its first batch.
                format: int32
                type: integer
              nextBatchNodes:
                description: nextBatchNodes is the number of nodes that new batches
                  could take now, over all compartments.
                format: int32
                type: integer
              nextOrder:
                description: nextOrder is the next SKYHOOK_NODE_ORDER of this revision.
                format: int32
                type: integer
              nodes:
                description: nodes sums up the selected nodes.
                properties:
                  drifted:
                    description: drifted is the number of nodes that had this revision,
                      and whose hosts were found to differ from it. They are not updated.
                    format: int32
                    type: integer
                  excused:
                    description: |-
                      excused is the number of the failed nodes that do not count toward the failure policy:
                      newcomers and repaired nodes that turned sick when the revision had long been complete on their spoke.
                    format: int32
                    type: integer
                  failed:
                    description: failed is the number of nodes on which this revision
                      has failed for good.
                    format: int32
                    type: integer
                  held:
                    description: |-
                      held is the number of nodes that a batch holds now, failed and cordoned ones included,
                      and new ones that are being prepared with no quota.
                    format: int32
                    type: integer
                  selected:
                    description: selected is the number of nodes that match the node
                      selector.
                    format: int32
                    type: integer
                  skipped:
                    description: skipped is the number of nodes that are left without
                      this revision on purpose.
                    format: int32
                    type: integer
                  updated:
                    description: updated is the number of selected nodes that have
                      this revision.
                    format: int32
                    type: integer
                required:
                - failed
                - held
                - selected
                - skipped
                - updated
                type: object
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              outlook:
                description: outlook says when the spoke is to be done, and when it
                  is expected to be. It is unset while the revision is not open here.
                properties:
                  askTime:
                    description: askTime is since when the spoke has waited for a
                      grant, while the number of its slots has stayed the same.
                    format: date-time
                    type: string
                  estimate:
                    description: estimate is unset if no node is left to do.
                    properties:
                      deadline:
                        description: deadline is set with finishWithin.
                        format: date-time
                        type: string
                      endTime:
                        description: endTime is unset if it is unknown.
                        format: date-time
                        type: string
                      late:
                        description: late is true if the deadline will be missed,
                          or has been, unless something changes.
                        type: boolean
                      message:
                        description: message names the jobs or the limit that decide
                          the end, or says why it is unknown or late.
                        maxLength: 256
                        type: string
                    type: object
                  nodeSeconds:
                    description: nodeSeconds is how long a node takes once it is empty,
                      as measured here. It is 0 until one has passed.
                    format: int32
                    type: integer
                  openTime:
                    description: |-
                      openTime is when the revision, or its last Reset, opened here. finishWithin counts from it.
                      It starts again when finishWithin is added, and when a node needs the revision after all were done.
                    format: date-time
                    type: string
                  scope:
                    description: scope is the fingerprint of the revision, the node
                      selectors and the last Reset.
                    maxLength: 64
                    type: string
                  slots:
                    description: slots is how many nodes the quota was last seen to
                      allow at once. It is 0 until a grant has fallen short, or failed
                      to come.
                    format: int32
                    type: integer
                required:
                - openTime
                type: object
              reason:
                description: reason is the rollout's state on this spoke, in a word.
                maxLength: 63
                type: string
              reservedOrders:
                additionalProperties:
                  format: int32
                  type: integer
                description: reservedOrders holds, by node, the places in this revision
                  that no NodeState records yet.
                maxProperties: 5000
                type: object
              revisionID:
                description: revisionID is the revision that this status describes.
                maxLength: 96
                type: string
              rolloutGeneration:
                description: rolloutGeneration is the PackageRollout's generation
                  that this status describes.
                format: int64
                type: integer
              sickness:
                description: sickness counts the sick among the selected nodes, with
                  and without this revision.
                properties:
                  others:
                    description: others counts those that it has not touched.
                    properties:
                      nodes:
                        description: nodes is the size of the group.
                        format: int32
                        type: integer
                      sick:
                        description: sick is the number of them that are sick now.
                        format: int32
                        type: integer
                    required:
                    - nodes
                    - sick
                    type: object
                  updated:
                    description: updated counts the nodes that have the revision.
                    properties:
                      nodes:
                        description: nodes is the size of the group.
                        format: int32
                        type: integer
                      sick:
                        description: sick is the number of them that are sick now.
                        format: int32
                        type: integer
                    required:
                    - nodes
                    - sick
                    type: object
                required:
                - others
                - updated
                type: object
              steers:
                description: steers is true while new jobs are to prefer the nodes
                  that this rollout owes no drain.
                type: boolean
              unfinishedNodes:
                description: unfinishedNodes lists the nodes that were let go half
                  changed, as for another tool. One that vanishes has failed.
                items:
                  description: FailedNode is a node on which a revision has failed.
                    It outlasts the Node, so that removing a broken machine does not
                    let the revision go on to the next.
                  properties:
                    compartment:
                      description: compartment names the one that the node was in.
                      maxLength: 63
                      type: string
                    excused:
                      description: |-
                        excused is true for a newcomer that failed after the revision was complete on the spoke, and for a late node
                        while it is among nodes.excused. Once lost, it counts as nothing.
                      type: boolean
                    late:
                      description: late is true for a node that took the revision
                        when that had long been complete on the spoke, and turned
                        sick.
                      type: boolean
                    lost:
                      description: lost is true once the Node is gone. It still counts
                        as selected and failed, until a Skip names it.
                      type: boolean
                    message:
                      description: message is the start of why it failed.
                      maxLength: 256
                      type: string
                    name:
                      description: name of the node.
                      maxLength: 253
                      type: string
                    retry:
                      description: retry is the number of the latest Retry or Reset
                        that the failure has answered.
                      format: int64
                      type: integer
                    uid:
                      description: uid tells the Node from a later one of the same
                        name.
                      maxLength: 64
                      type: string
                  required:
                  - name
                  - uid
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              unknownNodes:
                description: unknownNodes holds the places in spec.nodeActions, from
                  0, of the nodes that the spoke does not have.
                items:
                  format: int32
                  type: integer
                maxItems: 5000
                type: array
                x-kubernetes-list-type: atomic
              verification:
                description: verification is how far the latest Verify has come.
                properties:
                  clean:
                    description: clean is the number on which all files and checks
                      are right.
                    format: int32
                    type: integer
                  drifted:
                    description: drifted is the number on which some are not.
                    format: int32
                    type: integer
                  leftOut:
                    description: leftOut is the number that are held, not Ready, with
                      another tool, or without the revision.
                    format: int32
                    type: integer
                  number:
                    description: number is that of the Verify.
                    format: int64
                    type: integer
                  pending:
                    description: pending is the number that are yet to be verified.
                    format: int32
                    type: integer
                  unanswered:
                    description: unanswered is the number that could not be asked.
                    format: int32
                    type: integer
                  unverifiable:
                    description: unverifiable is the number with no drift, but with
                      a package that has neither files nor checks.
                    format: int32
                    type: integer
                required:
                - number
                type: object
              yieldedNodes:
                additionalProperties:
                  type: string
                description: yieldedNodes holds, by node, the rollout of higher priority
                  that this one has let it go for.
                maxProperties: 5000
                type: object
            required:
            - nextBatchNodes
            - nextOrder
            - nodes
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name takes up to 63 characters, because it becomes a label
            value
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
