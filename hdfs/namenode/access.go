package namenode

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"unicode/utf8"

	"github.com/stoa-db/stoa/hdfs/internal/block"
	"github.com/stoa-db/stoa/internal/consensus"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
)

// The bits of a mode. A user is in one group, which has that user's name.
const (
	mayRead, mayWrite, mayEnter = 4, 2, 1
	sticky                      = 0o1000

	fileMode, dirMode = 0o644, 0o755
)

// rootEntry is the root until its attributes are changed. Anyone may add to it, as to /tmp.
var rootEntry = &hdfspb.Entry{Dir: rootDir, Owner: "admin", Group: "supergroup", Mode: sticky | 0o777}

// actorOf returns nil for the cluster itself.
func actorOf(ctx context.Context) *hdfspb.Actor {
	if caller := identity.From(ctx); caller.Role < identity.Node {
		return &hdfspb.Actor{Name: caller.Name, Super: caller.Role == identity.Admin}
	}
	return nil
}

func unchecked(a *hdfspb.Actor) bool { return a == nil || a.Super }

func may(a *hdfspb.Actor, e *hdfspb.Entry, need uint32) bool {
	switch {
	case unchecked(a):
		return true
	case a.Name == e.Owner:
		return e.Mode>>6&need == need
	case a.Name == e.Group:
		return e.Mode>>3&need == need
	}
	return e.Mode&need == need
}

func errDenied(a *hdfspb.Actor, verb, p string, e *hdfspb.Entry) error {
	return errs.New(errs.Denied, "%s may not %s %s, which is %s:%s with mode %03o; ask its owner or an administrator", a.Name, verb, p, e.Owner, e.Group, e.Mode)
}

// reach returns the deepest entry on the way to p, and its path, if a may enter all that lead there.
func (ns *Namespace) reach(a *hdfspb.Actor, p string) (string, *hdfspb.Entry, error) {
	_, entry := ns.lookup("/")
	reached := 0
	for name := range elements(p) {
		if entry.Dir != 0 && !may(a, entry, mayEnter) {
			return "", nil, errDenied(a, "enter", cmp.Or(p[:reached], "/"), entry)
		}
		next := ns.entries.Get(slot{entry.Dir, name}.key())
		if next == nil {
			break
		}
		entry, reached = next, reached+1+len(name)
	}
	return cmp.Or(p[:reached], "/"), entry, nil
}

// permit fails unless a may use p, if that exists, in the ways that need says.
func (ns *Namespace) permit(a *hdfspb.Actor, p string, need uint32) error {
	if unchecked(a) {
		return nil
	}
	reached, entry, err := ns.reach(a, p)
	if err == nil && reached == p && !may(a, entry, need) {
		return errDenied(a, map[bool]string{false: "read", true: "change"}[need&mayWrite != 0], p, entry)
	}
	return err
}

// permitName fails unless a may give the name p to something, or take it away.
func (ns *Namespace) permitName(a *hdfspb.Actor, p string) error {
	if unchecked(a) {
		return nil
	}
	reached, dir, err := ns.reach(a, path.Dir(p))
	if err != nil || dir.Dir == 0 {
		return err
	} else if !may(a, dir, mayWrite|mayEnter) {
		return errDenied(a, "change", reached, dir)
	} else if _, entry := ns.lookup(p); entry != nil && !mayUnlink(a, dir, entry) {
		return errDenied(a, "remove or replace", p, entry)
	}
	return nil
}

func mayUnlink(a *hdfspb.Actor, dir, entry *hdfspb.Entry) bool {
	return dir.Mode&sticky == 0 || a.Name == dir.Owner || a.Name == entry.Owner
}

// permitEmptying fails unless a may remove everything under a directory.
func (ns *Namespace) permitEmptying(a *hdfspb.Actor, dir *hdfspb.Entry) error {
	if unchecked(a) || dir.GetDir() == 0 {
		return nil
	}
	for _, entry := range ns.children(dir.Dir, "") {
		if !may(a, dir, mayRead|mayWrite|mayEnter) || !mayUnlink(a, dir, entry) {
			return errDenied(a, "empty", ns.dirPath(dir.Dir), dir)
		} else if err := ns.permitEmptying(a, entry); err != nil {
			return err
		}
	}
	return nil
}

