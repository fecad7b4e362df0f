package session

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/chromeflag"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/mask"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
)

const maxWishes, maxLanguages = 100, 32

// grantWishes gives a session a dedicated Chrome for those of its wishes that the operator allows. The others are named
// in a label and in [Terms.Ignored], or refused if the session is strict. A host is told only the outcome.
func (t *Terms) grantWishes(owner tenant.Tenant, allowed []string) error {
	wishes, strict := t.Wishes, t.StrictFlags
	if t.Wishes, t.StrictFlags = nil, false; len(wishes) > maxWishes {
		return fault.BadOption.Errorf("the launch has %d flags that change what pages do; give %d at most", len(wishes), maxWishes)
	}
	obstacle := t.whyNotDedicated(owner)
	var ignored, cures []string
	for _, wish := range wishes {
		var cure string
		switch name, value, _ := strings.Cut(wish, "="); {
		case name == chromeflag.AcceptLanguages:
			if err := t.setLanguages(value); err != nil {
				return err
			}
			continue
		case name == chromeflag.Tracing:
			if obstacle == "" {
				t.Mode = cdp.Dedicated
			}
			continue
		case strings.HasPrefix(name, "pref:"):
			cure = "only the preferences for the download folder and for languages are honoured"
		case !strings.HasPrefix(name, "--"):
			cure = "a pooled Chrome has nothing that such a capability could set"
		case obstacle != "":
			cure = "a flag needs a dedicated Chrome, but " + obstacle
		case !allowsFlag(allowed, wish):
			cure = "a flag gets a dedicated Chrome if the operator lists it in --allow-chrome-arg or the tenant's allow-chrome-arg"
		default:
			t.Mode, t.ChromeArgs = cdp.Dedicated, append(slices.Clip(t.ChromeArgs), wish)
			continue
		}
		if ignored = append(ignored, wish); !slices.Contains(cures, cure) {
			cures = append(cures, cure)
		}
	}
	if len(ignored) == 0 {
		return nil
	}
	names, why := chromeflag.Names(ignored), strings.Join(cures, "; ")
	if strict {
		return fault.ForbiddenOption.Errorf("strictFlags is set, and these would have no effect: %s (%s)", names, why)
	}
	t.Ignored = fmt.Sprintf("these have no effect: %s (%s)", names, why)
	if len(t.Labels) <= MaxLabels {
		t.Labels = append(slices.Clip(t.Labels), mask.Cut("ignored:"+names, MaxLabelBytes-len("…")))
	}
	return nil
}

// whyNotDedicated returns "" if the session may be given that mode.
func (t *Terms) whyNotDedicated(owner tenant.Tenant) string {
	switch {
	case t.Profile != "":
		return "this session is on a profile"
	case cmp.Or(t.Mode, cdp.Dedicated) != cdp.Dedicated:
		return "this session asks for mode=" + string(t.Mode)
	case len(owner.Modes) > 0 && !slices.Contains(owner.Modes, cdp.Dedicated):
		return "that is not among the tenant's modes"
	}
	return ""
}

func allowsFlag(allowed []string, flag string) bool {
	return slices.Contains(allowed, chromeflag.Name(flag)) || slices.Contains(allowed, flag)
}

func (t *Terms) setLanguages(list string) error {
	tags := chromeflag.Languages(list)
	if len(tags) > maxLanguages {
		return fault.BadOption.Errorf("the list of languages has %d entries; give %d at most", len(tags), maxLanguages)
	}
	for _, tag := range tags {
		if _, err := (Persona{Locale: tag}).Canonical(); err != nil {
			return fault.BadOption.Errorf("in the list of languages, %v", err)
		}
	}
	t.Languages = strings.Join(tags, ",")
	return nil
}
