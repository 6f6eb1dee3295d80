package rest

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/stoa-db/stoa/client"
)

type tableList struct {
	Tables []tableName `json:"table"`
}

type tableName struct {
	Name string `json:"name"`
}

func (l tableList) String() string {
	return strings.Join(each(l.Tables, func(t tableName) string { return t.Name + "\n" }), "")
}

func (c *call) listTables() error {
	tables, err := c.Admin.Tables(c.ctx)
	if err != nil {
		return err
	}
	return c.answer(tableList{each(tables, func(t client.Schema) tableName { return tableName{t.Name} })})
}

func (c *call) listNamespaceTables() error {
	if _, err := c.namespace(); err != nil {
		return err
	}
	tables, err := c.Admin.Tables(c.ctx)
	if err != nil {
		return err
	}
	list := tableList{[]tableName{}}
	for _, t := range tables {
		if name, ok := strings.CutPrefix(t.Name, c.name+":"); ok || c.name == "default" && !strings.Contains(name, ":") {
			list.Tables = append(list.Tables, tableName{name})
		}
	}
	return c.answer(list)
}

type namespaceList struct {
	Names []string `json:"Namespace"`
}

func (l namespaceList) String() string { return strings.Join(l.Names, "\n") + "\n" }

func (c *call) listNamespaces() error {
	all, err := c.Admin.Namespaces(c.ctx)
	if err != nil {
		return err
	}
	return c.answer(namespaceList{each(all, func(ns client.Namespace) string { return ns.Name })})
}

type namespaceModel struct {
	Properties map[string]string `json:"properties"`
}

func (c *call) namespace() (client.Namespace, error) {
	all, err := c.Admin.Namespaces(c.ctx)
	if err != nil {
		return client.Namespace{}, err
	}
	if i := slices.IndexFunc(all, func(ns client.Namespace) bool { return ns.Name == c.name }); i >= 0 {
		return all[i], nil
	}
	return client.Namespace{}, refuse(http.StatusNotFound, "there is no namespace %q; GET /namespaces lists them", c.name)
}

func (c *call) getNamespace() error {
	ns, err := c.namespace()
	if err != nil {
		return err
	}
	return c.answer(namespaceModel{ns.Attributes})
}

// putNamespace creates with POST, and replaces the properties with PUT. Neither needs a body.
func (c *call) putNamespace() (err error) {
	var model namespaceModel
	if c.r.ContentLength != 0 {
		if err := c.decode(&model, maxModelBody); err != nil {
			return err
		}
	}
	ns := client.Namespace{Name: c.name, Attributes: model.Properties}
	if c.r.Method == http.MethodPut {
		err = c.Admin.AlterNamespace(c.ctx, ns)
	} else if err = c.Admin.CreateNamespace(c.ctx, ns); err == nil {
		return c.created("namespaces", c.name)
	}
	if errors.Is(err, client.ErrExists) || errors.Is(err, client.ErrNotFound) {
		return refuse(http.StatusForbidden, "%v; POST creates a namespace, and PUT alters one", err)
	}
	return err
}

func (c *call) dropNamespace() error { return c.Admin.DropNamespace(c.ctx, c.name) }
