package cache

import (
	"slices"
	"strings"
)

// Chrome's type for fetch() is XHR here, and only its address tells wasm from a page's data. Pausing all would slow
// every call of an API. So a tenant's shelf learns the addresses of wasm that are not named so, for later sessions.
const (
	maxLearned      = 32
	maxLearnedBytes = 2 << 10 // for each
)

type pattern struct {
	Type string `json:"resourceType"`
	URL  string `json:"urlPattern,omitempty"`
}

var wildcards = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)

// patterns returns the parameters of Fetch.enable for a new session of a tenant's.
func (s *store) patterns(tenant string) string {
	all := []pattern{{Type: "Script"}, {Type: "Stylesheet"}, {Type: "Font"}, {Type: "Image"}, {"XHR", "*.wasm"}, {"XHR", `*.wasm\?*`}}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, address := range s.shelfLocked(tenant).wasm {
		all = append(all, pattern{"XHR", wildcards.Replace(address)})
	}
	return `{"patterns":` + string(encode(all)) + "}"
}

// learn takes the address of an answer whose type is application/wasm.
func (s *store) learn(tenant, address string) {
	named := strings.HasSuffix(address, ".wasm") || strings.Contains(address, ".wasm?")
	if named || !strings.HasPrefix(address, "http") || len(address) > maxLearnedBytes {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	on := s.shelfLocked(tenant)
	others := slices.DeleteFunc(on.wasm, func(known string) bool { return known == address })
	on.wasm = slices.Insert(others[:min(len(others), maxLearned-1)], 0, address)
}
