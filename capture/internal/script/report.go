package script

import (
	"encoding/json"
	"maps"
	"slices"
)

// A Report says what a script did. Times are in seconds.
type Report struct {
	Name    string `json:"name"`
	Success bool   `json:"success"`
	// Error and Code are those of the first step that failed, which Error names.
	Error         string                     `json:"error,omitempty"`
	Code          string                     `json:"code,omitempty"`
	StepsExecuted int                        `json:"steps_executed"`
	StepsTotal    int                        `json:"steps_total"`
	Duration      float64                    `json:"duration"`
	StepResults   []StepResult               `json:"step_results"`
	Outputs       map[string]json.RawMessage `json:"outputs,omitempty"`

	// Kept reports whether the session is still there for another script.
	Kept bool `json:"-"`
	// Record is the address of the session's record, if it has one.
	Record string `json:"-"`
}

// A StepResult says what one step did.
type StepResult struct {
	Step     int     `json:"step"`
	Action   string  `json:"action"`
	Duration float64 `json:"duration"`
	Reply
}

// A Reply is the outcome of a step, or of a whole request.
type Reply struct {
	Success   bool    `json:"success"`
	Timestamp float64 `json:"timestamp"`
	Data      any     `json:"data,omitempty"`
	// Content is a file that the step made and that is nowhere else, as a data: URL.
	Content string `json:"content,omitempty"`
	Error   string `json:"error,omitempty"`
	Code    string `json:"code,omitempty"`
}

// ReplaceFiles puts what replace returns in place of each data: URL that a step made.
func (r *Report) ReplaceFiles(replace func(dataURL string) string) {
	eachResult(r.StepResults, func(result *StepResult) {
		if result.Content != "" {
			result.Content = replace(result.Content)
		}
	})
	for _, id := range slices.Sorted(maps.Keys(r.Outputs)) {
		var dataURL string
		if json.Unmarshal(r.Outputs[id], &dataURL) == nil { // every other output is an object
			r.Outputs[id], _ = json.Marshal(replace(dataURL))
		}
	}
}

// eachResult visits those inside branches and loops too.
func eachResult(results []StepResult, visit func(*StepResult)) {
	for i := range results {
		visit(&results[i])
		switch data := results[i].Data.(type) {
		case branch:
			eachResult(data.StepResults, visit)
		case loop:
			for _, iteration := range data.Iterations {
				eachResult(iteration.StepResults, visit)
			}
		}
	}
}