// permitOwner fails unless p is a's own.
func (ns *Namespace) permitOwner(a *hdfspb.Actor, verb, p string) error {
	if _, entry := ns.lookup(p); !unchecked(a) && entry != nil && entry.Owner != a.Name {
		return cmp.Or(ns.permit(a, p, 0), errDenied(a, verb, p, entry))
	}
	return ns.permit(a, p, 0)
}

// maker is who makes new entries, and when.
type maker struct {
	consensus.Stamp
	*hdfspb.Actor
}

// own gives a new entry its time and mode and, unless it is the cluster's own, its maker's name and its directory's group.
func (m maker) own(entry, dir *hdfspb.Entry, mode uint32) *hdfspb.Entry {
	if entry.ModUnixMilli, entry.Mode = m.Time.UnixMilli(), mode; m.Actor != nil {
		entry.Owner, entry.Group = m.Name, cmp.Or(dir.Group, rootEntry.Group)
	}
	return entry
}

func modeOr(given *uint32, otherwise uint32) uint32 {
	if given == nil {
		return otherwise
	}
	return *given & (sticky | 0o777)
}

var principal = regexp.MustCompile(`^[\p{L}\p{N}_.@$/-]*$`)

func isPrincipal(name string) bool {
	return principal.MatchString(name) && utf8.RuneCountInString(name) <= 255
}

func checkAttributes(req *hdfspb.AttributesRequest) error {
	switch {
	case req.GetMode() > sticky|0o777:
		return errs.New(errs.Invalid, "%s cannot have the mode %o; give 000 to 1777", req.Path, req.GetMode())
	case !isPrincipal(req.Owner) || !isPrincipal(req.Group):
		return errs.New(errs.Invalid, "bad owner or group %.80q; use up to 255 letters, digits and '_.@$/-'", req.Owner+":"+req.Group)
	case req.Replication != 0:
		return block.CheckReplication(req.Path, int(req.Replication))
	}
	return nil
}

func (ns *Namespace) permitAttributes(req *hdfspb.AttributesRequest, entry *hdfspb.Entry) error {
	a, stays := req.Actor, func(asked, was string) bool { return asked == "" || asked == was }
	if !unchecked(a) && (!stays(req.Owner, entry.Owner) || !stays(req.Group, entry.Group) && req.Group != a.Name) {
		return errs.New(errs.Denied, "%s may not give %s away; ask an administrator", a.Name, req.Path)
	} else if req.Mode != nil || req.Owner+req.Group != "" {
		return ns.permitOwner(a, "change the mode or group of", req.Path)
	}
	return ns.permit(a, req.Path, mayWrite)
}

func (ns *Namespace) applySetAttributes(_ consensus.Stamp, req *hdfspb.AttributesRequest) error {
	if err := cmp.Or(ns.permit(req.Actor, req.Path, 0), ns.fence(nil, req.Path)); err != nil {
		return err
	}
	s, old, err := ns.find(req.Path)
	if err != nil {
		return err
	} else if err := ns.permitAttributes(req, old); err != nil {
		return err
	}
	entry := old.CloneVT()
	entry.Mode, entry.Owner, entry.Group = modeOr(req.Mode, old.Mode), cmp.Or(req.Owner, old.Owner), cmp.Or(req.Group, old.Group)
	entry.ModUnixMilli, entry.AccessUnixMilli = *cmp.Or(req.ModUnixMilli, &old.ModUnixMilli), *cmp.Or(req.AccessUnixMilli, &old.AccessUnixMilli)
	if req.Replication != 0 && entry.Dir != 0 {
		return errIsDir(req.Path)
	} else if req.Replication != 0 {
		ns.setReplication(entry, req.Replication)
	}
	ns.entries.Set(s.key(), entry)
	return nil
}

// setReplication changes file. It never lowers that of a block which another file holds.
func (ns *Namespace) setReplication(file *hdfspb.Entry, n uint32) {
	file.Replication = n
	for _, id := range file.Blocks {
		if b := ns.blocks.Get(idKey(id)).CloneVT(); len(b.Links) == 1 || n > b.Replication {
			b.Replication = n
			ns.blocks.Set(idKey(id), b)
		}
	}
	ns.version.Add(1)
}
