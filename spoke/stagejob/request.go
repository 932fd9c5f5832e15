package stagejob

import (
	"cmp"
	"maps"
	"slices"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/internal/sizes"
	"fleetwright.dev/fleetwright/spoke/agent/protocol"
)

const (
	// maxAnnotationBytes bounds the node's annotations in a request.
	maxAnnotationBytes = 32 << 10
	// maxRequestBytes leaves a little of the 256 KiB that a pod's own annotations may take.
	maxRequestBytes = 252 << 10
)

// interruptNames holds each interrupt's name on the host, and in packages.json.
var interruptNames = map[v1alpha1.InterruptType]struct {
	host     protocol.InterruptType
	metadata string
}{
	v1alpha1.InterruptReboot:      {protocol.InterruptReboot, "reboot"},
	v1alpha1.InterruptService:     {protocol.InterruptService, "service"},
	v1alpha1.InterruptAllServices: {protocol.InterruptAllServices, "restartAllServices"},
	v1alpha1.InterruptDrain:       {protocol.InterruptNoOp, "noop"},
}

func (s Stage) request() protocol.Request {
	request := protocol.Request{
		RunID:      s.Name(),
		Stage:      protocol.Stage(s.Stage),
		Rollout:    s.Snapshot.Rollout,
		RolloutUID: string(s.Snapshot.RolloutUID),
		Revision:   s.Snapshot.Revision,
		Package:    string(s.Package.Name),
		Version:    s.Package.Version,
		Asker:      askerOf(s.State),
		Memo:       s.memo(),
		Trial:      s.trial(),
	}
	if adopted := s.Snapshot.Adopted; adopted != nil {
		request.AdoptedUID, request.AdoptedGeneration = string(adopted.UID), adopted.Generation
	}
	if former := s.Done.Formerly; former != nil {
		// Packages know their own work by the name and the UID, and no number may come twice.
		request.Rollout, request.AdoptedUID = former.Name, cmp.Or(request.AdoptedUID, former.UID)
		request.AdoptedGeneration += former.Revision
	}
	if s.Interrupt != nil {
		request.Interrupt = &protocol.Interrupt{Type: interruptNames[s.Interrupt.Type].host, Services: s.Interrupt.Services, BootID: s.Done.RebootFrom}
		return request
	}

	request.IgnoreFlags, request.Files, request.AsWanted = s.Reapply, s.Image.Files, s.AsWanted
	request.LimitSeconds = int64(limit(s.Package).Seconds())
	if s.Effect != nil {
		request.Effect = new(interruptMetadata(*s.Effect))
	}
	for _, variable := range s.Package.Env {
		request.Env = append(request.Env, variable.Name)
		if variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
			request.SecretEnv = append(request.SecretEnv, variable.Name)
		}
	}
	request.Metadata = protocol.Metadata{Labels: s.Node.Labels, Annotations: smallest(s.Node.Annotations, maxAnnotationBytes), Packages: map[string]protocol.PackageMetadata{}}
	for i := range s.Snapshot.Packages {
		p := &s.Snapshot.Packages[i]
		entry := protocol.PackageMetadata{Name: string(p.Name), Version: p.Version, Image: p.Image}
		if p.Interrupts() {
			entry.Interrupt = new(interruptMetadata(*p.Interrupt))
		}
		if len(p.ConfigInterrupts) > 0 {
			entry.ConfigInterrupts = map[string]protocol.InterruptMetadata{}
			for pattern, interrupt := range p.ConfigInterrupts {
				if interrupt.Type != v1alpha1.InterruptNone {
					entry.ConfigInterrupts[pattern] = interruptMetadata(interrupt)
				}
			}
		}
		request.Metadata.Packages[entry.Name] = entry
	}
	for limit := maxAnnotationBytes / 2; len(request.Metadata.Annotations) > 0 && sizes.Of(request) > maxRequestBytes; limit /= 2 {
		request.Metadata.Annotations = smallest(s.Node.Annotations, limit)
	}
	return request
}

func interruptMetadata(interrupt v1alpha1.Interrupt) protocol.InterruptMetadata {
	return protocol.InterruptMetadata{Type: interruptNames[interrupt.Type].metadata, Services: interrupt.Services}
}

// smallest leaves out the largest annotations, if that is what it takes to fit.
func smallest(annotations map[string]string, limit int) map[string]string {
	size := func(key string) int { return len(key) + len(annotations[key]) }
	kept, total := map[string]string{}, 0
	for _, key := range slices.SortedFunc(maps.Keys(annotations), func(a, b string) int { return cmp.Or(cmp.Compare(size(a), size(b)), cmp.Compare(a, b)) }) {
		if total += size(key); total > limit {
			break
		}
		kept[key] = annotations[key]
	}
	return kept
}
