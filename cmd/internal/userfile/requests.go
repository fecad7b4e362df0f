package userfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
)

// Pages are the pages that a command line names: by their addresses, or in a column of a list.
type Pages struct {
	Pages        []string
	List, Column string
}

// into sets the URLs of a request, if any were named.
func (p Pages) into(request Object) error {
	var urls []string
	for _, page := range p.Pages {
		address, ok := Address(page)
		if _, err := os.Stat(page); err == nil || !ok {
			return fmt.Errorf("%.80q is not a web address; write it like https://example.com/, or give a file of them with --list", page)
		}
		urls = append(urls, address)
	}
	if p.List != "" {
		listed, err := URLs(p.List, p.Column, func(note string) { fmt.Fprintln(os.Stderr, note) })
		if err != nil {
			return err
		}
		urls = append(urls, listed...)
	}
	if len(urls) > 0 {
		delete(request, "url")
		request.Set("urls", urls)
	}
	return nil
}

// Job makes the body of POST /jobs from a JSON file or a script, if either is named,
// with the pages and any fields that are not empty over it.
func Job(pages Pages, body, script string, fields map[string]string) (Object, error) {
	request := Object{}
	if path := cmp.Or(body, script); path != "" {
		text, err := read(path)
		if err != nil {
			return nil, err
		}
		if script != "" {
			request.Set("yaml", text)
		} else if err := json.Unmarshal([]byte(text), &request); err != nil || request == nil {
			return nil, fmt.Errorf("%s is not a JSON object (%w); write it as the body of POST /jobs", path, cmp.Or(err, errors.New("it is null")))
		}
	}
	if err := pages.into(request); err != nil {
		return nil, err
	}
	if len(request) == 0 {
		return nil, errors.New("there is nothing to do; name some pages, or give --list or --script")
	}
	for name, value := range fields {
		if value != "" {
			request.Set(name, value)
		}
	}
	return request, nil
}

// Definitions returns the watches of a file, or else one, with the pages and fields over each. fields is a struct
// of pointers and slices with JSON names: one that is nil is left out, and one that is empty clears its field.
func Definitions(file string, pages Pages, fields any) (found []Object, err error) {
	found = []Object{{}}
	if file != "" {
		if found, err = readWatches(file); err != nil {
			return nil, err
		}
	}
	flags := Object{}
	for field, value := range reflect.ValueOf(fields).Fields() {
		switch name := field.Tag.Get("json"); {
		case value.IsNil():
		case reflect.Indirect(value).IsZero(), reflect.DeepEqual(value.Interface(), []string{""}):
			flags.Set(name, nil)
		default:
			flags.Set(name, value.Interface())
		}
	}
	if err := pages.into(flags); err != nil {
		return nil, err
	}
	for _, definition := range found {
		maps.Copy(definition, flags)
		if flags["urls"] != nil {
			delete(definition, "url")
		}
	}
	return found, nil
}
