package script

import (
	"bytes"
	"encoding/json"
)

// ReplaceSnapshots puts what replace returns in place of the text of each snapshot that a step took, and of its output.
func (r *Report) ReplaceSnapshots(replace func(text string) string) {
	eachResult(r.StepResults, func(result *StepResult) {
		data, _ := result.Data.(json.RawMessage)
		var fields map[string]json.RawMessage
		var text string
		if result.Action != "snapshot" || json.Unmarshal(data, &fields) != nil || json.Unmarshal(fields["snapshot"], &text) != nil {
			return
		}
		fields["snapshot"], _ = json.Marshal(replace(text)) // a string always encodes
		replaced, _ := encodeData(fields)                   // and the rest was JSON
		result.Data = replaced
		for id, output := range r.Outputs {
			if bytes.Equal(output, data) {
				r.Outputs[id] = replaced
			}
		}
	})
}
