package capture

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/browserpool/browserpool/capture/internal/api"
	"github.com/browserpool/browserpool/capture/internal/driver"
	"github.com/browserpool/browserpool/capture/internal/script"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/socket"
	"github.com/browserpool/browserpool/proxy"
)

// AddScripts serves scripts and MCP. Every node of a fleet needs it, since a script's steps run where its browser is.
func (s *Service) AddScripts() {
	s.server.SetResident(script.Resident)
	route := api.Route{
		Options: true, Body: script.Script{}, BodyTypes: []string{"application/json", "application/yaml"}, Reply: scriptReply{},
		Query:   map[string]string{"keepAlive": "How long the session waits for the next request. Without session, it gets a name of its own."},
		Headers: map[string]string{"Set-Cookie": "With keepAlive, the cookie " + stickyCookie + ", which stands for the option session.", socket.RecordHeader: recordHeaderDoc},
	}
	route.Pattern, route.Summary = "POST /script", "Run a list of steps in one browser"
	route.Description = "A step that fails is reported with the status 200: read data.success."
	s.routes.Add(route, func(w http.ResponseWriter, r *http.Request, tenant string) error {
		reply, err := s.serveScript(w, r, tenant)
		if err != nil {
			return err
		}
		return api.WriteJSON(w, http.StatusOK, reply)
	})
	route.Pattern, route.Summary = "POST /{$}", "Run a script, or one action in a sticky session"
	route.Description = "The same as /script, except that every failure after the access checks has the status 200 and success false."
	s.routes.Add(route, func(w http.ResponseWriter, r *http.Request, tenant string) error {
		reply, err := s.serveScript(w, r, tenant)
		if err != nil {
			reply = s.refusalReply(r, err)
		}
		return api.WriteJSON(w, http.StatusOK, reply)
	})
	s.addMCP()
}

// scriptReply describes the answer to a script. That to a single action has the action's own data.
type scriptReply struct {
	script.Reply
	Data script.Report `json:"data"`
}

func (s *Service) serveScript(w http.ResponseWriter, r *http.Request, tenant string) (script.Reply, error) {
	sticky := stickyRequest(r)
	options, err := s.options(sticky, tenant)
	if err != nil {
		return script.Reply{}, err
	}
	body, err := api.ReadBody(w, r)
	if err != nil {
		return script.Reply{}, err
	}
	reply, report, err := s.runScript(r.Context(), options, body, nil)
	if err == nil {
		setStickyCookie(w, r, options, report.Kept)
		nameRecord(w, report.Record)
	}
	return reply, err
}

func (s *Service) runScript(ctx context.Context, options proxy.Options, text []byte, progress script.Progress) (script.Reply, *script.Report, error) {
	parsed, err := script.Parse(text)
	if err != nil {
		return script.Reply{}, nil, err
	}
	if parsed.Lone() && parsed.NeedsBrowser() && options.Name == "" {
		return script.Reply{}, nil, fault.BadScript.Errorf(`a single action would get a browser that ends with it; send all the steps together as {"action":"run_script","steps":[...]}, or add ?session=NAME to keep one between requests`)
	}
	options.Timeout = min(cmp.Or(options.Timeout, s.engine.Timeout), s.engine.Timeout)
	report, err := script.Run(ctx, s.server, options, parsed, progress)
	switch {
	case err != nil:
		return script.Reply{}, nil, err
	case parsed.Lone():
		return report.StepResults[0].Reply, report, nil
	}
	return script.Reply{Success: true, Timestamp: driver.Timestamp(time.Now()), Data: report}, report, nil
}

func (s *Service) refusalReply(r *http.Request, err error) script.Reply {
	refusal := s.server.Refuse(r, err)
	return script.Reply{Timestamp: driver.Timestamp(time.Now()), Error: refusal.Message, Code: refusal.Code}
}
