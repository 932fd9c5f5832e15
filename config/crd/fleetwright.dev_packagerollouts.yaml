---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.1
  name: packagerollouts.fleetwright.dev
spec:
  group: fleetwright.dev
  names:
    categories:
    - fleetwright
    kind: PackageRollout
    listKind: PackageRolloutList
    plural: packagerollouts
    shortNames:
    - pkgro
    singular: packagerollout
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.revision
      name: Revision
      type: integer
    - jsonPath: .status.wave
      name: Wave
      type: string
    - jsonPath: .status.nodes.updated
      name: Updated
      type: integer
    - jsonPath: .status.nodes.selected
      name: Nodes
      type: integer
    - jsonPath: .status.nodes.held
      name: Held
      priority: 1
      type: integer
    - jsonPath: .status.nodes.failed
      name: Failed
      priority: 1
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          PackageRollout says which packages go on which nodes of which spokes, and how
          fast. Deleting it lets started nodes finish, and then follows spec.deletionPolicy.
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
            description: spec is the desired state of the selected nodes.
            properties:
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
              deletionPolicy:
                default: Leave
                description: |-
                  deletionPolicy is Leave, for the packages to stay on the hosts when the rollout is deleted; or
                  Uninstall, for a last revision that takes them off the selected nodes, under the same budget.
                enum:
                - Leave
                - Uninstall
                type: string
              dependsOn:
                description: dependsOn names other rollouts whose current revision
                  must come first.
                items:
                  description: RolloutDependency is another rollout that comes first.
                  properties:
                    name:
                      description: name of the object.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    scope:
                      default: Spoke
                      description: |-
                        scope is where the other rollout must be done before this one starts on a
                        node: on that Node; on its whole Spoke as well; or in the whole Fleet as well.
                      enum:
                      - Node
                      - Spoke
                      - Fleet
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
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
              priorityClassName:
                description: priorityClassName names the Kueue WorkloadPriorityClass
                  of the rollout's batches.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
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
              spokeSelector:
                description: spokeSelector selects Spokes by label. {} selects all.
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
              waves:
                description: |-
                  waves orders the spokes. A spoke belongs to the first wave that selects it,
                  or else goes last, and keeps its old revision until its wave opens.
                items:
                  description: Wave is a group of spokes that take a revision together.
                  properties:
                    approval:
                      default: Automatic
                      description: |-
                        approval is Manual to keep the wave closed until a RolloutAction approves it for the revision.
                        An Automatic one needs that too, unless a node of an earlier wave has the revision and is healthy.
                      enum:
                      - Automatic
                      - Manual
                      type: string
                    failurePolicy:
                      description: failurePolicy replaces the rollout's limit on failed
                        spokes, for the spokes of this wave.
                      properties:
                        maxFailedSpokes:
                          anyOf:
                          - type: integer
                          - type: string
                          description: |-
                            maxFailedSpokes is the number, or percentage rounded down, of the wave's
                            spokes that may fail. With one more, no batch is queued for any spoke.
                          pattern: ^(100|[1-9]?[0-9])%$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be a count from 0 to 100000, or a whole
                              percentage from 0% to 100%
                            rule: type(self) in [string] || (self >= 0 && self <=
                              100000)
                      type: object
                    maxConcurrentSpokes:
                      anyOf:
                      - type: integer
                      - type: string
                      description: |-
                        maxConcurrentSpokes is the most spokes of the wave that are under way at once: a count,
                        or a percentage of its spokes, rounded down and at least 1. The default is all.
                      pattern: ^(100|[1-9][0-9]?)%$
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: must be a count from 1 to 100000, or a whole percentage
                          from 1% to 100%
                        rule: type(self) in [string] || (self >= 1 && self <= 100000)
                    name:
                      description: name identifies the wave in status and in approvals.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    soak:
                      description: soak is how long the next wave waits after this
                        one is complete.
                      maxLength: 24
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration from 1s to 8760h, in h, m and
                          s, such as 30m or 48h
                        rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self)
                          >= duration('1s') && duration(self) <= duration('8760h')
                    spokeSelector:
                      description: spokeSelector selects the wave's spokes from among
                        the rollout's.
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
                  - name
                  - spokeSelector
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            required:
            - nodeSelector
            - packages
            - spokeSelector
            type: object
          status:
            default:
              observedGeneration: 0
            description: status is how far the rollout has come, and what it waits
              for.
            properties:
              actionsHash:
                description: actionsHash is the fingerprint of the revision's RolloutActions
                  that the hub has seen.
                maxLength: 64
                type: string
              conditions:
                description: conditions are Ready, Reconciling, Stalled and Complete.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              defaultsVersion:
                description: defaultsVersion is the version of the API's defaults
                  that the hub has brought the stored spec up to.
                format: int32
                type: integer
              history:
                description: history lists the recent revisions, oldest first.
                items:
                  description: RevisionSummary is one revision in a rollout's history.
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
                      description: images are those that its first nodes ran, and
                        that all others are to run.
                      items:
                        description: ImagePin is what a package's image was on one
                          platform, when a node first pulled it.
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
                            description: hasPreflight is true if the package has a
                              preflight hook.
                            type: boolean
                          hasTrial:
                            description: hasTrial is true if the package has a trial
                              hook.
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
                            description: platform is the node's architecture, such
                              as amd64.
                            maxLength: 63
                            type: string
                          pullable:
                            description: pullable is true if the runtime knew the
                              digest under the image's own repository, so that a pod
                              can ask for it.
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
                      description: rollback is set if failurePolicy.onFailure has
                        undone it in a wave.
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
              learning:
                description: learning is set once the hub has learned from a spoke
                  what it had lost, as after a restore.
                properties:
                  generation:
                    description: generation is the latest of an earlier hub that a
                      spoke has shown.
                    format: int64
                    type: integer
                  generationOffset:
                    description: generationOffset is added to metadata.generation
                      for the spokes, so that it comes after all of an earlier hub.
                    format: int64
                    type: integer
                  unconfirmed:
                    description: unconfirmed is true while the spec may be older than
                      what was learned.
                    type: boolean
                  unheardSpokes:
                    description: unheardSpokes names those that had halted the revision,
                      and have yet to say how they stand. It stays halted until they
                      do.
                    items:
                      maxLength: 63
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              ledgerHash:
                description: ledgerHash is the fingerprint of the ledger of RolloutActions
                  that this status follows.
                maxLength: 64
                type: string
              leftSpokes:
                description: leftSpokes lists those that have left the rollout, and
                  may still have its SpokeRollout. The hub deletes that when it can.
                items:
                  description: LeftSpoke is a spoke that the hub saw leave a rollout.
                  properties:
                    name:
                      description: name of the Spoke.
                      maxLength: 63
                      type: string
                    time:
                      description: time is when it left.
                      format: date-time
                      type: string
                  required:
                  - name
                  - time
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              lineage:
                description: lineage is the UID under which the spokes know the rollout,
                  if that is not its own, as after a restore.
                maxLength: 64
                type: string
              maintenanceOverrides:
                description: maintenanceOverrides records the last uses of spec.maintenanceOverride,
                  oldest first. They outlast it, and their revisions.
                items:
                  description: OverrideRecord is the use of an override throughout
                    the fleet.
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
                      description: revision is the revision that the nodes were to
                        get.
                      format: int64
                      type: integer
                    spokes:
                      description: spokes names those that were outside their windows,
                        or frozen.
                      items:
                        maxLength: 63
                        type: string
                      maxItems: 1000
                      type: array
                      x-kubernetes-list-type: set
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
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              maxSpecBytes:
                description: maxSpecBytes is the size that the spec may have. It is
                  above the usual limit only for a rollout that was larger before
                  there was one.
                format: int32
                type: integer
              nodeSelectorHash:
                description: nodeSelectorHash is the fingerprint of the node selectors.
                maxLength: 64
                type: string
              nodes:
                description: nodes sums up all spokes.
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
              past:
                description: past tells an old backup or snapshot of the rollout from
                  the present. The spokes keep a copy.
                properties:
                  deleted:
                    description: deleted lists the lineages of earlier rollouts of
                      this name, whose deletion the hub saw.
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
                    description: halt is the last change in which spokes halt a revision
                      by their failures.
                    properties:
                      revision:
                        description: revision is the one that they halt.
                        format: int64
                        type: integer
                      spokes:
                        description: spokes names the first of them. It is empty once
                          the revision goes on.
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
                    description: revisions lists the latest revisions, oldest first.
                      A number that a restored hub has given again is there twice.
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
                      the present one last. They leave out paused, disabled and maintenanceOverride.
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
                    description: suspension is the last change in whether the rollout
                      is paused or disabled.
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
                description: |-
                  revision counts changes to what runs on hosts, from 1. Edits to selectors,
                  budgets, timeouts or paused make no revision.
                format: int64
                type: integer
              revisionHash:
                description: revisionHash is the fingerprint of the revision's packages.
                maxLength: 64
                type: string
              rollback:
                description: rollback is set once failurePolicy.onFailure has undone
                  this revision in a wave.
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
                    description: waves names those that return. It is empty for a
                      rollout with no waves.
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
                  this one returns, if it is a rollback.
                format: int64
                type: integer
              round:
                description: round counts the times that a wider node selector has
                  started this revision's waves again.
                format: int32
                type: integer
              scope:
                description: scope repeats the node selectors of a rollout with waves,
                  to tell a wider one from a narrower one.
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
                    description: packages lists those that have a nodeSelector of
                      their own.
                    items:
                      description: PackageScope is which of a rollout's nodes are
                        to have one package.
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
              spokes:
                description: spokes sums up each selected spoke.
                items:
                  description: SpokeProgress is how far a rollout has come on one
                    spoke.
                  properties:
                    analysis:
                      description: analysis is the outcome of the spoke's analysis
                        for this revision, as last seen.
                      enum:
                      - Pending
                      - Passed
                      - Inconclusive
                      - Failed
                      type: string
                    completionTime:
                      description: completionTime is when every selected node had
                        first been dealt with in this revision.
                      format: date-time
                      type: string
                    estimate:
                      description: estimate is when the spoke is expected to be done,
                        as last seen. It is unset if it has nothing left to do.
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
                    kept:
                      description: kept is set while the spoke stays on an earlier
                        revision, or on narrower node selectors, until the present
                        ones open there.
                      properties:
                        complete:
                          description: complete is true if the spoke had completed
                            it, so that nodes which join still get it.
                          type: boolean
                        generation:
                          description: generation is the rollout's last that the spoke
                            was let go ahead with.
                          format: int64
                          type: integer
                        revision:
                          description: revision is the one that it keeps. If that
                            is the present one, it keeps narrower node selectors.
                          format: int64
                          type: integer
                        rolledBack:
                          description: rolledBack is true if the spoke had left it,
                            and failurePolicy.onFailure has sent it back.
                          type: boolean
                      required:
                      - generation
                      - revision
                      type: object
                    learned:
                      description: learned is true once the hub has seen the spoke's
                        SpokeRollout, and taken in how far that was let go.
                      type: boolean
                    message:
                      description: message says what the spoke does or waits for.
                      maxLength: 512
                      type: string
                    name:
                      description: name of the Spoke.
                      maxLength: 63
                      type: string
                    nodes:
                      description: nodes sums up the spoke's nodes, as last seen.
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
                    open:
                      description: |-
                        open is true while batches may be queued for the spoke: its wave is open, the rollouts that come
                        first are complete, and not too many spokes have failed. With kept, they are for what it keeps.
                      type: boolean
                    reason:
                      description: reason is the spoke's state in a word.
                      maxLength: 63
                      type: string
                    reset:
                      description: reset is the number of the latest Reset that runs
                        packages again on the whole spoke. A new one clears startTime
                        and completionTime.
                      format: int64
                      type: integer
                    soakEndTime:
                      description: soakEndTime is set while the spoke's canary nodes
                        soak.
                      format: date-time
                      type: string
                    startTime:
                      description: startTime is when the spoke was first let go ahead
                        with this revision.
                      format: date-time
                      type: string
                    verification:
                      description: verification is how far the latest Verify has come
                        there.
                      properties:
                        clean:
                          description: clean is the number on which all files and
                            checks are right.
                          format: int32
                          type: integer
                        drifted:
                          description: drifted is the number on which some are not.
                          format: int32
                          type: integer
                        leftOut:
                          description: leftOut is the number that are held, not Ready,
                            with another tool, or without the revision.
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
                          description: unanswered is the number that could not be
                            asked.
                          format: int32
                          type: integer
                        unverifiable:
                          description: unverifiable is the number with no drift, but
                            with a package that has neither files nor checks.
                          format: int32
                          type: integer
                      required:
                      - number
                      type: object
                    wave:
                      description: wave names the spoke's wave, if the rollout has
                        any.
                      maxLength: 63
                      type: string
                  required:
                  - name
                  - nodes
                  - reason
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              stops:
                description: stops lists the latest revisions that go no further,
                  and why.
                items:
                  description: Stop is one reason for which a revision goes no further.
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
              suspended:
                description: suspended is true if the spec that this status describes
                  is paused or disabled. A new revision then aborts the one that it
                  replaces.
                type: boolean
              wave:
                description: wave names the first wave that has not passed.
                maxLength: 63
                type: string
              waves:
                description: waves sums up each wave, in order. The spokes that no
                  wave selects come last, as "(others)".
                items:
                  description: WaveProgress is how far a revision has come in one
                    wave.
                  properties:
                    completeSpokes:
                      description: completeSpokes is the number of them that are complete.
                      format: int32
                      type: integer
                    completionTime:
                      description: completionTime is when its last spoke was dealt
                        with.
                      format: date-time
                      type: string
                    healthyTime:
                      description: healthyTime is since when a wave with a soak has
                        had a healthy node with the revision. The soak counts from
                        the later of this and completionTime.
                      format: date-time
                      type: string
                    lacksEvidence:
                      description: lacksEvidence is true while the wave awaits approval,
                        and no node of an earlier one has the revision and is healthy,
                        or too many of those are sick.
                      type: boolean
                    learned:
                      description: learned is true while it is open only on the word
                        of some spokes, which starts no other.
                      type: boolean
                    message:
                      description: message says what the wave waits for.
                      maxLength: 512
                      type: string
                    name:
                      description: name of the wave.
                      maxLength: 63
                      type: string
                    openTime:
                      description: openTime is when the wave opened. From then on,
                        nothing in an earlier wave closes it.
                      format: date-time
                      type: string
                    sickness:
                      description: sickness is set while the wave has nodes with the
                        revision, and a later one with work has yet to open. It compares
                        them with the fleet's nodes that lack it.
                      properties:
                        others:
                          description: others counts those that it has not touched.
                          properties:
                            nodes:
                              description: nodes is the size of the group.
                              format: int32
                              type: integer
                            sick:
                              description: sick is the number of them that are sick
                                now.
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
                              description: sick is the number of them that are sick
                                now.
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
                    soakEndTime:
                      description: soakEndTime is set while the wave soaks.
                      format: date-time
                      type: string
                    spokes:
                      description: spokes is the number of its spokes.
                      format: int32
                      type: integer
                    state:
                      description: |-
                        state is Empty, with no spokes; Waiting, for an earlier wave; AwaitingApproval; Running; Failed,
                        while the rollout is halted and spokes of this wave have failed; Soaking; or Passed.
                      enum:
                      - Empty
                      - Waiting
                      - AwaitingApproval
                      - Running
                      - Failed
                      - Soaking
                      - Passed
                      type: string
                  required:
                  - completeSpokes
                  - name
                  - spokes
                  - state
                  type: object
                maxItems: 33
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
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
