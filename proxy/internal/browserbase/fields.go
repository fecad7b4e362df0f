package browserbase

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/internal/fault"
)

const maxBodyBytes = 64 << 10

const (
	noStealth  = "browserpool does not disguise its browsers"
	noCaptchas = "browserpool solves no captchas; a person can, in the live view"
	useEgress  = "have the operator set the tenant's egress policy"
)

// unhonoured says why, for the fields of Browserbase's that have no equal here.
var unhonoured = map[string]string{
	"browserSettings.advancedStealth":      noStealth,
	"browserSettings.verified":             noStealth,
	"browserSettings.os":                   noStealth,
	"browserSettings.fingerprint":          noStealth,
	"browserSettings.solveCaptchas":        noCaptchas,
	"browserSettings.captchaImageSelector": noCaptchas,
	"browserSettings.captchaInputSelector": noCaptchas,
	"browserSettings.blockAds":             "browserpool blocks no ads in a CDP session",
	"browserSettings.allowedDomains":       useEgress,
	"browserSettings.riskPolicyId":         useEgress,
	"proxySettings":                        "a session trusts only the certificates that its node's Chrome does",
	"proxies.geolocation":                  ownProxy,
}

func cannotHonour(field, why string) error {
	return fault.BadOption.Errorf("the field %.100q cannot be honoured: %s", field, why)
}

func badField(field, mustBe string) error {
	return fault.BadOption.Errorf("the field %q must be %s", field, mustBe)
}

// readBody reads a JSON object, or nothing, into a struct.
func readBody(w http.ResponseWriter, r *http.Request, into any) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return fault.BodyTooLarge.Errorf("the body has more than %d KiB; shorten it", maxBodyBytes>>10)
	case err != nil:
		return fault.BadOption.Errorf("the body did not arrive whole (%v); send it again", err)
	case len(bytes.TrimSpace(body)) == 0:
		return nil
	}
	return decode("", body, reflect.ValueOf(into).Elem())
}

// decode is [json.Unmarshal] that refuses by its whole name a field of the wrong type, or one that the struct lacks.
// A field that asks for nothing is passed over, unless it is for a pointer. No error quotes a value.
func decode(path string, text json.RawMessage, into reflect.Value) error {
	if into.Kind() != reflect.Struct {
		if json.Unmarshal(text, into.Addr().Interface()) != nil {
			return badField(path, expected[into.Kind()])
		}
		return nil
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(text, &members) != nil {
		if path == "" {
			return fault.BadOption.Errorf("the body must be a JSON object")
		}
		return badField(path, "an object")
	}
	fields := reflect.VisibleFields(into.Type())
	for _, name := range slices.Sorted(maps.Keys(members)) {
		whole := strings.TrimPrefix(path+"."+name, ".")
		i := slices.IndexFunc(fields, func(f reflect.StructField) bool { return f.Tag.Get("json") == name })
		var value any
		err := json.Unmarshal(members[name], &value) // which fails for a huge number
		switch {
		case err == nil && asksForNothing(value) && (i < 0 || !keepsEmptiness(fields[i].Type)):
		case i < 0:
			return cannotHonour(whole, cmp.Or(unhonoured[whole], "browserpool does not know it"))
		default:
			if err := decode(whole, members[name], into.Field(i)); err != nil {
				return err
			}
		}
	}
	return nil
}

var expected = map[reflect.Kind]string{
	reflect.Bool: "true or false", reflect.Pointer: "true or false", reflect.String: "a string",
	reflect.Int: "a whole number", reflect.Float64: "a number", reflect.Map: "an object",
}

// keepsEmptiness reports whether false or empty may mean something in a field of this type, or inside it.
func keepsEmptiness(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer || t.Kind() == reflect.Map || t == reflect.TypeFor[browserSettings]()
}

func asksForNothing(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(value)), func(member any) bool { return !asksForNothing(member) })
	case []any:
		return len(value) == 0
	}
	return value == nil || value == false || value == ""
}
