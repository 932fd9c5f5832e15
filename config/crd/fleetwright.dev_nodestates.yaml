---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.1
  name: nodestates.fleetwright.dev
spec:
  group: fleetwright.dev
  names:
    categories:
    - fleetwright
    kind: NodeState
    listKind: NodeStateList
    plural: nodestates
    shortNames:
    - nodest
    singular: nodestate
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.claim.rollout
      name: Held By
      type: string
    - jsonPath: .spec.claim.job
      name: Batch
      priority: 1
      type: string
    - jsonPath: .status.run.phase
      name: Phase
      type: string
    - jsonPath: .status.run.stage.package
      name: Package
      type: string
    - jsonPath: .status.run.stage.name
      name: Stage
      type: string
    - jsonPath: .status.run.stage.failedAttempts
      name: Failed Attempts
      priority: 1
      type: integer
    - jsonPath: .status.run.cordon
      name: Cordon
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.run.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeState is what Fleetwright has installed on the node of the same name, and
          what it does there now. The spoke writes it. It goes when its Node does.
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
            description: spec is who holds the node.
            properties:
              claim:
                description: claim is the batch that holds the node. There is at most
                  one.
                properties:
                  attempt:
                    description: attempt is what the node is to get.
                    properties:
                      retry:
                        description: retry is the number of the latest Retry or Reset
                          for the node, or 0.
                        format: int64
                        type: integer
                      revisionID:
                        description: revisionID is the revision.
                        maxLength: 96
                        type: string
                    required:
                    - revisionID
                    type: object
                  awaitsDomain:
                    description: awaitsDomain names the node's domain until all its
                      nodes are readyToDrain. The node gets no further meanwhile.
                    maxLength: 63
                    type: string
                  batchReset:
                    description: batchReset is the Reset of batches that order counts
                      from, or 0.
                    format: int64
                    type: integer
                  compartment:
                    description: compartment names the batch's compartment.
                    maxLength: 63
                    type: string
                  due:
                    description: due is true once finishWithin allows no more waiting
                      on this node. Its jobs are then warned, and evicted after the
                      notice.
                    type: boolean
                  job:
                    description: job names the batch, as its record does.
                    maxLength: 63
                    type: string
                  letIn:
                    description: letIn is true if a person has skipped the node, so
                      that it is uncordoned even if it is half changed.
                    type: boolean
                  offered:
                    description: offered is true once the batch has recorded that
                      the node has passed, so that another rollout may put its claim
                      in this one's place.
                    type: boolean
                  order:
                    description: order is the node's SKYHOOK_NODE_ORDER.
                    format: int32
                    type: integer
                  release:
                    description: |-
                      release asks for the node back: IfUntouched, before its first eviction or stage;
                      IfUnchanged, also while it drains; or UnlessChanging, also after it has failed.
                    enum:
                    - IfUntouched
                    - IfUnchanged
                    - UnlessChanging
                    type: string
                  resets:
                    description: resets is what the node is to run again.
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
                  rollout:
                    description: rollout names the SpokeRollout.
                    maxLength: 63
                    type: string
                  slot:
                    description: 'slot is set if the node rides: it names the job
                      of the rollout that has drained it. Any other node takes a slot
                      of job.'
                    maxLength: 63
                    type: string
                  snapshot:
                    description: snapshot names the ConfigMap with the revision's
                      packages, so that the node can finish them after an edit.
                    maxLength: 253
                    type: string
                  startup:
                    description: startup is true if the node is new, and is prepared
                      without quota. It is let go if a pod would have to be evicted.
                    type: boolean
                  turn:
                    description: turn rises when a batch takes a node again that it
                      has let go, so that a new run begins.
                    format: int32
                    type: integer
                required:
                - attempt
                - job
                - order
                - rollout
                - snapshot
                type: object
              orders:
                description: orders holds the node's SKYHOOK_NODE_ORDER in each rollout,
                  for when it is claimed again.
                items:
                  description: NodeOrder is a node's place in a revision.
                  properties:
                    batchReset:
                      description: batchReset is the Reset of batches that the place
                        counts from, or 0.
                      format: int64
                      type: integer
                    order:
                      description: order is the place, from 0.
                      format: int32
                      type: integer
                    revisionID:
                      description: revisionID is the revision that the place is in.
                      maxLength: 96
                      type: string
                    rollout:
                      description: rollout names the rollout.
                      maxLength: 63
                      type: string
                  required:
                  - order
                  - revisionID
                  - rollout
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-map-keys:
                - rollout
                x-kubernetes-list-type: map
            type: object
          status:
            description: status is what is installed, and the work under way.
            properties:
              hostCheck:
                description: hostCheck is set while the host is asked whether it still
                  has the packages.
                properties:
                  after:
                    description: after names the last rollout that the host has told
                      of, if its answer takes several pods.
                    maxLength: 63
                    type: string
                  message:
                    description: message says what the answer waits for.
                    maxLength: 1024
                    type: string
                  restored:
                    description: restored is true if the host may have had stages
                      of which the NodeState knows nothing.
                    type: boolean
                  startTime:
                    description: startTime is when the change was seen.
                    format: date-time
                    type: string
                required:
                - message
                - startTime
                type: object
              machineID:
                description: machineID is what the Node reported when rollouts was
                  last known to be true of its host.
                maxLength: 128
                type: string
              recalled:
                description: recalled is true if the host had packages before this
                  NodeState was made, and has said which.
                type: boolean
              rollouts:
                description: rollouts is what each rollout has done on the node. It
                  outlives the rollout, as its packages do.
                items:
                  description: RolloutOnNode is what one rollout has done on a node.
                  properties:
                    adopted:
                      description: adopted is true if packages began as what NodeWright
                        had done on the node.
                      type: boolean
                    baseline:
                      description: baseline is what the health check compares the
                        node with.
                      properties:
                        allocatable:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                            x-kubernetes-int-or-string: true
                          description: allocatable is what the node had before it
                            was touched.
                          maxProperties: 256
                          type: object
                        checkDue:
                          description: checkDue is true once the stages are done.
                            The node does not have the revision until it passes.
                          type: boolean
                        drained:
                          description: drained is true if a stage has run while the
                            node was out of service.
                          type: boolean
                        packagesHash:
                          description: packagesHash is the fingerprint of the rollout's
                            packages that the node had then. It is unset if it had
                            none.
                          maxLength: 64
                          type: string
                      type: object
                    changes:
                      description: changes lists what the last revisions did, oldest
                        first.
                      items:
                        description: NodeChange is what one revision did to a node,
                          over all its attempts.
                        properties:
                          cordonTime:
                            description: cordonTime is when the node was cordoned
                              for it, or taken over so. It is unset if no cordon was
                              needed before its first stage.
                            format: date-time
                            type: string
                          endTime:
                            description: endTime is when it had its outcome. Both
                              are unset while it is under way.
                            format: date-time
                            type: string
                          outcome:
                            description: outcome is Succeeded, Failed, or for a node
                              that was let go Released.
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
                          packages:
                            description: packages lists those that a stage began for.
                            items:
                              description: PackageChange is what one revision did
                                to one package on a node.
                              properties:
                                digest:
                                  description: digest is that of the image which the
                                    node ran.
                                  maxLength: 135
                                  type: string
                                from:
                                  description: from is the version that the node had.
                                    It is unset if it had none.
                                  maxLength: 64
                                  type: string
                                lasting:
                                  description: lasting is what the agent found in
                                    the package that no later revision undoes.
                                  items:
                                    description: |-
                                      Lasting is a trait of a package that a rollback cannot make up for: NoUninstall, for
                                      want of uninstall steps; Upgrade, for upgrade steps; or RootDir, for files laid over the host.
                                    enum:
                                    - NoUninstall
                                    - Upgrade
                                    - RootDir
                                    type: string
                                  maxItems: 3
                                  type: array
                                  x-kubernetes-list-type: set
                                name:
                                  description: name of the package.
                                  maxLength: 43
                                  pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                                to:
                                  description: to is the version that it was given.
                                    It is unset for an uninstall.
                                  maxLength: 64
                                  type: string
                              required:
                              - name
                              type: object
                            maxItems: 64
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                          rebooted:
                            description: rebooted is true if it ordered a reboot.
                            type: boolean
                          revisionID:
                            description: revisionID is the revision.
                            maxLength: 96
                            type: string
                          startTime:
                            description: startTime is when its first stage began.
                            format: date-time
                            type: string
                        required:
                        - revisionID
                        - startTime
                        type: object
                      maxItems: 5
                      type: array
                      x-kubernetes-list-type: atomic
                    exception:
                      description: exception is why the last run left the node without
                        its revision.
                      properties:
                        attempt:
                          description: attempt is the attempt. The node is not picked
                            again until there is a newer one.
                          properties:
                            retry:
                              description: retry is the number of the latest Retry
                                or Reset for the node, or 0.
                              format: int64
                              type: integer
                            revisionID:
                              description: revisionID is the revision.
                              maxLength: 96
                              type: string
                          required:
                          - revisionID
                          type: object
                        failedAttempts:
                          description: failedAttempts is that stage's last count.
                          format: int32
                          minimum: 0
                          type: integer
                        message:
                          description: message names the package, stage, step, exit
                            code and last lines, or the pods waited for.
                          maxLength: 2048
                          type: string
                        outcome:
                          description: outcome is Failed, or Skipped after drain.waitTimeout.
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
                        package:
                          description: package is the one whose stage was under way,
                            if any was.
                          maxLength: 43
                          pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        sick:
                          description: 'sick is true if no stage has failed, but the
                            node has: by staying down, in its health check, or in
                            the watch after it.'
                          type: boolean
                        undone:
                          description: undone is true if the host has undone the whole
                            change, and the node was healthy again.
                          type: boolean
                      required:
                      - attempt
                      - message
                      - outcome
                      type: object
                    formerly:
                      description: formerly is set if the packages were taken over
                        through spec.replaces. The host's files keep that rollout's
                        name.
                      properties:
                        name:
                          description: name is the rollout's.
                          maxLength: 63
                          type: string
                        revision:
                          description: revision is the highest that has run under
                            that name. Later ones count on from it.
                          format: int64
                          type: integer
                        uid:
                          description: uid is what its SKYHOOK_RESOURCE_ID had.
                          maxLength: 64
                          type: string
                      required:
                      - name
                      type: object
                    name:
                      description: name of the rollout.
                      maxLength: 63
                      type: string
                    packages:
                      description: packages lists each package that a stage has begun
                        for.
                      items:
                        description: InstalledPackage is a package as it is on a node
                          once its remaining stages have run.
                        properties:
                          bootID:
                            description: bootID is the boot in which the package was
                              applied, or which its own reboot began.
                            maxLength: 128
                            type: string
                          change:
                            description: change is what the remaining stages are for,
                              and so decides the interrupt.
                            enum:
                            - Package
                            - Config
                            - Reboot
                            type: string
                          configFiles:
                            additionalProperties:
                              type: string
                            description: configFiles holds the fingerprint of each
                              config file, by name.
                            maxProperties: 128
                            type: object
                          configHash:
                            description: configHash is the fingerprint of the package's
                              config files.
                            maxLength: 64
                            type: string
                          drift:
                            description: drift names the files and the check that
                              a verification has found wrong. It goes when one finds
                              them right, or the package is applied again.
                            maxLength: 512
                            type: string
                          editedFiles:
                            description: editedFiles names the config files that the
                              change adds, alters or removes.
                            items:
                              maxLength: 253
                              type: string
                            maxItems: 256
                            type: array
                            x-kubernetes-list-type: set
                          installHash:
                            description: installHash is the fingerprint of the package's
                              image and env.
                            maxLength: 64
                            type: string
                          name:
                            description: name of the package.
                            maxLength: 43
                            pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          reapply:
                            description: reapply is true if the package was on the
                              node before, so its steps' flags are ignored.
                            type: boolean
                          remaining:
                            description: remaining lists the stages still to run,
                              in order.
                            items:
                              description: Stage is one step in a package's life on
                                a node.
                              enum:
                              - uninstall
                              - upgrade
                              - apply
                              - config
                              - interrupt
                              - post-interrupt
                              type: string
                            maxItems: 6
                            type: array
                            x-kubernetes-list-type: atomic
                          reset:
                            description: reset is the number of the latest Reset that
                              the package's stages have answered. A higher one runs
                              them again.
                            format: int64
                            type: integer
                          state:
                            description: state is Present or Absent.
                            enum:
                            - Present
                            - Absent
                            type: string
                          version:
                            description: version of the package.
                            maxLength: 64
                            type: string
                        required:
                        - configHash
                        - installHash
                        - name
                        - state
                        - version
                        type: object
                      maxItems: 1000
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    rebootFrom:
                      description: rebootFrom is the boot ID that a reboot has been
                        ordered to end.
                      maxLength: 128
                      type: string
                    resourceShifts:
                      description: resourceShifts lists the last changes of packages,
                        oldest first, with what each did to the node's resources.
                      items:
                        description: ResourceShift is what a change that passed its
                          health check did to a node's resources. A rollback is to
                          undo that.
                        properties:
                          before:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                              x-kubernetes-int-or-string: true
                            description: before holds the earlier amount of each resource
                              that rose or fell.
                            maxProperties: 256
                            type: object
                          packagesHash:
                            description: packagesHash is that of the change's baseline.
                            maxLength: 64
                            type: string
                        type: object
                      maxItems: 10
                      type: array
                      x-kubernetes-list-type: atomic
                    stagesBegun:
                      description: stagesBegun counts the stage Jobs so far, and makes
                        each one's name new.
                      format: int64
                      type: integer
                    trial:
                      description: trial is set while the host may undo a change by
                        itself.
                      properties:
                        held:
                          description: held is true once the host has stopped the
                            clock.
                          type: boolean
                        id:
                          description: id names the trial on the host.
                          maxLength: 64
                          type: string
                        order:
                          description: 'order is the last that was given since a stage
                            began: Keep, Undo, or Hold to stop the clock.'
                          enum:
                          - Keep
                          - Undo
                          - Hold
                          type: string
                        orders:
                          description: orders counts those so far, and makes the name
                            of each one's pod new.
                          format: int32
                          type: integer
                        packages:
                          description: packages are those on trial.
                          items:
                            description: TriedPackage is a package on trial.
                            properties:
                              before:
                                description: before is its record when it went on
                                  trial, without configFiles. It is unset if it had
                                  none.
                                properties:
                                  bootID:
                                    description: bootID is the boot in which the package
                                      was applied, or which its own reboot began.
                                    maxLength: 128
                                    type: string
                                  change:
                                    description: change is what the remaining stages
                                      are for, and so decides the interrupt.
                                    enum:
                                    - Package
                                    - Config
                                    - Reboot
                                    type: string
                                  configFiles:
                                    additionalProperties:
                                      type: string
                                    description: configFiles holds the fingerprint
                                      of each config file, by name.
                                    maxProperties: 128
                                    type: object
                                  configHash:
                                    description: configHash is the fingerprint of
                                      the package's config files.
                                    maxLength: 64
                                    type: string
                                  drift:
                                    description: drift names the files and the check
                                      that a verification has found wrong. It goes
                                      when one finds them right, or the package is
                                      applied again.
                                    maxLength: 512
                                    type: string
                                  editedFiles:
                                    description: editedFiles names the config files
                                      that the change adds, alters or removes.
                                    items:
                                      maxLength: 253
                                      type: string
                                    maxItems: 256
                                    type: array
                                    x-kubernetes-list-type: set
                                  installHash:
                                    description: installHash is the fingerprint of
                                      the package's image and env.
                                    maxLength: 64
                                    type: string
                                  name:
                                    description: name of the package.
                                    maxLength: 43
                                    pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  reapply:
                                    description: reapply is true if the package was
                                      on the node before, so its steps' flags are
                                      ignored.
                                    type: boolean
                                  remaining:
                                    description: remaining lists the stages still
                                      to run, in order.
                                    items:
                                      description: Stage is one step in a package's
                                        life on a node.
                                      enum:
                                      - uninstall
                                      - upgrade
                                      - apply
                                      - config
                                      - interrupt
                                      - post-interrupt
                                      type: string
                                    maxItems: 6
                                    type: array
                                    x-kubernetes-list-type: atomic
                                  reset:
                                    description: reset is the number of the latest
                                      Reset that the package's stages have answered.
                                      A higher one runs them again.
                                    format: int64
                                    type: integer
                                  state:
                                    description: state is Present or Absent.
                                    enum:
                                    - Present
                                    - Absent
                                    type: string
                                  version:
                                    description: version of the package.
                                    maxLength: 64
                                    type: string
                                required:
                                - configHash
                                - installHash
                                - name
                                - state
                                - version
                                type: object
                              name:
                                description: name of the package.
                                maxLength: 43
                                pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                                type: string
                            required:
                            - name
                            type: object
                          maxItems: 128
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                        withinSeconds:
                          description: withinSeconds is how long the host waits.
                          format: int64
                          type: integer
                      required:
                      - id
                      - packages
                      - withinSeconds
                      type: object
                    verification:
                      description: verification is what the last look for drift has
                        found.
                      properties:
                        attempt:
                          description: attempt is the one that driftTimes counts for.
                            A new revision, a Retry or a Reset starts the count again.
                          properties:
                            retry:
                              description: retry is the number of the latest Retry
                                or Reset for the node, or 0.
                              format: int64
                              type: integer
                            revisionID:
                              description: revisionID is the revision.
                              maxLength: 96
                              type: string
                          required:
                          - revisionID
                          type: object
                        driftTimes:
                          description: 'driftTimes is when the host was lately found
                            to have drifted anew, under onDrift: Repair.'
                          items:
                            format: date-time
                            type: string
                          maxItems: 4
                          type: array
                          x-kubernetes-list-type: atomic
                        givenUp:
                          description: givenUp is true once the host has drifted too
                            often to be repaired again.
                          type: boolean
                        message:
                          description: message names each package that is not clean,
                            with its files and step, or says why there is no answer.
                          maxLength: 2048
                          type: string
                        number:
                          description: number is the rollout's spec.verify when it
                            began.
                          format: int64
                          type: integer
                        outcome:
                          description: outcome is Clean; Drifted; Unverifiable, if
                            a package has neither files nor checks; or Unanswered.
                          enum:
                          - Clean
                          - Drifted
                          - Unverifiable
                          - Unanswered
                          type: string
                        time:
                          description: time is when it ended.
                          format: date-time
                          type: string
                      required:
                      - outcome
                      - time
                      type: object
                    watch:
                      description: watch is set when the node passes its health check,
                        and stays until it fails or its next change begins.
                      properties:
                        acceptedMarks:
                          description: acceptedMarks are those of the run's that the
                            node still has. They do not fail it.
                          items:
                            maxLength: 80
                            type: string
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: set
                        allocatable:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                            x-kubernetes-int-or-string: true
                          description: allocatable is what the node must keep. If
                            it is unset, that is in the watch of the rollout that
                            has passed last.
                          maxProperties: 256
                          type: object
                        attempt:
                          description: attempt is the one that passed.
                          properties:
                            retry:
                              description: retry is the number of the latest Retry
                                or Reset for the node, or 0.
                              format: int64
                              type: integer
                            revisionID:
                              description: revisionID is the revision.
                              maxLength: 96
                              type: string
                          required:
                          - revisionID
                          type: object
                        bootID:
                          description: bootID is the node's last known boot. A reboot
                            can be too quick to show in any other way.
                          maxLength: 128
                          type: string
                        deferred:
                          description: deferred is true while the node stays drained
                            for other rollouts.
                          type: boolean
                        healthySince:
                          description: healthySince is set, beside sickSince, while
                            it is too soon to say that the sickness has passed.
                          format: date-time
                          type: string
                        message:
                          description: message says what is wrong with it meanwhile.
                          maxLength: 512
                          type: string
                        out:
                          description: out is Planned or Termination from when someone
                            takes the node out on purpose, until it is back and healthy.
                          enum:
                          - Planned
                          - Fault
                          - Termination
                          type: string
                        passTime:
                          description: passTime is when. healthCheck.watchFor counts
                            from it, or from returnTime.
                          format: date-time
                          type: string
                        returnTime:
                          description: returnTime is when such a node was back.
                          format: date-time
                          type: string
                        sickSince:
                          description: sickSince is set while the node is sick, and
                            has not been so for long enough to fail.
                          format: date-time
                          type: string
                        spells:
                          description: spells counts the times that the node has turned
                            sick.
                          format: int32
                          type: integer
                      required:
                      - attempt
                      - passTime
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 1024
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              run:
                description: run is the work for the present or the last claim.
                properties:
                  acceptedMarks:
                    description: 'acceptedMarks are the other tools'' marks that the
                      node had when the run began, with batches.cordonedNodes: Change.'
                    items:
                      maxLength: 80
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  asWanted:
                    description: asWanted names those of them that the host already
                      has as they are wanted. They need no interrupt.
                    items:
                      description: PackageName names a package within its rollout.
                      maxLength: 43
                      pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  attempt:
                    description: attempt is the claim's attempt.
                    properties:
                      retry:
                        description: retry is the number of the latest Retry or Reset
                          for the node, or 0.
                        format: int64
                        type: integer
                      revisionID:
                        description: revisionID is the revision.
                        maxLength: 96
                        type: string
                    required:
                    - revisionID
                    type: object
                  blocked:
                    description: blocked is true while the node waits for something
                      that may take long.
                    type: boolean
                  cleared:
                    description: cleared names the packages whose preflight has found
                      nothing against them.
                    items:
                      description: PackageName names a package within its rollout.
                      maxLength: 43
                      pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  cordon:
                    description: cordon is Ours, or Foreign for one that we found
                      and will leave.
                    enum:
                    - Ours
                    - Foreign
                    type: string
                  cordonTime:
                    description: cordonTime is when the run cordoned the node, or
                      found it so. The next stage moves it to the node's change.
                    format: date-time
                    type: string
                  drain:
                    description: drain is the drain under way.
                    properties:
                      detachTime:
                        description: detachTime is when the pods had gone, and the
                          wait for their volumes began.
                        format: date-time
                        type: string
                      evictionTime:
                        description: evictionTime is when no pod was left to wait
                          for, and evictions began.
                        format: date-time
                        type: string
                      notice:
                        description: notice is how long those jobs are to have.
                        maxLength: 32
                        type: string
                      startTime:
                        description: startTime is when the drain first found pods
                          in its way. After a pause, it starts again.
                        format: date-time
                        type: string
                      warned:
                        description: warned holds the jobs that are to be evicted
                          after their notice. A job's warning stands while any node
                          has it here.
                        items:
                          description: 'WorkReference names a user''s job: pods that
                            start and end together.'
                          properties:
                            kind:
                              description: kind is Workload for a job of Kueue's,
                                and otherwise that of the pods' group or controller,
                                or pod.
                              maxLength: 63
                              type: string
                            name:
                              description: name is the job's.
                              maxLength: 253
                              type: string
                            namespace:
                              description: namespace is that of the pods.
                              maxLength: 63
                              type: string
                          required:
                          - kind
                          - name
                          - namespace
                          type: object
                        maxItems: 256
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                    - startTime
                    type: object
                  firstEvictionTime:
                    description: firstEvictionTime is when the run first evicted pods.
                    format: date-time
                    type: string
                  health:
                    description: health is the health check under way.
                    properties:
                      healthySince:
                        description: healthySince is set while the node is healthy.
                        format: date-time
                        type: string
                      jobName:
                        description: jobName names the check Job, from just before
                          it is created.
                        maxLength: 63
                        type: string
                      jobPassed:
                        description: jobPassed is true once that Job has succeeded.
                        type: boolean
                      refusal:
                        description: refusal is set once the kubelet has refused that
                          Job's pod.
                        properties:
                          jobUID:
                            description: jobUID identifies the Job that is replaced.
                            maxLength: 64
                            type: string
                          message:
                            description: message is the kubelet's reason. It is unset
                              once the kubelet has admitted a pod.
                            maxLength: 1024
                            type: string
                          retryTime:
                            description: retryTime is when the next Job is due.
                            format: date-time
                            type: string
                          since:
                            description: since is when this series of refusals began.
                            format: date-time
                            type: string
                          spentAttempts:
                            description: spentAttempts counts the attempts that really
                              failed in the Jobs that were replaced.
                            format: int32
                            minimum: 0
                            type: integer
                        required:
                        - jobUID
                        - retryTime
                        - since
                        type: object
                      startTime:
                        description: startTime is when the wait for a healthy node
                          began.
                        format: date-time
                        type: string
                    required:
                    - startTime
                    type: object
                  images:
                    description: images are those that the pull has found on the node,
                      or without a pull the pins that its stages are held to.
                    items:
                      description: ImagePin is what a package's image was on one platform,
                        when a node first pulled it.
                      properties:
                        digest:
                          description: digest is what the node's container runtime
                            reported, if anything.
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
                          description: hasTrial is true if the package has a trial
                            hook.
                          type: boolean
                        imageHash:
                          description: imageHash is the fingerprint of the image's
                            name and tag. A pin outlasts a revision that changes neither.
                          maxLength: 64
                          type: string
                        package:
                          description: package names the package.
                          maxLength: 43
                          pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        platform:
                          description: platform is the node's architecture, such as
                            amd64.
                          maxLength: 63
                          type: string
                        pullable:
                          description: pullable is true if the runtime knew the digest
                            under the image's own repository, so that a pod can ask
                            for it.
                          type: boolean
                      required:
                      - imageHash
                      - package
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  inherited:
                    description: inherited is true if the run took over a node that
                      an earlier attempt had half changed, with its slot and cordon.
                    type: boolean
                  job:
                    description: job is the claim's.
                    maxLength: 63
                    type: string
                  message:
                    description: message says what the node waits for, or why it failed.
                    maxLength: 2048
                    type: string
                  offerTime:
                    description: offerTime is when the node passed, if it was then
                      offered to other rollouts.
                    format: date-time
                    type: string
                  omittedPackages:
                    description: omittedPackages are those whose nodeSelector left
                      the node out when the run began.
                    items:
                      description: PackageName names a package within its rollout.
                      maxLength: 43
                      pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  phase:
                    description: |-
                      phase is Preparing, Draining, Changing, Offered or Holding while the node is held,
                      and then Succeeded, Failed, Skipped or Released.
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
                  pulled:
                    description: pulled is true once the packages' images are on the
                      node, or are left to the stages because only a drain makes room
                      for a pod.
                    type: boolean
                  readyToDrain:
                    description: readyToDrain is true while the node is cordoned,
                      has no job left to wait for, and waits for the rest of its domain.
                    type: boolean
                  retreat:
                    description: retreat is set once the run is over, but for the
                      undoing of its trial.
                    properties:
                      message:
                        description: message says why, and once the host has answered,
                          what it has undone.
                        maxLength: 2048
                        type: string
                      outcome:
                        description: 'outcome is what the run ends as: Failed or Released.'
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
                      startTime:
                        description: startTime is when the run would have ended, or
                          once the host has answered, when it did.
                        format: date-time
                        type: string
                      whole:
                        description: whole is true if the host has undone all that
                          the run had changed. The node returns to service if it is
                          healthy.
                        type: boolean
                    required:
                    - message
                    - outcome
                    - startTime
                    type: object
                  returning:
                    description: returning holds the owners whose newer pods are not
                      evicted again.
                    items:
                      description: Returning records the eviction of a pod whose successor
                        can land on the node again, in spite of the cordon.
                      properties:
                        owner:
                          description: owner is the pod's controller, or the pod itself
                            if it has none.
                          maxLength: 400
                          type: string
                        time:
                          description: time is when the first such pod of that owner
                            was evicted, or just after its newest pod there was made,
                            if that is later.
                          format: date-time
                          type: string
                      required:
                      - owner
                      - time
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  stage:
                    description: stage is the stage under way.
                    properties:
                      bootTime:
                        description: bootTime is when a reboot's new boot ID was seen,
                          on a node that was not Ready yet.
                        format: date-time
                        type: string
                      failedAttempts:
                        description: |-
                          failedAttempts counts the stage's pods that have failed, or for an
                          interrupt its container's restarts. Being evicted, paused or refused by the kubelet does not count.
                        format: int32
                        type: integer
                      jobName:
                        description: jobName names the stage's Job.
                        maxLength: 63
                        type: string
                      lastFailure:
                        description: lastFailure describes the last failed attempt.
                        maxLength: 2048
                        type: string
                      name:
                        description: name is the stage.
                        enum:
                        - uninstall
                        - upgrade
                        - apply
                        - config
                        - interrupt
                        - post-interrupt
                        type: string
                      package:
                        description: package is the stage's package. An interrupt
                          may serve other packages too.
                        maxLength: 43
                        pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      reapplyBootID:
                        description: reapplyBootID is the node's boot ID when the
                          stage began, if the rollout has reapplyOnReboot.
                        maxLength: 128
                        type: string
                      refusal:
                        description: refusal is set once the kubelet has refused a
                          pod of the stage.
                        properties:
                          jobUID:
                            description: jobUID identifies the Job that is replaced.
                            maxLength: 64
                            type: string
                          message:
                            description: message is the kubelet's reason. It is unset
                              once the kubelet has admitted a pod.
                            maxLength: 1024
                            type: string
                          retryTime:
                            description: retryTime is when the next Job is due.
                            format: date-time
                            type: string
                          since:
                            description: since is when this series of refusals began.
                            format: date-time
                            type: string
                          spentAttempts:
                            description: spentAttempts counts the attempts that really
                              failed in the Jobs that were replaced.
                            format: int32
                            minimum: 0
                            type: integer
                        required:
                        - jobUID
                        - retryTime
                        - since
                        type: object
                      repair:
                        description: repair is true if drifted packages were to be
                          applied again when the stage began.
                        type: boolean
                      startTime:
                        description: startTime is when the stage began, or was last
                          resumed.
                        format: date-time
                        type: string
                      strayImage:
                        description: strayImage names what the package's tag gave
                          in place of the pinned image, if the agent has refused that.
                        maxLength: 64
                        type: string
                      stuckSince:
                        description: stuckSince is set while the stage's Job or pod
                          cannot be created, or the pod cannot start.
                        format: date-time
                        type: string
                    required:
                    - jobName
                    - name
                    - package
                    - startTime
                    type: object
                  startTime:
                    description: startTime is when the run began.
                    format: date-time
                    type: string
                  started:
                    description: started is true once a pod was evicted from the node,
                      or a stage began on it.
                    type: boolean
                  terminating:
                    description: terminating is true if the node had a termination
                      mark when it was last seen Ready. Its loss is then no failure.
                    type: boolean
                  turn:
                    description: turn is the claim's turn.
                    format: int32
                    type: integer
                  unfit:
                    description: unfit is true if the node had no room for a stage's
                      pod when that was last asked. Other nodes then go first.
                    type: boolean
                  untried:
                    description: untried is true once a stage has changed the host
                      outside any trial, so that no undo makes it as it was.
                    type: boolean
                  waitedFor:
                    description: waitedFor holds the jobs that the drain has waited
                      for on another rollout's behalf. They get notice even if that
                      one closes.
                    items:
                      description: 'WorkReference names a user''s job: pods that start
                        and end together.'
                      properties:
                        kind:
                          description: kind is Workload for a job of Kueue's, and
                            otherwise that of the pods' group or controller, or pod.
                          maxLength: 63
                          type: string
                        name:
                          description: name is the job's.
                          maxLength: 253
                          type: string
                        namespace:
                          description: namespace is that of the pods.
                          maxLength: 63
                          type: string
                      required:
                      - kind
                      - name
                      - namespace
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - attempt
                - job
                - phase
                - startTime
                type: object
              stateUID:
                description: stateUID is the UID of the NodeState that this status
                  was written for. Any other shows a restore.
                maxLength: 128
                type: string
              verifying:
                description: verifying is set from before a pod is made to look for
                  drift, until that pod is gone. No stage starts meanwhile.
                properties:
                  ending:
                    description: ending is true once it has its outcome or is called
                      off, and only its pods have yet to go.
                    type: boolean
                  number:
                    description: number is its spec.verify.
                    format: int64
                    type: integer
                  revisionID:
                    description: revisionID is its revision.
                    maxLength: 96
                    type: string
                  rollout:
                    description: rollout names the one whose packages are verified.
                    maxLength: 63
                    type: string
                  startTime:
                    description: startTime is when it began.
                    format: date-time
                    type: string
                required:
                - rollout
                - startTime
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
