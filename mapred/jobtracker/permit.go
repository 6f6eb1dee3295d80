package jobtracker

import (
	"context"

	"github.com/stoa-db/stoa/internal/access"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb/jobpb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/mapred/internal/engine"
)

// A job's rights are its submitter's. They are checked when it is submitted, when its
// tables are opened, while it runs, and before its output appears. Tasks open files
// and make puts on the submitter's behalf, so those are checked as they happen.

// permit checks all that a job names, as things stand.
func (t *tracker) permit(ctx context.Context, submitter *jobpb.Submitter, spec *jobpb.Spec) error {
	by := t.holder(submitter)
	if err := permitRunning(by, spec); err != nil {
		return err
	}
	return t.cfg.Log.Read(ctx, func() error {
		for _, input := range spec.Inputs {
			if input.Format != jobpb.Format_FORMAT_ROWS {
				continue
			}
			table, err := t.cfg.Master.Source(input.Table.Name, input.Table.Snapshot)
			if err == nil {
				_, err = by.Readable(t.cfg.Master.ScopeOfCopy(table), table, input.Table.Query)
			}
			if err != nil {
				return err
			}
		}
		return t.permitOutput(by, spec.Output)
	})
}

func permitRunning(by access.Holder, spec *jobpb.Spec) error {
	if isFed(spec) {
		return by.Err
	}
	return by.Check(access.Execute, access.Scope{})
}

// reading is a table as a job reads it.
type reading struct {
	scope access.Scope
	table *tablepb.Table
	query *tablepb.Query
}

// stillPermitted fails once the submitter has lost a right that the job was started with.
func (r *run) stillPermitted() error {
	by := r.holder(r.job.Submitter)
	err := permitRunning(by, r.job.Spec)
	if err == nil && r.job.Submitter.Admin && by.Role < identity.Admin {
		return errs.New(errs.Denied, "%s is no longer an administrator; submit the job again", by.Name)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, read := range r.readings {
		if err == nil && len(read.query.GetColumns()) == 0 {
			err = by.Check(access.Read, read.scope)
		} else if err == nil {
			_, err = by.Readable(read.scope, read.table, read.query)
		}
	}
	return err
}

// permitOutput needs the state locked. A load may touch any family.
func (t *tracker) permitOutput(by access.Holder, output *jobpb.Output) error {
	if output.Table == nil {
		return by.Err
	}
	on := access.Table(output.Table.Name)
	switch table, missing := t.cfg.Master.Source(output.Table.Name, false); {
	case missing != nil:
		return by.Check(access.Create, on.Parent())
	case output.Kind == jobpb.Output_KIND_LOAD:
		return by.CheckFamilies(access.Write, on, table)
	}
	return by.CheckSees(on)
}

// narrow makes splits read only the families that the submitter may, of the very table that they are of.
func (r *run) narrow(shares []share) error {
	if len(shares) == 0 {
		return nil
	}
	by, first := r.holder(r.job.Submitter), shares[0].Table
	var scope access.Scope
	r.cfg.Log.Peek(func() { scope = r.cfg.Master.ScopeOfCopy(first.Table) })
	query, err := by.Readable(scope, first.Table, first.Query)
	r.mu.Lock()
	r.readings = append(r.readings, reading{scope, first.Table, query})
	r.mu.Unlock()
	for _, s := range shares {
		s.Table.Query = query
	}
	return err
}

func (t *tracker) holder(submitter *jobpb.Submitter) access.Holder {
	return t.cfg.Users.Guard.Holder(engine.CallerOf(submitter))
}
