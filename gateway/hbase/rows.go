package hbase

import (
	"context"

	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/hbasepb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
)

// yes and no are for replies, which are only read.
var yes, no = new(true), new(false)

func (c *call) get(req *hbasepb.GetRequest) error {
	if isMeta(req.Region) {
		c.workers.Go(func() {
			ctx, cancel := c.deadline()
			defer cancel()
			result, err := c.getMeta(ctx, req.Get)
			c.reply(&hbasepb.RowResponse{Result: result}, err)
		})
		return nil
	}
	region, err := c.localRegion(req.Region)
	if err != nil {
		return err
	}
	get, err := c.getCall(region, req.Get)
	if err != nil {
		return err
	}
	if result, err := c.read(get, req.Get, true); result != nil || err != nil {
		c.replyAtOnce(&hbasepb.RowResponse{Result: result}, err)
		return nil
	}
	c.later(func() {
		result, err := c.read(get, req.Get, false)
		c.reply(&hbasepb.RowResponse{Result: result}, err)
	})
	return nil
}

// later runs a read on the region server's goroutines, which have grown the stacks that one needs.
func (c *call) later(read func()) {
	c.cfg.Regions.Later(context.WithoutCancel(c.ctx), read)
}

func (c *call) getCall(region uint64, get *hbasepb.Get) (*tablepb.Call, error) {
	if get == nil {
		return nil, errMalformed
	} else if get.ClosestRowBefore {
		return nil, throw(classUnknownProtocol, errs.New(errs.Invalid, "a get cannot ask for the closest row before; use a reversed scan"))
	}
	query, err := c.query(get, get.FamilyLimit)
	return &tablepb.Call{Region: region, Get: get.Row, Query: query}, err
}

// read returns neither a result nor an error if the row is not cached and must be.
func (c *call) read(call *tablepb.Call, get *hbasepb.Get, cachedOnly bool) (*hbasepb.Result, error) {
	if err := c.unsent.CheckRoom(); err != nil {
		return nil, err
	}
	buffer := borrow()
	cells, answered, err := c.cfg.Regions.Get(c.peer.Caller, *buffer, call, cachedOnly)
	defer recycle(buffer, cells)
	if !answered || err != nil {
		return nil, throwIf(err, errs.TooLarge, classRowTooBig)
	}
	return c.found(get, cells)
}

func (c *call) found(get *hbasepb.Get, cells []byte) (*hbasepb.Result, error) {
	if get.ExistenceOnly {
		return &hbasepb.Result{Exists: new(len(cells) > 0)}, nil
	}
	count, messages, err := c.emit(get.Row, cells)
	return &hbasepb.Result{Cells: messages, CellsInBlock: int32(count - len(messages))}, err
}

func (c *call) mutate(req *hbasepb.MutateRequest) error {
	region, err := c.localRegion(req.Region)
	if err != nil {
		return err
	}
	ch := new(change)
	ch.add(c, req.Mutation)
	if err := ch.finish(c, req.Condition); err != nil {
		return err
	} else if err := c.unsent.CheckRoom(); err != nil && ch.appends {
		return err
	}
	c.cfg.Regions.Write(c.peer.Caller, req.NonceGroup, &tablepb.Call{Region: region, Mutations: []*tablepb.Mutation{&ch.Mutation}}, func(outcomes []*tablepb.Outcome, err error) {
		response := &hbasepb.RowResponse{Processed: yes}
		if err == nil && len(outcomes) > 0 {
			if response.Result, err = ch.result(outcomes[0]); outcomes[0].Unmet || !ch.reads {
				response.Processed, response.Result = new(!outcomes[0].Unmet), nil
			}
			c.owe(len(outcomes[0].Cells))
		}
		c.reply(response, writeError(err))
	})
	return nil
}

// writeError sends a client whose server has lost the region to look for its new one.
func writeError(err error) error { return throwIf(err, errs.Unavailable, classNotServing) }
