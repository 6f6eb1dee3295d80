package datanode

import (
	"context"
	"errors"
	"io"

	"github.com/stoa-db/stoa/hdfs/internal/block"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
	"github.com/stoa-db/stoa/internal/rpc"
)

// service implements hdfspb.BlocksServer and hdfspb.ReplicasServer.
type service struct{ d *DataNode }

// admit refuses what was meant for a node that had this address before.
func (s service) admit(ctx context.Context, nodeID string, extent *hdfspb.Extent, token []byte) error {
	if nodeID != s.d.ID() {
		return errs.New(errs.Unavailable, "the request is for node %s and %s is now node %s", nodeID, s.d.cfg.Self.Addr, s.d.ID())
	}
	if extent.GetId() == 0 {
		return errs.New(errs.Invalid, "the request names no block")
	}
	return s.d.tokenKey.Load().Check(ctx, extent, token)
}

func (s service) Read(req *hdfspb.ReadRequest, stream hdfspb.Blocks_ReadServer) error {
	if err := s.admit(stream.Context(), req.NodeId, req.Extent, req.Token); err != nil {
		return err
	}
	if req.Offset < 0 || req.Length <= 0 || req.Offset > req.Extent.Length || req.Length > req.Extent.Length-req.Offset {
		return errs.New(errs.Invalid, "cannot read %d bytes at %d of a block of %d", req.Length, req.Offset, req.Extent.Length)
	}
	return s.d.store.sendFrames(req.Extent, req.Offset, req.Offset+req.Length, func(run block.Run) error {
		return stream.Send(&hdfspb.ReadResponse{Offset: run.Start.Offset, Stored: run.Start.Stored, Frames: run.Frames})
	})
}

// LogProtocol is Blocks.Write over an rpc.Line, which costs each sync less.
const LogProtocol = "stoa-log"

// Packets is a stream of a replica's frames, and of the answers to its syncs.
type Packets interface {
	SendMsg(any) error
	RecvMsg(any) error
}

func (s service) Write(stream hdfspb.Blocks_WriteServer) error {
	return s.write(stream.Context(), stream)
}

func (s service) write(ctx context.Context, stream Packets) error {
	packet := new(hdfspb.Packet)
	if err := stream.RecvMsg(packet); err != nil {
		return err
	}
	header := packet.Header
	if err := s.admit(ctx, header.GetNodeId(), &hdfspb.Extent{Id: header.GetBlock()}, header.GetToken()); err != nil {
		return err
	}
	w, err := s.d.Create(header)
	if err != nil {
		return err
	}
	defer w.Close()
	var at block.Position
	synced, received := new(pb.Empty), &rpc.Borrowed{Message: packet}
	defer received.Release()
	for {
		if at, err = (block.Run{ID: header.Block, Start: at, Frames: packet.Frames}).Verify(); err != nil {
			return err
		}
		if err := w.Write(packet.Frames, packet.Sync); err != nil {
			return err
		}
		if packet.Sync {
			if err := stream.SendMsg(synced); err != nil {
				return err
			}
		}
		if err := stream.RecvMsg(received); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (s service) Fence(ctx context.Context, req *hdfspb.ReplicaRequest) (*hdfspb.Extent, error) {
	if err := s.admit(ctx, req.NodeId, req.Extent, nil); err != nil {
		return nil, err
	}
	return s.d.store.fence(req.Extent.Id)
}

func (s service) Copy(ctx context.Context, req *hdfspb.CopyRequest) (*pb.Empty, error) {
	if err := s.admit(ctx, req.NodeId, req.Block.GetExtent(), nil); err != nil {
		return nil, err
	}
	if err := s.d.store.reserve(ctx, req.Block.Extent.Id); err != nil {
		return nil, err
	}
	defer s.d.store.release(req.Block.Extent.Id)
	return &pb.Empty{}, s.d.copy(req.Block, &pacer{ctx: ctx})
}

func (s service) Verify(ctx context.Context, req *hdfspb.ReplicaRequest) (*pb.Empty, error) {
	if err := s.admit(ctx, req.NodeId, req.Extent, nil); err != nil {
		return nil, err
	}
	r, err := s.d.store.get(req.Extent.Id, req.Extent.Stored)
	if err != nil {
		return nil, err
	}
	return &pb.Empty{}, r.verify(&pacer{ctx: ctx})
}
