//go:build compat

package bench

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"html"
	"io/fs"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	jsonFile = flag.String("json-file", "", "write the figures to this file")
	toDocs   = flag.Bool("docs", false, "put the figures in the manual, in place of those of the same names")
)

const docs = "../../docs/performance"

type figures []figure

func report(passed bool) error {
	all := figures{}
	for _, m := range taken {
		all = append(all, m.figure())
	}
	if len(all) > 0 {
		fmt.Print(all.table())
	}
	if *jsonFile != "" {
		if err := all.save(*jsonFile); err != nil {
			return err
		}
	}
	if *toDocs && passed {
		return all.publish()
	}
	return nil
}

// save writes a figure on each line.
func (all figures) save(file string) error {
	var lines []string
	for _, f := range all {
		line, err := json.Marshal(f)
		if err != nil {
			return err
		}
		lines = append(lines, string(line))
	}
	return os.WriteFile(file, []byte("[\n"+strings.Join(lines, ",\n")+"\n]\n"), 0o644)
}

var tableInDocs = regexp.MustCompile(`(?m)^\| Measure \| Unit \| Stoa .*\n(\|.*\n)+`)

func (all figures) publish() error {
	var published figures
	if text, err := os.ReadFile(docs + ".json"); !errors.Is(err, fs.ErrNotExist) {
		if err := cmp.Or(err, json.Unmarshal(text, &published)); err != nil {
			return err
		}
	}
	for _, f := range all {
		if i := published.index(f.measure); f.Ratio > 0 && i >= 0 {
			published[i] = f
		} else if f.Ratio > 0 {
			published = append(published, f)
		}
	}
	page, err := os.ReadFile(docs + ".md")
	if err != nil {
		return err
	}
	return errors.Join(
		published.save(docs+".json"),
		os.WriteFile(docs+".svg", []byte(published.plot()), 0o644),
		os.WriteFile(docs+".md", tableInDocs.ReplaceAllLiteral(page, []byte(published.table())), 0o644),
	)
}

func (all figures) index(m measure) int {
	return slices.IndexFunc(all, func(f figure) bool { return f.Name == m.Name })
}

func (all figures) find(m measure) figure {
	if i := all.index(m); i >= 0 {
		return all[i]
	}
	return figure{}
}

func (all figures) rows() figures {
	return slices.DeleteFunc(slices.Clone(all), func(f figure) bool { return f.Title == "" })
}

func (f figure) missed() bool { return f.Ratio > 0 && f.Ratio < f.Target }

func (all figures) table() string {
	out := "| Measure | Unit | Stoa | HBase | Ratio | Target | Client's ceiling | Server CPU, µs an operation | CPU ratio |\n|---|---|---|---|---|---|---|---|---|\n"
	for _, f := range all.rows() {
		ratio, cpu, costs := spell(f.Ratio), all.find(f.cpu()), ""
		if f.missed() {
			ratio = "**" + ratio + "**"
		}
		if cpu.Name != "" {
			costs = spell(cpu.Stoa) + " : " + spell(cpu.Peer)
		}
		cells := []string{f.Title, f.Unit, withSpread(f.StoaRuns), withSpread(f.PeerRuns), ratio, spell(f.Target), spell(all.find(f.ceiling()).Ratio), costs, spell(cpu.Ratio)}
		out += "| " + strings.Join(cells, " | ") + " |\n"
	}
	return out
}

// withSpread gives the median, and how far from it the furthest run was.
func withSpread(runs []float64) string {
	if middle := median(runs); len(runs) > 1 {
		return fmt.Sprintf("%s ±%.0f%%", spell(middle), 100*max(slices.Max(runs)-middle, middle-slices.Min(runs))/middle)
	}
	return spell(median(runs))
}

// spell gives three digits, and nothing for zero.
func spell(n float64) string {
	if n == 0 {
		return ""
	}
	n, _ = strconv.ParseFloat(fmt.Sprintf("%.3g", n), 64)
	text := strconv.FormatFloat(n, 'f', -1, 64)
	for i := len(text) - 3; n >= 1000 && i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// plot draws each ratio as a bar from 1, on a logarithmic scale, with a tick at its target.
func (all figures) plot() string {
	const width, rowHeight, top, one, perDoubling, most = 860, 17, 30, 440, 60, 64
	x := func(ratio float64) float64 { return one + perDoubling*math.Log2(min(max(ratio, 0.3), most)) }
	rows := all.rows()
	var svg strings.Builder
	height := top + rowHeight*len(rows) + 10
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">`+"\n", width, height)
	fmt.Fprintln(&svg, `<rect width="100%" height="100%" fill="white"/>`)
	for ratio := 0.5; ratio <= most; ratio *= 2 {
		fmt.Fprintf(&svg, `<path d="M%.0f %dV%d" stroke="#ddd"/><text x="%.0[1]f" y="18" text-anchor="middle">%[4]gx</text>`+"\n", x(ratio), top-6, height-6, ratio)
	}
	for i, f := range rows {
		y, colour := top+i*rowHeight, "#2b7a9b"
		if f.missed() {
			colour = "#d9822b"
		}
		fmt.Fprintf(&svg, `<text x="320" y="%d" text-anchor="end">%s</text>`, y+11, html.EscapeString(strings.ReplaceAll(f.Title, "`", "")))
		fmt.Fprintf(&svg, `<path d="M%d %dH%.0f" stroke="%s" stroke-width="11"/>`, one, y+7, x(f.Ratio), colour)
		if f.Target > 0 {
			fmt.Fprintf(&svg, `<path d="M%.0f %dv15" stroke="black"/>`, x(f.Target), y)
		}
		fmt.Fprintf(&svg, `<text x="%.0f" y="%d">%s</text>`+"\n", x(max(f.Ratio, f.Target, 1))+5, y+11, spell(f.Ratio))
	}
	return svg.String() + "</svg>\n"
}
