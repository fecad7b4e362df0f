package api

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/browserpool/browserpool/internal/fault"
)

const (
	// MaxBodyBytes limits a request's body.
	MaxBodyBytes = 32 << 20

	bodyTimeout = time.Minute
	maxProblems = 5
)

// ReadBody reads a request's body as text, without any byte order mark.
func ReadBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout))
	body, err := io.ReadAll(transform.NewReader(http.MaxBytesReader(w, r.Body, MaxBodyBytes), unicode.BOMOverride(transform.Nop)))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, fault.BodyTooLarge.Errorf("the body is over %d MiB; serve large content from a URL instead", MaxBodyBytes>>20)
	}
	if err != nil {
		return nil, fault.BadRequest.Errorf("the body was cut short, or took over %s to arrive; send it again", bodyTimeout)
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}

// wholeNumbers takes 800.0 for 800, as JSON Schema does and as languages that divide write it.
var wholeNumbers = json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFunc(whole[int]), json.UnmarshalFunc(whole[int64])))

func whole[T int | int64](data []byte, into *T) error {
	var number float64
	if json.Unmarshal(data, &number) != nil || float64(T(number)) != number {
		return errors.New("expected a whole number")
	}
	*into = T(number)
	return nil
}

// Decode fills v, a pointer, from JSON that fits the schema of its type. Any other is refused by the field's name,
// unless [Unquote] makes it fit.
func Decode(data []byte, v any) error {
	var tree any
	if len(bytes.TrimSpace(data)) == 0 {
		return fault.BadRequest.Errorf("the body is empty; send a JSON object, as /docs describes")
	}
	if err := json.Unmarshal(data, &tree); err != nil {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			err = fmt.Errorf("%w at byte %d", syntax.Err, syntax.ByteOffset)
		}
		return fault.BadRequest.Errorf("the body is not valid JSON: %.200v", err)
	}
	problems, field := check(reflect.TypeOf(v), tree)
	if len(problems) > 0 {
		var plain any
		if data = Unquote(data, v); json.Unmarshal(data, &plain) == nil {
			problems, field = check(reflect.TypeOf(v), plain)
		}
	}
	if len(problems) > 0 {
		return fault.In(field, fault.BadRequest.Errorf("%s; /docs describes the fields", strings.Join(problems, "; ")))
	}
	err := json.Unmarshal(data, v, json.RejectUnknownMembers(true), wholeNumbers)
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		name := strings.Join(slices.Collect(wrong.JSONPointer.Tokens()), ".")
		switch {
		case errors.Is(wrong.Err, json.ErrUnknownName):
			return fault.BadRequest.Errorf("%s; /docs describes the fields", unsupported(name))
		case wrong.Err != nil:
			return fault.BadRequest.Errorf("field %.100q: %.200v", name, wrong.Err)
		default:
			return fault.BadRequest.Errorf("field %.100q has the wrong type; /docs describes the fields", name)
		}
	}
	if err != nil {
		return fault.BadRequest.Errorf("the body cannot be read: %.200v", err)
	}
	return nil
}

// check returns the first few ways in which a decoded body departs from its type's schema, and the first one's field. It quotes no value.
func check(t reflect.Type, tree any) (first []string, field string) {
	var result huma.ValidateResult
	schema := schemaOf(t)
	schemas.RLock()
	defer schemas.RUnlock()
	huma.Validate(schemas.Registry, schema, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, tree, &result)
	problems := map[string]string{} // with their fields
	for _, err := range result.Errors {
		switch detail, _ := errors.AsType[*huma.ErrorDetail](err); {
		case detail.Message == "unexpected property":
			problems[unsupported(detail.Location)] = detail.Location
		case detail.Location == "":
			problems["the body: "+detail.Message] = detail.Location
		case strings.HasSuffix(detail.Message, "but matched none"):
			problems[fmt.Sprintf("field %.100q: expected %s", detail.Location, forms(schema, detail.Location))] = detail.Location
		default:
			problems[fmt.Sprintf("field %.100q: %s", detail.Location, detail.Message)] = detail.Location
		}
	}
	if first = slices.Sorted(maps.Keys(problems))[:min(len(problems), maxProblems)]; len(first) > 0 {
		field = fmt.Sprintf("%.100s", problems[first[0]])
	}
	return first, field
}

// forms words the choices of the field at a location such as a.b[2].c. The caller has locked schemas.
func forms(schema *huma.Schema, location string) string {
	resolve := func(s *huma.Schema) *huma.Schema {
		for s != nil && (s.Ref != "" || s.Items != nil) {
			s = cmp.Or(s.Items, schemas.SchemaFromRef(s.Ref))
		}
		return cmp.Or(s, new(huma.Schema))
	}
	for step := range strings.SplitSeq(location, ".") {
		name, _, _ := strings.Cut(step, "[")
		schema = resolve(schema).Properties[name]
	}
	var words []string
	for _, choice := range resolve(schema).OneOf {
		switch {
		case choice.Enum != nil:
			words = append(words, fmt.Sprintf("one of %q", choice.Enum))
		case choice.Items != nil:
			words = append(words, "a list of those")
		case resolve(choice).Properties != nil:
			words = append(words, fmt.Sprintf("an object whose fields are among %q", slices.Sorted(maps.Keys(resolve(choice).Properties))))
		default:
			words = append(words, "a "+choice.Type)
		}
	}
	return cmp.Or(strings.Join(words, " or "), "another form")
}

func unsupported(field string) string { return fmt.Sprintf("field %.100q is not supported", field) }

// WriteJSON answers with v. Raw JSON in it keeps its escapes, which alone can spell half of a surrogate pair.
func WriteJSON(w http.ResponseWriter, status int, v any) error {
	body, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true), json.Deterministic(true))
	if err != nil {
		return fmt.Errorf("encode the answer: %w", err)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // this fails only when the caller has left
	return nil
}
