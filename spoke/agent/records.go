//go:build linux

package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"fleetwright.dev/fleetwright/spoke/agent/protocol"
)

const (
	recordsFile = agentStateDir + "/runs.json"
	// maxRecords is far more runs than can pass between two pods of one run.
	maxRecords = 256
)

// record is what the host remembers of a run, from one of its pods to the next.
type record struct {
	RunID string `json:"runID"`
	// Before is what the history said when the run began. A pod that was killed
	// after writing the history must not change that for the next one.
	Before      *historyEntry      `json:"before,omitempty"`
	EmptyStages []protocol.Stage   `json:"emptyStages,omitempty"`
	Lasting     []protocol.Lasting `json:"lasting,omitempty"`
	// AsWanted is true once the preflight hook has said so again.
	AsWanted bool `json:"asWanted,omitempty"`
	Finished bool `json:"finished,omitempty"`
	// overtaken is true of a finished run after which another has begun. Only a Job's second pod comes so late.
	overtaken bool
}

func (r *run) loadRecord() (record, error) {
	records, err := loadList[record](r, recordsFile)
	if i := slices.IndexFunc(records, r.owns); i >= 0 {
		records[i].overtaken = records[i].Finished && i < len(records)-1
		return records[i], nil
	}
	return record{RunID: r.req.RunID}, err
}

func (r *run) saveRecord(rec record) error {
	records, err := loadList[record](r, recordsFile)
	if err != nil {
		return err
	}
	records = append(slices.DeleteFunc(records, r.owns), rec)
	return r.saveJSON(recordsFile, records[max(0, len(records)-maxRecords):])
}

func (r *run) owns(rec record) bool { return rec.RunID == r.req.RunID }

// completion is the content of a flag or a marker. It names the run, because
// one revision can need the same step or interrupt again.
func (r *run) completion() string { return "run-id:" + r.req.RunID + "\n" }

// loadList reads one of the agent's own files. A damaged one counts as empty,
// which at worst repeats work, where failing would block the node for good.
func loadList[T any](r *run, file string) ([]T, error) {
	data, err := r.host.read(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s on the host: %w", file, err)
	}
	var list []T
	if err := json.Unmarshal(data, &list); err != nil {
		r.logf("warning: ignoring %s, which is damaged: %v", file, err)
		return nil, nil
	}
	return list, nil
}

func (r *run) saveJSON(file string, value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		err = r.host.write(file, data)
	}
	if err != nil {
		return fmt.Errorf("writing %s on the host: %w", file, err)
	}
	return nil
}
