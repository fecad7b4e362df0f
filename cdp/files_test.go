package cdp

import "testing"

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

func TestUploadsComeOnlyFromTheSessionsFolder(t *testing.T) {
	s := &Session{config: SessionConfig{Dir: "/data/s1"}}
	for path, want := range map[string]bool{
		"/data/s1/a.csv":       true,
		"/data/s1/../s2/a.csv": false,
		"/data/s10/a.csv":      false,
		"/data/s1//etc/passwd": false,
		"a.csv":                false,
		"/etc/passwd":          false,
	} {
		if got := s.checkPaths([]string{"/data/s1/first", path}) == nil; got != want {
			t.Errorf("%q allowed: %v, want %v", path, got, want)
		}
	}
	if (&Session{}).checkPaths([]string{"/etc/passwd"}) == nil {
		t.Error("a session with no folder may read from the root")
	}
}
