package chromeflag

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxOtherPrefs are named. A profile that a person has used has thousands.
const maxOtherPrefs = 16

// Prefs are what Selenium's prefs ask for.
type Prefs struct {
	// Downloads is the folder for downloads, on the launcher's machine, or empty.
	Downloads string
	// Languages is a list such as "de-DE,en", or empty.
	Languages string
	// Others names those that could change what pages do, and that no session has.
	Others []string
}

// settledPrefs, with those below them, are chromedriver's defaults, or concern prompts and services that a pooled Chrome
// does not have. One with a value here is settled only with that value.
var settledPrefs = strings.Fields(`
	alternate_error_pages autofill browser credentials_enable_service distribution dns_prefetching safebrowsing
	safebrowsing_for_trusted_sources_enabled savefile search translate translate_whitelists intl.selected_languages
	download.directory_upgrade download.prompt_for_download download.extensions_to_open download_restrictions=0
	profile.password_manager_enabled profile.password_manager_leak_detection profile.exit_type profile.exited_cleanly
	profile.content_settings.pattern_pairs profile.default_content_settings profile.default_content_setting_values.geolocation=1
	profile.default_content_setting_values.automatic_downloads=1 profile.default_content_setting_values.popups=1`)

// ReadPrefs takes the object that Selenium calls prefs, or the file Preferences that chromedriver makes of it.
// So a name may have dots, or be nested. An error quotes no value.
func ReadPrefs(object io.Reader) (prefs Prefs, err error) {
	decoder := jsontext.NewDecoder(object, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if decoder.PeekKind() != '{' {
		return Prefs{}, errPrefs
	}
	if err := prefs.read(decoder, ""); err != nil {
		return Prefs{}, err
	}
	return prefs, nil
}

var errPrefs = errors.New("the preferences must be a JSON object")

// read takes the value of the preference with that name, and those below it.
func (p *Prefs) read(decoder *jsontext.Decoder, name string) error {
	text := map[string]*string{"download.default_directory": &p.Downloads, "intl.accept_languages": &p.Languages}[name]
	if text != nil {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() != '"' && token.Kind() != 'n' {
			return fmt.Errorf("the preference %s must be a string", name)
		}
		if token.Kind() == '"' {
			*text = token.String()
		}
		return nil
	}
	if decoder.PeekKind() != '{' || isSettledPref(name) || len(name) > maxNameBytes {
		value, err := decoder.ReadValue()
		if err != nil {
			return errPrefs
		}
		if !isSettledPref(name) && !slices.Contains(settledPrefs, name+"="+string(value)) && len(p.Others) < maxOtherPrefs {
			p.Others = append(p.Others, name)
		}
		return nil
	}
	_, _ = decoder.ReadToken() // the brace that was seen
	for {
		token, err := decoder.ReadToken()
		switch {
		case err != nil:
			return errPrefs
		case token.Kind() == '}':
			return nil
		}
		if err := p.read(decoder, strings.TrimPrefix(name+"."+token.String(), ".")); err != nil {
			return err
		}
	}
}

func isSettledPref(name string) bool {
	return slices.ContainsFunc(settledPrefs, func(settled string) bool { return strings.HasPrefix(name+".", settled+".") })
}
