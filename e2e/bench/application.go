package main

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"image/color"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// An application's data has so many parts. Those of the long form are printed one to a sheet.
	usualParts, longParts = 10, 50

	// onlyOwnSite keeps an application from asking any other host for anything.
	onlyOwnSite = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:"
)

// An application is a package from npm, with a page that starts it on the data at /data or, with ?long, at /data?long.
type application struct {
	name, title string
	files       fs.FS
	index       string
	data        func(parts int) string

	// None of these is there until it has started.
	started, startedLong string     // selectors
	text                 string     // in its markup
	colour               color.RGBA // in its picture

	served sync.Map // *resource by path and query
}

var (
	//go:embed apps/swagger.html
	swaggerIndex string
	//go:embed apps/monaco.html
	monacoIndex string
)

var applications = []*application{
	{
		name: "swagger", title: "Swagger UI", files: os.DirFS("e2e/bench/apps/node_modules/swagger-ui-dist"), index: swaggerIndex, data: apiDescription,
		started: fmt.Sprintf("#operations-store%d-add%[1]d", usualParts), startedLong: fmt.Sprintf("#operations-store%d-find%[1]d", longParts),
		text: fmt.Sprint("Add an order to store ", usualParts), colour: color.RGBA{0x61, 0xaf, 0xfe, 0xff}, // a GET's badge
	},
	{
		name: "monaco", title: "Monaco", files: os.DirFS("e2e/bench/apps/node_modules/monaco-editor/min"), index: monacoIndex, data: sourceCode,
		started: ".view-line .mtk8", startedLong: "section .mtk8", // a keyword, once the language has loaded
		text: "totalOfStore1Part1", colour: color.RGBA{0x56, 0x9c, 0xd6, 0xff}, // a keyword's
	},
}

// apiDescription is an OpenAPI document with a tag, a schema and one or two operations for each part.
// With 150 tags and operations, Swagger UI would draw only those in view.
func apiDescription(parts int) string {
	var paths, schemas []string
	for i := 1; i <= parts; i++ {
		order := fmt.Sprintf(`"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Order%d"}}}`, i)
		operations := fmt.Sprintf(`"get":{"tags":["store%[1]d"],"operationId":"find%[1]d","summary":"Find an order in store %[1]d",
"parameters":[{"name":"id","in":"query","schema":{"type":"integer"}}],"responses":{"200":{"description":"The order",%[2]s}}}`, i, order)
		if i <= usualParts {
			operations += fmt.Sprintf(`,"post":{"tags":["store%[1]d"],"operationId":"add%[1]d","summary":"Add an order to store %[1]d",
"requestBody":{%[2]s},"responses":{"201":{"description":"It was added"}}}`, i, order)
		}
		paths = append(paths, fmt.Sprintf(`"/stores/%d/orders":{%s}`, i, operations))
		schemas = append(schemas, fmt.Sprintf(`"Order%d":{"type":"object","properties":{"id":{"type":"integer"},"item":{"type":"string"}}}`, i))
	}
	return fmt.Sprintf(`{"openapi":"3.0.3","info":{"title":"Orders","version":"1.0"},"paths":{%s},"components":{"schemas":{%s}}}`,
		strings.Join(paths, ","), strings.Join(schemas, ","))
}

// sourceCode is Go, with a comment at the head of each part.
func sourceCode(parts int) string {
	var code strings.Builder
	for i := 1; i <= parts; i++ {
		fmt.Fprintf(&code, "// Store %d\n", i)
		for j := 1; j <= 5; j++ {
			fmt.Fprintf(&code, "func totalOfStore%dPart%d(prices []int) (sum int) {\n\tfor _, price := range prices {\n\t\tsum += price * %[2]d\n\t}\n\treturn sum\n}\n\n", i, j)
		}
	}
	return code.String()
}

// A resource is compressed once, so that the site takes little of the CPU that is being measured.
type resource struct {
	plain, gzipped []byte
	tag            string
}

// ServeHTTP answers as a usual deployment does: the package's files may be kept for a day, and the page and its data must be revalidated.
func (a *application) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	found, err := a.resource(r)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header, body := w.Header(), found.plain
	switch r.URL.Path {
	case "/":
		header.Set("Content-Type", "text/html; charset=utf-8")
		header.Set("Content-Security-Policy", onlyOwnSite)
		header.Set("Cache-Control", "no-cache")
	case "/data":
		header.Set("Content-Type", "text/plain; charset=utf-8")
		header.Set("Cache-Control", "no-cache")
	default:
		header.Set("Content-Type", mime.TypeByExtension(path.Ext(r.URL.Path)))
		header.Set("Cache-Control", "public, max-age=86400")
	}
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		header.Set("Content-Encoding", "gzip")
		body = found.gzipped
	}
	header.Set("Vary", "Accept-Encoding")
	header.Set("ETag", found.tag)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
}

func (a *application) resource(r *http.Request) (_ *resource, err error) {
	if known, ok := a.served.Load(r.RequestURI); ok {
		return known.(*resource), nil
	}
	var plain []byte
	switch {
	case r.URL.Path == "/":
		plain = []byte(a.index)
	case r.URL.Path == "/data" && r.URL.Query().Has("long"):
		plain = []byte(a.data(longParts))
	case r.URL.Path == "/data":
		plain = []byte(a.data(usualParts))
	default:
		if plain, err = fs.ReadFile(a.files, strings.TrimPrefix(r.URL.Path, "/")); err != nil {
			return nil, err
		}
	}
	var gzipped bytes.Buffer
	writer := gzip.NewWriter(&gzipped)
	_, _ = writer.Write(plain) // A buffer can't fail.
	_ = writer.Close()
	sum := sha256.Sum256(plain)
	made := &resource{plain, gzipped.Bytes(), fmt.Sprintf(`W/"%x"`, sum[:8])}
	a.served.Store(r.RequestURI, made)
	return made, nil
}
