package node

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/stoa-db/stoa/gateway/door"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb"
)

// directoryFormat is the version of everything in a node's directory.
const directoryFormat = 1

const (
	defaultHost   = "127.0.0.1"
	defaultPort   = "7460"
	defaultMemory = 4 << 30
	minMemory     = 256 << 20
)

// settings is what a node's directory remembers.
type settings struct {
	Format    int      `json:"format"`
	ID        string   `json:"id"`
	Name      string   `json:"name"`
	Rack      string   `json:"rack,omitempty"`
	Listen    string   `json:"listen"`
	Advertise string   `json:"advertise,omitempty"`
	Memory    int64    `json:"memory"`
	Disks     []string `json:"disks,omitempty"`
	MoveRate  int64    `json:"move_rate,omitempty"`
	Masters   []string `json:"masters,omitempty"` // addresses, as last heard

	Trust          []door.Trust `json:"trust,omitempty"`
	Ports          Ports        `json:"ports"`
	SpareHBasePort int          `json:"spare_hbase_port,omitempty"` // used while Ports.HBase is taken
	AdvertiseHBase string       `json:"advertise_hbase,omitempty"`
}

var label = regexp.MustCompile(`^[\p{L}\p{Nd}_./-]*$`)

func isLabel(text string) bool { return label.MatchString(text) && utf8.RuneCountInString(text) <= 63 }

// merge lays cfg over what was remembered, which is zero for a new node.
func (s settings) merge(cfg Config) (_ settings, err error) {
	host, port := splitHost(s.Listen, defaultHost, defaultPort)
	if s.ID == "" && cfg.AnyPorts {
		port = "0"
	}
	host, port = splitHost(cfg.Listen, host, port)
	s.Format, s.Listen = directoryFormat, net.JoinHostPort(host, port)
	s.Rack, s.Advertise, s.Memory = cmp.Or(cfg.Rack, s.Rack), cmp.Or(cfg.Advertise, s.Advertise), cmp.Or(cfg.Memory, s.Memory, defaultMemory)
	s.Name = cmp.Or(cfg.Name, s.Name, defaultName(cfg.Dir, host))
	if s.AdvertiseHBase = cmp.Or(cfg.AdvertiseHBase, s.AdvertiseHBase); cfg.Trust != nil {
		s.Trust = cfg.Trust
	}
	if s.MoveRate = cmp.Or(cfg.MoveRate, s.MoveRate); len(cfg.Disks) > 0 {
		s.Disks = slices.Clone(cfg.Disks)
	}
	for i, dir := range s.Disks {
		if s.Disks[i], err = filepath.Abs(dir); err != nil {
			return s, err
		}
	}
	switch s.Ports, err = s.Ports.merge(cfg.Ports, cfg.AnyPorts); {
	case err != nil:
		return s, err
	case !validAddr(s.AdvertiseHBase):
		return s, errs.New(errs.Invalid, "bad address %q; give --advertise-hbase a HOST or HOST:PORT", s.AdvertiseHBase)
	case !isLabel(s.Name):
		return s, errs.New(errs.Invalid, "bad node name %q; give --name at most 63 letters, digits and '_./-'", s.Name)
	case !isLabel(s.Rack):
		return s, errs.New(errs.Invalid, "bad rack %q; give --rack at most 63 letters, digits and '_./-'", s.Rack)
	case s.Memory < minMemory:
		return s, errs.New(errs.Invalid, "%d bytes of memory are too few for a node; give --memory at least 256MB", s.Memory)
	}
	if s.ID == "" { // it becomes part of a DNS name
		s.ID = strings.ToLower(cmp.Or(clean(s.Name, `[^A-Za-z0-9]+`, 20), "node") + "-" + rand.Text()[:8])
	}
	return s, nil
}

// clean returns at most n characters of text, with '-' for each run of unwanted ones.
func clean(text, unwanted string, n int) string {
	text = regexp.MustCompile(unwanted).ReplaceAllString(text, "-")
	return strings.Trim(text[:min(len(text), n)], "-.")
}

func defaultName(dir, host string) string {
	name, _ := filepath.Abs(dir)
	if name = filepath.Base(name); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		name, _ = os.Hostname()
	}
	return cmp.Or(clean(name, `[^A-Za-z0-9_.]+`, 63), "node")
}

// splitHost parses HOST or HOST:PORT, and fills in what is missing.
func splitHost(addr, defaultHost, defaultPort string) (host, port string) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		host = strings.Trim(addr, "[]")
	}
	return cmp.Or(host, defaultHost), cmp.Or(port, defaultPort)
}

var hostName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,253}$`)

// validAddr reports whether addr is a HOST or HOST:PORT, either of which may be missing.
func validAddr(addr string) bool {
	host, port := splitHost(addr, defaultHost, defaultPort)
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number > 0 && (hostName.MatchString(host) || net.ParseIP(host) != nil)
}

// listen opens the node's port, and fixes it in the settings.
func (s *settings) listen(isNew bool) (net.Listener, error) {
	port, err := net.Listen("tcp", s.Listen)
	if errors.Is(err, syscall.EADDRINUSE) {
		remedy := "stop what uses it, or choose another with --listen HOST:PORT"
		if isNew {
			remedy += " or --any-ports"
		}
		return nil, errs.New(errs.Exists, "the port %s is taken; %s", s.Listen, remedy)
	} else if err != nil {
		return nil, errs.New(errs.Invalid, "%w; give --listen an address of this machine", err)
	}
	host, _ := splitHost(s.Listen, "", "")
	s.Listen = net.JoinHostPort(host, strconv.Itoa(portOf(port)))
	return port, nil
}

// self describes the node to others.
func (s settings) self() *pb.Node {
	host, port := splitHost(s.Listen, "", "")
	if net.ParseIP(host).IsUnspecified() {
		host, _ = os.Hostname()
	}
	return &pb.Node{Id: s.ID, Name: s.Name, Rack: s.Rack, Addr: net.JoinHostPort(splitHost(s.Advertise, host, port)), Protocol: protocol, OldestProtocol: oldestProtocol}
}
