package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

var (
	fencedCode   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	inlineCode   = regexp.MustCompile("`[^`]*`")
	linkTarget   = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)|(?m:^\[[^\]]+\]: +(\S+))`)
	headingLine  = regexp.MustCompile(`(?m)^#+ +(.*)`)
	notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestManualsLinksResolveAndReachEveryPage(t *testing.T) {
	t.Parallel()
	for _, fault := range linkFaults(t, os.DirFS(harness.Path("."))) {
		t.Error(fault)
	}
}

func TestLinkCheckFindsEachKindOfFault(t *testing.T) {
	t.Parallel()
	got := linkFaults(t, fstest.MapFS{
		"README.md":   {Data: []byte("[`a`](docs/a.md#post-) [b](docs/a.md#post--1) [c](https://example.com/) `[d](code)` ![e](gone.png)\n\n[f]: docs/gone.md")},
		"docs/a.md":   {Data: []byte("# `POST /`\n# `POST /`\n```sh\n# remark\n```\n[a](#remark) [b](../README.md#gone) [c](../docs)")},
		"docs/far.md": {Data: []byte("[a](far.md)")},
	})
	want := []string{
		"README.md links to gone.png, which does not exist",
		"README.md links to docs/gone.md, which does not exist",
		"docs/a.md links to #remark, which is no heading",
		"docs/a.md links to ../README.md#gone, which is no heading",
		"no links lead from the README to docs/far.md",
	}
	if !slices.Equal(got, want) {
		t.Errorf("found\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// linkFaults follows the relative links of the Markdown files, beginning at the README.
func linkFaults(t *testing.T, tree fs.FS) (faults []string) {
	pages := markdownPages(t, tree)
	reached := []string{"README.md"}
	for i := 0; i < len(reached); i++ {
		page := reached[i]
		for _, match := range linkTarget.FindAllStringSubmatch(inlineCode.ReplaceAllString(pages[page], ""), -1) {
			link := match[1] + match[2]
			if strings.Contains(link, ":") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := fs.Stat(tree, target); err != nil {
				faults = append(faults, fmt.Sprintf("%s links to %s, which does not exist", page, link))
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				faults = append(faults, fmt.Sprintf("%s links to %s, which is no heading", page, link))
			}
			if _, isPage := pages[target]; isPage && !slices.Contains(reached, target) {
				reached = append(reached, target)
			}
		}
	}
	for page := range pages {
		if !slices.Contains(reached, page) {
			faults = append(faults, "no links lead from the README to "+page)
		}
	}
	return faults
}

// markdownPages has the text of each page by its path, without its blocks of code.
func markdownPages(t *testing.T, tree fs.FS) map[string]string {
	pages := map[string]string{}
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "node_modules" || name == "dist" || name == "bin"):
			return fs.SkipDir
		case path.Ext(name) == ".md":
			text, err := fs.ReadFile(tree, name)
			pages[name] = fencedCode.ReplaceAllString(string(text), "")
			return err
		}
		return nil
	})
	if err != nil || pages["README.md"] == "" {
		t.Fatalf("found %d pages and no README: %v", len(pages), err)
	}
	return pages
}

// anchors names a page's headings as GitHub does.
func anchors(page string) (names []string) {
	seen := map[string]int{}
	for _, match := range headingLine.FindAllStringSubmatch(page, -1) {
		name := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprintf("%s-%d", name, seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}
