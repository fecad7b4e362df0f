package driver

import (
	"context"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp/kb"

	"github.com/browserpool/browserpool/internal/cdpclient"
)

var modifiers = map[string]kb.Modifier{"Alt": kb.ModifierAlt, "Control": kb.ModifierCtrl, "Meta": kb.ModifierMeta, "Shift": kb.ModifierShift}

// namedKeys has the keys that are not characters, by the DOM's names in lower case and by their usual short ones.
var namedKeys = func() map[string]*kb.Key {
	keys := map[string]*kb.Key{"space": kb.Keys[' '], "plus": kb.Keys['+']}
	for _, key := range kb.Keys {
		if len(key.Key) > 1 {
			keys[strings.ToLower(key.Key)] = key
		}
	}
	for short, name := range map[string]string{
		"ctrl": "control", "cmd": "meta", "command": "meta", "win": "meta", "option": "alt",
		"return": "enter", "esc": "escape", "del": "delete", "pgup": "pageup", "pgdn": "pagedown",
		"up": "arrowup", "down": "arrowdown", "left": "arrowleft", "right": "arrowright",
	} {
		keys[short] = keys[name]
	}
	return keys
}()

// keyOf returns the key that types r. Beyond ASCII, chromedp's table uses letters such as ą to stand for Control and the like.
func keyOf(r rune) *kb.Key {
	if key := kb.Keys[r]; key != nil && r <= unicode.MaxASCII {
		return key
	}
	return &kb.Key{Key: string(r), Text: string(r), Print: true}
}

// parseChord reads keys that are held together, as in ctrl+a.
func parseChord(chord string) ([]*kb.Key, error) {
	if chord == "+" || strings.HasSuffix(chord, "++") {
		chord = chord[:len(chord)-1] + "plus"
	}
	var keys []*kb.Key
	names := strings.Split(chord, "+")
	for i, name := range names {
		if name != " " {
			name = strings.TrimSpace(name)
		}
		key := namedKeys[strings.ToLower(name)]
		if r, size := utf8.DecodeRuneInString(name); size > 0 && size == len(name) {
			if i > 0 {
				r = unicode.ToLower(r) // Ctrl+A does not mean Shift
			}
			key = keyOf(r)
		}
		if key == nil || i < len(names)-1 && modifiers[key.Key] == 0 || i > len(modifiers) {
			return nil, fmt.Errorf(`"key" is %.40q; it must be a character or a name such as enter, tab, escape, down or f5, after any of ctrl+, shift+, alt+ and meta+`, chord)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// pressChord holds each key down while it presses the rest.
func (t *tab) pressChord(ctx context.Context, keys []*kb.Key, held kb.Modifier) error {
	key := keys[0]
	if r, _ := utf8.DecodeRuneInString(key.Text); held&kb.ModifierShift != 0 && unicode.IsLower(r) {
		key = keyOf(unicode.ToUpper(r))
	}
	event := input.DispatchKeyEventParams{
		Type: kb.KeyRawDown, Key: key.Key, Code: key.Code, WindowsVirtualKeyCode: key.Windows, Modifiers: int64(held | modifiers[key.Key]),
	}
	if key.Shift {
		event.Modifiers |= int64(kb.ModifierShift)
	}
	if key.Print && held&^kb.ModifierShift == 0 {
		event.Type, event.Text, event.UnmodifiedText = kb.KeyDown, key.Text, key.Text
	}
	_, err := cdpclient.Call(ctx, t, input.DispatchKeyEvent, event)
	if err == nil && len(keys) > 1 {
		err = t.pressChord(ctx, keys[1:], held|modifiers[key.Key])
	}
	if err == nil {
		event.Type, event.Text, event.UnmodifiedText, event.Modifiers = kb.KeyUp, "", "", int64(held)
		_, err = cdpclient.Call(ctx, t, input.DispatchKeyEvent, event)
	}
	return err
}

func (t *tab) press(ctx context.Context, key *kb.Key) error {
	return t.pressChord(ctx, []*kb.Key{key}, 0)
}
