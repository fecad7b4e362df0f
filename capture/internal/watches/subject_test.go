package watches

import "testing"

func TestAMailsSubjectTellsOfFailedPages(t *testing.T) {
	for want, run := range map[string]RunSummary{
		"Changed: Kettle":                              {Outcome: outcomeChanged},
		"Changed: Kettle (1 of 2 pages failed)":        {Outcome: outcomeChanged, Failed: 1},
		"Failed to load: Kettle (1 of 2 pages failed)": {Outcome: outcomeFailed, Failed: 1},
		"Failed to load: Kettle":                       {Outcome: outcomeFailed, Failed: 2},
	} {
		e := event{Run: run, Pages: make([]Report, 2)}
		e.Watch.Name = "Kettle"
		if mail, err := e.mail(); mail.Subject != want {
			t.Errorf("the subject is %q (%v), want %q", mail.Subject, err, want)
		}
	}
}
