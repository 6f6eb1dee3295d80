package namenode

import (
	"cmp"
	"encoding/binary"
	"iter"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/stoa-db/stoa/internal/consensus"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
)

const (
	rootDir   = 1
	systemDir = "/.stoa" // for nodes only
	maxPath   = 4096
)

// Namespace is the filesystem's replicated state. Its exported methods take no
// locks: call them inside a command or, if they only read, in Log.Read or Log.Peek.
type Namespace struct {
	metas   *consensus.Table[hdfspb.Meta, *hdfspb.Meta]           // one row
	nodes   *consensus.Table[pb.Node, *pb.Node]                   // by id
	entries *consensus.Table[hdfspb.Entry, *hdfspb.Entry]         // by directory id + name
	dirs    *consensus.Table[hdfspb.Dir, *hdfspb.Dir]             // by id
	blocks  *consensus.Table[hdfspb.Block, *hdfspb.Block]         // by id
	open    *consensus.Table[hdfspb.OpenBlock, *hdfspb.OpenBlock] // by id
	claims  *consensus.Table[hdfspb.Claim, *hdfspb.Claim]         // by path
	doomed  *consensus.Table[pb.Empty, *pb.Empty]                 // by id: directories that have lost their names, and not yet their entries

	departures *consensus.Table[hdfspb.NodeState, *hdfspb.NodeState] // by node id

	claimsPerNode map[string]int // follows from claims, and is not stored

	// These two tell the leader's upkeep of changes. No command depends on them.
	version atomic.Uint64 // rises when replicas may be wanted elsewhere
	ended   func(at consensus.Stamp, block uint64, holders []string)
}

func newNamespace(l *consensus.Log, ended func(consensus.Stamp, uint64, []string)) *Namespace {
	ns := &Namespace{
		metas:   consensus.NewTable[hdfspb.Meta](l, "hdfs.meta"),
		nodes:   consensus.NewTable[pb.Node](l, "hdfs.nodes"),
		entries: consensus.NewTable[hdfspb.Entry](l, "hdfs.entries"),
		dirs:    consensus.NewTable[hdfspb.Dir](l, "hdfs.dirs"),
		blocks:  consensus.NewTable[hdfspb.Block](l, "hdfs.blocks"),
		open:    consensus.NewTable[hdfspb.OpenBlock](l, "hdfs.open_blocks"),
		claims:  consensus.NewTable[hdfspb.Claim](l, "hdfs.claims"),
		doomed:  consensus.NewTable[pb.Empty](l, "hdfs.doomed"),
		ended:   ended,

		departures: consensus.NewTable[hdfspb.NodeState](l, "hdfs.departures"),

		claimsPerNode: map[string]int{},
	}
	ns.claims.Derive(ns.countClaim)
	return ns
}

var firstMeta = &hdfspb.Meta{LastDir: rootDir, MinReplicas: 1}

func (ns *Namespace) meta() *hdfspb.Meta { return cmp.Or(ns.metas.Get(""), firstMeta) }

func (ns *Namespace) editMeta(edit func(*hdfspb.Meta)) *hdfspb.Meta {
	meta := ns.meta().CloneVT()
	edit(meta)
	ns.metas.Set("", meta)
	ns.version.Add(1)
	return meta
}

func idKey(id uint64) string  { return string(binary.BigEndian.AppendUint64(nil, id)) }
func keyID(key string) uint64 { return binary.BigEndian.Uint64([]byte(key[:8])) }

// cleanPath returns the one spelling of p that the rest of this package expects.
func cleanPath(p string) (string, error) {
	switch {
	case len(p) > maxPath:
		return "", errs.New(errs.TooLarge, "the path %.40q... is longer than %d bytes; shorten it", p, maxPath)
	case !path.IsAbs(p) || !utf8.ValidString(p) || strings.ContainsRune(p, 0):
		return "", errs.New(errs.Invalid, "bad path %q; use UTF-8 without NUL, and start with a slash", p)
	}
	return path.Clean(p), nil
}

