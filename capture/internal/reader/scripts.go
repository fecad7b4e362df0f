package reader

import (
	"embed"
	"regexp"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/capture/internal/engine"
)

//go:embed scripts
var modules embed.FS

var (
	readScript      = script("read")
	documentScript  = script("document")
	scrapeScript    = script("scrape")
	stateScript     = script("state")
	namesScript     = script("names")
	boxScript       = script("box")
	revealScript    = script("reveal")
	offscreenScript = script("offscreen")
	coverScript     = script("cover")
	awakeScript     = script("awake")
	sourceScript    = script("source")
	sheetScript     = script("sheet")
	pagesScript     = script("pages")
	bindScript      = script("bind")
	obstacleScript  = script("obstacle")
	matchScript     = script("match")
	frameScript     = script("frame")
	firstScript     = script("first")
)

// importLine matches one at the start of a module.
var importLine = regexp.MustCompile(`^import (\w+) from ".*/(\w+)\.mjs";\n`)

func module(name string) string {
	source, err := modules.ReadFile("scripts/" + name + ".mjs")
	if err != nil {
		panic(err)
	}
	return string(source)
}

func script(name string) string { return Link(module(name)) }

// Link turns a module that imports this package's scripts into one function for [engine.Frame.Run].
func Link(source string) string {
	var linked strings.Builder
	var have []string
	var body func(source string) string
	body = func(source string) string {
		for imported := importLine.FindStringSubmatch(source); imported != nil; imported = importLine.FindStringSubmatch(source) {
			source = source[len(imported[0]):]
			if name := imported[1]; !slices.Contains(have, name) {
				have = append(have, name)
				function := body(module(imported[2]))
				linked.WriteString("const " + name + " = " + function + ";\n")
			}
		}
		return engine.Function(source)
	}
	main := body(source)
	return "function (...args) {\n" + linked.String() + "return (" + main + ")(...args);\n}"
}
