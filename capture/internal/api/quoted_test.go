package api

import (
	"reflect"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"
)

type quotable struct {
	Count  int             `json:"count,omitzero" maximum:"1000"`
	Scale  *float64        `json:"scale,omitzero"`
	On     bool            `json:"on,omitzero"`
	Name   string          `json:"name,omitzero"`
	Parts  []quotable      `json:"parts,omitzero"`
	Flags  map[string]bool `json:"flags,omitzero"`
	Pace   pace            `json:"pace,omitzero"`
	Length length          `json:"length,omitzero"`
}

// pace is a number or one word, and length a number or any string. Each keeps the JSON that it was given.
type (
	pace   struct{ jsontext.Value }
	length struct{ jsontext.Value }
)

func (pace) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeNumber}, {Type: huma.TypeString, Enum: []any{"raf"}}}}
}

func (length) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeNumber}, {Type: huma.TypeString}}}
}

func TestQuotedValuesBecomeWhatTheSchemaWants(t *testing.T) {
	for quoted, plain := range map[string]string{
		`{"count":"800","scale":"0.5","on":"true"}`:            `{"count":800,"scale":0.5,"on":true}`,
		`{"count":" 8e2 ","scale":"-.5","on":"false"}`:         `{"count":800,"scale":-0.5,"on":false}`,
		`{"count":"007","name":"true","length":"12"}`:          `{"count":7,"name":"true","length":"12"}`,
		`{"parts":[{"pace":"100"},{"pace":"raf"}]}`:            `{"parts":[{"pace":100},{"pace":"raf"}]}`,
		`{"flags":{"a":"true"},"parts":"[{\"on\":\"true\"}]"}`: `{"flags":{"a":true},"parts":[{"on":true}]}`,
	} {
		var got, want quotable
		if err := Decode([]byte(plain), &want); err != nil {
			t.Fatal(err)
		}
		if err := Decode([]byte(quoted), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v; want %+v", quoted, got, err, want)
		}
	}
}

func TestOtherStringsAreRefusedByTheirField(t *testing.T) {
	for body, want := range map[string]string{
		`{"count":"wide","on":"true"}`: `"count": expected integer; /docs`,
		`{"count":""}`:                 `"count": expected integer`,
		`{"count":"1.5"}`:              `"count": expected integer`,
		`{"count":"1001"}`:             `"count": expected number <= 1000`,
		`{"scale":"NaN"}`:              `"scale": expected number`,
		`{"scale":"1e999"}`:            `"scale": expected number`,
		`{"on":"yes"}`:                 `"on": expected boolean`,
		`{"name":800}`:                 `"name": expected string`,
		`{"pace":"fast"}`:              `"pace": expected a number or one of`,
		`{"parts":"[{"}`:               `"parts": expected array`,
		`{"parts":"[{\"odd\":1}]"}`:    `"parts[0].odd" is not supported`,
		`"{}"`:                         `the body: expected object`,
	} {
		if err := Decode([]byte(body), new(quotable)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
}
