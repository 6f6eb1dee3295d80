// Package access decides what a caller may do, for every interface. A node keeps
// a copy of the users and their grants, so no check waits for another node.
package access

import (
	"cmp"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/accesspb"
)

// Rights is a set of HBase's five. Its bits are stored.
type Rights uint32

// The rights.
const (
	Read    Rights = 1 << iota
	Write          // but an increment, an append or a condition also reads
	Execute        // run jobs; it counts only on the cluster
	Create         // create, alter, disable, drop, flush and compact
	Admin          // also grant, snapshot, split, merge and move
	All     = Read | Write | Execute | Create | Admin
)

const letters = "RWXCA"

// ParseRights reads letters such as "RW".
func ParseRights(text string) (rights Rights, _ error) {
	for _, letter := range strings.ToUpper(text) {
		i := strings.IndexRune(letters, letter)
		if i < 0 {
			rights = 0
			break
		}
		rights |= 1 << i
	}
	if rights == 0 {
		return 0, errs.New(errs.Invalid, "%.20q is not a set of rights; give some of R (read), W (write), X (run jobs), C (create) and A (administer)", text)
	}
	return rights, nil
}

func (r Rights) String() (text string) {
	for i, letter := range letters {
		if r&(1<<i) != 0 {
			text += string(letter)
		}
	}
	return text
}

const defaultNamespace = "default"

// Scope is the cluster, which is its zero value, or a namespace, a table or a family.
type Scope struct{ Namespace, Table, Family string }

// Table returns the scope of a table, whose name may begin with its namespace.
func Table(name string) Scope {
	namespace, bare, qualified := strings.Cut(name, ":")
	if !qualified {
		return Scope{Namespace: defaultNamespace, Table: name}
	} else if namespace == defaultNamespace && !strings.Contains(bare, ":") {
		name = bare
	}
	return Scope{Namespace: namespace, Table: name}
}

// Parent returns the namespace of a table.
func (s Scope) Parent() Scope { return Scope{Namespace: s.Namespace} }

// Of returns the scope of one of a table's families.
func (s Scope) Of(family string) Scope { return Scope{s.Namespace, s.Table, family} }

// ScopeOf returns what a grant is on.
func ScopeOf(g *accesspb.Grant) Scope { return Scope{g.GetNamespace(), g.GetTable(), g.GetFamily()} }

// Grant returns the message for rights on s.
func (s Scope) Grant(rights Rights) *accesspb.Grant {
	return &accesspb.Grant{Namespace: s.Namespace, Table: s.Table, Family: s.Family, Rights: uint32(rights)}
}

// Covers reports whether inner is s or lies in it.
func (s Scope) Covers(inner Scope) bool {
	return cmp.Or(s.Namespace, inner.Namespace) == inner.Namespace && cmp.Or(s.Table, inner.Table) == inner.Table && cmp.Or(s.Family, inner.Family) == inner.Family
}

func (s Scope) String() string {
	switch {
	case s.Family != "":
		return "the family " + s.Family + " of " + s.Table
	case s.Table != "":
		return "the table " + s.Table
	case s.Namespace != "":
		return "the namespace " + s.Namespace
	}
	return "the cluster"
}

// RootUser is the holder of the credential in each node's directory.
const RootUser = "admin"

var userName = regexp.MustCompile(`^[\p{L}\p{Nd}_][\p{L}\p{Nd}_.@-]*$`)

// CheckName refuses what cannot be a user's name.
func CheckName(name string) error {
	switch {
	case name == RootUser:
		return errs.New(errs.Invalid, "the user %s is built in, and has every right; choose another name", name)
	case strings.HasPrefix(name, "@"):
		return errs.New(errs.Invalid, "Stoa has no groups such as %.70s; name each user", name)
	case !userName.MatchString(name) || utf8.RuneCountInString(name) > 63:
		return errs.New(errs.Invalid, "bad user name %.70q; use up to 63 letters, digits and '_', and after the first character '.@-'", name)
	}
	return nil
}
