package rest

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/internal/family"
)

// A schema is an object of settings, among which are its name and, for a table, its families.
const nameField, familiesField = "name", "ColumnSchema"

type settingsModel map[string]json.RawMessage

// texts returns the settings but for the name and the families. Numbers and booleans count as their text.
func (m settingsModel) texts() (name string, settings map[string]string, err error) {
	settings = map[string]string{}
	for key, value := range m {
		text := string(value)
		if key == familiesField || text == "null" {
			continue
		}
		if json.Unmarshal(value, &text) != nil && strings.ContainsAny(text, "{[") {
			return "", nil, bad("the setting %.60q is not text; give a string", key)
		}
		settings[key] = text
	}
	name = settings[nameField]
	delete(settings, nameField)
	return name, settings, nil
}

func (c *call) readSchema() (client.Schema, error) {
	var table settingsModel
	var families []settingsModel
	err := c.decode(&table, maxModelBody)
	if list := table[familiesField]; err == nil && list != nil {
		err = c.unmarshal(list, &families)
	}
	_, attributes, textErr := table.texts()
	err = cmp.Or(err, textErr)
	for key, text := range attributes {
		err = cmp.Or(err, family.CheckInert(key, text))
	}
	schema := client.Schema{Name: c.name, Attributes: attributes}
	for _, model := range families {
		name, settings, textErr := model.texts()
		f, familyErr := client.ParseFamily(strings.TrimSuffix(name, ":"), settings)
		schema.Families, err = append(schema.Families, f), cmp.Or(err, textErr, familyErr)
	}
	return schema, err
}

func (c *call) getSchema() error {
	schema, err := c.Admin.Describe(c.ctx, c.name)
	if err != nil {
		return err
	}
	model := map[string]any{"IS_META": "false"}
	for key, text := range schema.Attributes {
		model[key] = text
	}
	model[nameField] = schema.Name
	model[familiesField] = each(schema.Families, func(f client.FamilySchema) map[string]string {
		settings := f.Settings()
		settings[nameField] = f.Name
		return settings
	})
	return c.answer(model)
}

// putSchema creates a table. If it exists, PUT replaces its schema, and POST adds or replaces families.
func (c *call) putSchema() error {
	schema, err := c.readSchema()
	if err != nil {
		return err
	}
	old, err := c.Admin.Describe(c.ctx, c.name)
	switch {
	case errors.Is(err, client.ErrUnknownTable):
		if err = c.Admin.CreateTable(c.ctx, schema); errors.Is(err, client.ErrExists) {
			c.w.WriteHeader(http.StatusNotModified)
			return nil
		}
	case err == nil && c.r.Method == http.MethodPost:
		return c.Admin.AlterTable(c.ctx, c.name, client.Alteration{Put: schema.Families})
	case err == nil:
		err = c.Admin.AlterTable(c.ctx, c.name, replacement(old, schema))
	}
	if err != nil {
		return err
	}
	return c.created(c.name, "schema")
}

func replacement(old, schema client.Schema) client.Alteration {
	change := client.Alteration{Put: schema.Families, Attributes: schema.Attributes}
	for _, f := range old.Families {
		if !slices.ContainsFunc(schema.Families, func(kept client.FamilySchema) bool { return kept.Name == f.Name }) {
			change.Drop = append(change.Drop, f.Name)
		}
	}
	for key := range old.Attributes {
		if _, kept := schema.Attributes[key]; !kept {
			change.Attributes[key] = ""
		}
	}
	return change
}

func (c *call) dropTable() error { return c.Admin.DropTable(c.ctx, c.name) }

func (c *call) exists() error {
	_, err := c.Admin.Describe(c.ctx, c.name)
	return err
}
