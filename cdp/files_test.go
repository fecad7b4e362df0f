package cdp

import (
	"os"
	"path/filepath"
	"testing"
)

func TestURLsAreReadAsChromeReadsThem(t *testing.T) {
	const never, withHostFiles, always = "never", "with host files", "always"
	for url, want := range map[string]string{
		"https://example.com/a b":         always,
		" HTTP://example.com\n":           always,
		"data:text/html,<p>\n\tfile:</p>": always,
		"about:blank":                     always,
		"about:blank?x#y":                 always,
		"view-source:http://example.com":  always,
		"chrome://crash/":                 always,
		"file:///etc/passwd":              withHostFiles,
		" FiLe:///etc/passwd":             withHostFiles,
		"\x01fi\tle:///etc/passwd":        withHostFiles,
		"view-source: file:///etc":        withHostFiles,
		"view-source:chrome://settings":   never,
		"chrome://settings":               never,
		"chrome://crash/../settings":      never,
		"about:settings":                  never,
		"about:blankly":                   never,
		"devtools://devtools":             never,
		"mailto:a@example.com":            never,
		"/etc/passwd":                     never,
		"/tmp/http://x":                   never,
		"example.com":                     never,
	} {
		got := never
		if CheckURL(url, false) == nil {
			got = always
		} else if CheckURL(url, true) == nil {
			got = withHostFiles
		}
		if got != want {
			t.Errorf("%q is allowed %s, want %s", url, got, want)
		}
	}
}

func TestUploadsComeOnlyFromTheSessionsFolderAndMustBeThere(t *testing.T) {
	data := t.TempDir()
	for _, session := range []string{"s1", "s10"} {
		if err := os.Mkdir(filepath.Join(data, session), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(data, session, "a.csv"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	own, other := data+"/s1/a.csv", data+"/s10/a.csv"
	for _, test := range []struct{ path, want, withHostFiles string }{
		{own, own, own},
		{"a.csv", own, own},
		{"./a.csv", own, own},
		{other, "", other},
		{"../s10/a.csv", "", other},
		{data + "/s1/../s10/a.csv", "", data + "/s1/../s10/a.csv"},
		{data + "/s1/" + other, "", ""},
		{"b.csv", "", ""},
		{data + "/b.csv", "", ""},
		{"", "", ""},
	} {
		for hostFiles, want := range map[bool]string{false: test.want, true: test.withHostFiles} {
			s := &Session{config: SessionConfig{Dir: data + "/s1", HostFiles: hostFiles}}
			found, err := s.findUploads([]string{own, test.path})
			if (err == nil) != (want != "") || err == nil && found[1] != want {
				t.Errorf("%q with host files %v: got %q and %v, want %q", test.path, hostFiles, found, err, want)
			}
		}
	}
	if _, err := (&Session{}).findUploads([]string{own}); err == nil {
		t.Error("a session with no folder may read from the root")
	}
}
