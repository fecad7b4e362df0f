package jar

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/browserpool/browserpool/cdp"
)

const (
	formatVersion = 1

	maxCookies     = 5000
	maxCookieBytes = 4 << 20 // of names, values, domains and paths in one jar
	maxGraves      = 1000
)

// A key is what makes two cookies the same one.
type key struct {
	name, domain, path string
	partition          cdp.CookiePartition
}

func keyOf(c cdp.Cookie) key { return key{c.Name, c.Domain, c.Path, c.Partition} }

// cookies holds no zero Cookie, which stands for one that is absent.
type cookies map[key]cdp.Cookie

func index(list []cdp.Cookie) cookies {
	all := make(cookies, len(list))
	for _, c := range list {
		all[keyOf(c)] = c
	}
	return all
}

// live returns a cookie unless it has expired. Each browser sees to expiry itself, so that is never a change.
func (all cookies) live(k key, now time.Time) cdp.Cookie {
	if c := all[k]; !expired(c, now) {
		return c
	}
	return cdp.Cookie{}
}

func (all cookies) sorted(now time.Time) []cdp.Cookie {
	list := slices.DeleteFunc(slices.Collect(maps.Values(all)), func(c cdp.Cookie) bool { return expired(c, now) })
	slices.SortFunc(list, func(a, b cdp.Cookie) int {
		return cmp.Or(cmp.Compare(a.Domain, b.Domain), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Partition.TopLevelSite, b.Partition.TopLevelSite))
	})
	return list
}

// keysOf returns the keys that are in either.
func keysOf(a, b cookies) []key {
	keys := slices.Collect(maps.Keys(a))
	for k := range b {
		if !present(a[k]) {
			keys = append(keys, k)
		}
	}
	return keys
}

func present(c cdp.Cookie) bool { return c != cdp.Cookie{} }

func expired(c cdp.Cookie, now time.Time) bool {
	return c.Expires > 0 && c.Expires <= float64(now.UnixMicro())/1e6
}

// sameValue overlooks attributes. Chrome adjusts those that it is given, and many sites renew the expiry in every response.
func sameValue(a, b cdp.Cookie) bool { return present(a) == present(b) && a.Value == b.Value }

func sizeOf(c cdp.Cookie) int { return len(c.Name) + len(c.Value) + len(c.Domain) + len(c.Path) }

// contents are a jar at one moment. They are shared, and never changed once stored.
type contents struct {
	origin, stamp string // as in [record]
	cookies       cookies
	graves        []string // digests of the cookies last deleted, oldest first
	updated       time.Time
}

// document is the stored form of contents.
type document struct {
	Version int          `json:"version"`
	Updated time.Time    `json:"updated"`
	Cookies []cdp.Cookie `json:"cookies"`
	Graves  []string     `json:"deleted,omitempty"`
}

func decode(r record) (*contents, error) {
	c := &contents{origin: r.origin, stamp: r.stamp}
	if r.stamp == "" {
		return c, nil
	}
	var d document
	switch err := json.Unmarshal(r.document, &d); {
	case d.Version > formatVersion:
		return nil, fmt.Errorf("it is stored in format %d, which this release cannot read; upgrade this node", d.Version)
	case err != nil || d.Version < 1:
		return nil, errors.New("its stored copy is damaged; delete the jar") // err may quote a cookie
	}
	c.cookies, c.graves, c.updated = index(d.Cookies), d.Graves, d.Updated
	return c, nil
}

func (c *contents) encode() ([]byte, error) {
	return json.Marshal(document{formatVersion, c.updated, c.cookies.sorted(c.updated), c.graves})
}

// graveOf includes the value, so that a later login under the same name is not taken for the deleted one.
// It is stored, so what it digests is part of the format.
func graveOf(c cdp.Cookie) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %t %q", c.Name, c.Domain, c.Path, c.Partition.TopLevelSite, c.Partition.CrossSiteAncestor, c.Value))
	return fmt.Sprintf("%x", digest[:12])
}

// Fit returns as many of the cookies as a jar has room for.
func Fit(list []cdp.Cookie) []cdp.Cookie {
	d := new(contents).draft(time.Now())
	return slices.DeleteFunc(list, func(c cdp.Cookie) bool { return !d.put(keyOf(c), c) })
}

// A draft is the next contents of a jar.
type draft struct {
	contents
	bytes   int
	changes int
}

func (c *contents) draft(now time.Time) *draft {
	d := &draft{contents: contents{cookies: cookies{}, graves: slices.Clone(c.graves), updated: now.UTC()}}
	for k, cookie := range c.cookies {
		if !expired(cookie, now) {
			d.cookies[k] = cookie
			d.bytes += sizeOf(cookie)
		}
	}
	return d
}

// put sets or deletes a cookie, and reports whether there was room.
func (d *draft) put(k key, c cdp.Cookie) bool {
	old := d.cookies[k]
	bytes := d.bytes - sizeOf(old) + sizeOf(c)
	switch {
	case c == old:
		return true
	case !present(c):
		delete(d.cookies, k)
		d.graves = append(d.graves, graveOf(old))
		d.graves = d.graves[max(0, len(d.graves)-maxGraves):]
	case bytes > maxCookieBytes || !present(old) && len(d.cookies) >= maxCookies:
		return false
	default:
		d.cookies[k] = c
	}
	d.bytes = bytes
	d.changes++
	return true
}