// within reports whether p is dir or lies under it.
func within(p, dir string) bool {
	rest, ok := strings.CutPrefix(p, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// slot is a name in a directory. The directory is 0 if it does not exist. The zero slot is the root's.
type slot struct {
	dir  uint64
	name string
}

func (s slot) key() string { return idKey(s.dir) + s.name }

func elements(p string) iter.Seq[string] {
	return strings.FieldsFuncSeq(p, func(r rune) bool { return r == '/' })
}

// lookup returns p's slot, and its entry or nil.
func (ns *Namespace) lookup(p string) (slot, *hdfspb.Entry) {
	s, entry := slot{}, cmp.Or(ns.entries.Get(slot{}.key()), rootEntry)
	for name := range elements(p) {
		s = slot{entry.GetDir(), name}
		entry = ns.entries.Get(s.key())
	}
	return s, entry
}

func (ns *Namespace) find(p string) (slot, *hdfspb.Entry, error) {
	s, entry := ns.lookup(p)
	if entry == nil {
		return s, nil, errs.New(errs.NotFound, "%s: no such file or directory", p)
	}
	return s, entry, nil
}

func (ns *Namespace) findDir(p string) (uint64, error) {
	_, entry, err := ns.find(p)
	if err == nil && entry.Dir == 0 {
		return 0, errNotDir(p)
	}
	return entry.GetDir(), err
}

// findClosed returns a file that nobody is writing.
func (ns *Namespace) findClosed(p string) (*hdfspb.Entry, error) {
	switch _, entry, err := ns.find(p); {
	case err != nil:
		return nil, err
	case entry.Dir != 0:
		return nil, errIsDir(p)
	case entry.OpenBlock != 0:
		return nil, errs.New(errs.Invalid, "%s is still open for writing; wait until its writer closes it or is found dead", p)
	default:
		return entry, nil
	}
}

// Exists reports whether there is a file or directory at path.
func (ns *Namespace) Exists(path string) bool {
	path, err := cleanPath(path)
	_, entry := ns.lookup(path)
	return err == nil && entry != nil
}

func (ns *Namespace) dirPath(id uint64) string {
	dir := ns.dirs.Get(idKey(id))
	if dir == nil {
		return "/"
	}
	return ns.path(slot{dir.Parent, dir.Name})
}

func (ns *Namespace) path(s slot) string { return path.Join(ns.dirPath(s.dir), s.name) }

// children yields a directory's entries whose names follow after, in order.
// The namespace must not change meanwhile.
func (ns *Namespace) children(dir uint64, after string) iter.Seq2[string, *hdfspb.Entry] {
	return func(yield func(string, *hdfspb.Entry) bool) {
		prefix := idKey(dir)
		for key, entry := range ns.entries.From(prefix + after + "\x00") {
			if name, ok := strings.CutPrefix(key, prefix); !ok || !yield(name, entry) {
				return
			}
		}
	}
}

func (ns *Namespace) names(dir uint64) []string {
	var names []string
	for name := range ns.children(dir, "") {
		names = append(names, name)
	}
	return names
}

// mkdirAll returns the directory. It walks the path once, since every lease renewal waits behind it in the log.
func (ns *Namespace) mkdirAll(m maker, p string, mode uint32) (*hdfspb.Entry, error) {
	_, dir := ns.lookup("/")
	walked := 0
	for name := range elements(p) {
		s := slot{dir.Dir, name}
		entry := ns.entries.Get(s.key())
		if walked += 1 + len(name); entry == nil {
			entry = m.own(&hdfspb.Entry{Dir: ns.editMeta(func(m *hdfspb.Meta) { m.LastDir++ }).LastDir}, dir, mode)
			if walked < len(p) { // its maker must be able to go on
				entry.Mode |= 0o300
			}
			ns.dirs.Set(idKey(entry.Dir), &hdfspb.Dir{Parent: s.dir, Name: s.name})
			ns.entries.Set(s.key(), entry)
			ns.touch(m, s.dir)
		}
		if dir = entry; dir.Dir == 0 {
			return nil, errNotDir(ns.path(s))
		}
	}
	return dir, nil
}

// touch notes the time when a user has changed the names in a directory.
func (ns *Namespace) touch(m maker, dir uint64) {
	if m.Actor == nil {
		return
	}
	d := ns.dirs.Get(idKey(dir))
	key := slot{d.GetParent(), d.GetName()}.key()
	entry := cmp.Or(ns.entries.Get(key), rootEntry).CloneVT()
	entry.ModUnixMilli = m.Time.UnixMilli()
	ns.entries.Set(key, entry)
}

// putFile fills an empty slot with a file, and counts the links to its blocks.
func (ns *Namespace) putFile(s slot, file *hdfspb.Entry) {
	ns.entries.Set(s.key(), file)
	for _, id := range file.Blocks {
		b := ns.blocks.Get(idKey(id)).CloneVT()
		b.Links = append(b.Links, s.dir)
		ns.blocks.Set(idKey(id), b)
		ns.version.Add(1)
	}
}

// drop removes whatever is in a slot, and the blocks that nothing else links. What is in a directory is left for reap.
func (ns *Namespace) drop(s slot) {
	entry := ns.entries.Get(s.key())
	if entry == nil {
		return
	}
	ns.entries.Delete(s.key())
	ns.version.Add(1)
	if entry.Dir != 0 {
		ns.dirs.Set(idKey(entry.Dir), &hdfspb.Dir{Name: "(removed)"})
		ns.doomed.Set(idKey(entry.Dir), &pb.Empty{})
	}
	ns.open.Delete(idKey(entry.OpenBlock))
	for _, id := range entry.Blocks {
		b := ns.blocks.Get(idKey(id)).CloneVT()
		i := slices.Index(b.Links, s.dir)
		if b.Links = slices.Delete(b.Links, i, i+1); len(b.Links) == 0 {
			ns.blocks.Delete(idKey(id))
		} else {
			ns.blocks.Set(idKey(id), b)
		}
	}
}

// vacate makes room for a file at p, and returns the directory that it makes for that.
func (ns *Namespace) vacate(m maker, p string) (slot, *hdfspb.Entry, error) {
	if _, old := ns.lookup(p); old.GetDir() != 0 {
		return slot{}, nil, errs.New(errs.Exists, "%s is a directory; choose another name", p)
	}
	parent, err := ns.mkdirAll(m, path.Dir(p), dirMode)
	s := slot{parent.GetDir(), path.Base(p)}
	ns.drop(s)
	ns.touch(m, s.dir)
	return s, parent, err
}

// vacant returns the slot for a new name in a directory that exists.
func (ns *Namespace) vacant(p string) (slot, error) {
	s, entry := ns.lookup(p)
	if entry != nil {
		return s, errExists(p)
	}
	_, err := ns.findDir(path.Dir(p))
	return s, err
}

func errExists(p string) error {
	return errs.New(errs.Exists, "%s exists already; remove it or choose another name", p)
}

func errNotDir(p string) error { return errs.New(errs.Invalid, "%s is a file, not a directory", p) }

func errIsDir(p string) error { return errs.New(errs.Invalid, "%s is a directory, not a file", p) }
