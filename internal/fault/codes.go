package fault

import (
	"net/http"
	"slices"
)

// The codes of connections, and of every route.
var (
	BadHandshake     = code("bad_handshake", http.StatusBadRequest)
	BadOption        = code("bad_option", http.StatusBadRequest)
	TooManyPages     = code("too_many_pages", http.StatusBadRequest)
	Unauthorized     = code("unauthorized", http.StatusUnauthorized)
	ForbiddenOrigin  = code("forbidden_origin", http.StatusForbidden)
	ForbiddenHost    = code("forbidden_host", http.StatusForbidden)
	ForbiddenRole    = code("forbidden_role", http.StatusForbidden)
	ForbiddenOption  = code("forbidden_option", http.StatusForbidden)
	NotFound         = code("not_found", http.StatusNotFound)
	MethodNotAllowed = code("method_not_allowed", http.StatusMethodNotAllowed)
	NameInUse        = code("name_in_use", http.StatusConflict)
	SessionEnded     = code("session_ended", http.StatusGone)
	MemoryLimit      = code("memory_limit", http.StatusUnprocessableEntity)
	QueueFull        = code("queue_full", http.StatusTooManyRequests)
	Internal         = code("internal", http.StatusInternalServerError)
	NoBrowser        = code("browser_unavailable", http.StatusBadGateway)
	NodeUnreachable  = code("node_unreachable", http.StatusBadGateway)
	QueueTimeout     = code("queue_timeout", http.StatusServiceUnavailable)
	Draining         = code("draining", http.StatusServiceUnavailable)
	NotReady         = code("not_ready", http.StatusServiceUnavailable)
)

// The codes of profiles, jars, parked sessions, files and handoffs.
var (
	ProfileConflict    = code("profile_conflict", http.StatusConflict)
	ProfileBusy        = code("profile_busy", http.StatusConflict)
	ProfileExists      = code("profile_exists", http.StatusConflict)
	ProfileUnavailable = code("profile_unavailable", http.StatusServiceUnavailable)
	BadArchive         = code("bad_archive", http.StatusBadRequest)
	TooManyProfiles    = code("too_many_profiles", http.StatusForbidden)
	BadCookies         = code("bad_cookies", http.StatusBadRequest)
	JarFull            = code("jar_full", http.StatusRequestEntityTooLarge)
	JarUnavailable     = code("jar_unavailable", http.StatusServiceUnavailable)
	ParkingUnavailable = code("parking_unavailable", http.StatusServiceUnavailable)
	BadFile            = code("bad_file", http.StatusBadRequest)
	FolderFull         = code("folder_full", http.StatusRequestEntityTooLarge)
	HandoffOpen        = code("handoff_open", http.StatusConflict)
	HandoffEnded       = code("handoff_ended", http.StatusGone)
	HandoffTimeout     = code("handoff_timeout", http.StatusGatewayTimeout)
)

// The codes of joining and inspecting.
var (
	NotStarted     = code("not_started", http.StatusConflict)
	NotJoinable    = code("not_joinable", http.StatusConflict)
	LinkEnded      = code("link_ended", http.StatusGone)
	TooManyJoiners = code("too_many_joiners", http.StatusTooManyRequests)
	NoDevTools     = code("no_devtools", http.StatusNotImplemented)
)

// The codes of WebDriver.
var (
	BadCapability = code("bad_capability", http.StatusBadRequest)
	NoMatch       = pageCode("no_matching_browser", http.StatusInternalServerError) // the status is W3C's
	NoSession     = code("invalid_session_id", http.StatusNotFound)
	BadCommand    = code("bad_command", http.StatusBadRequest)
	NoDriver      = code("driver_unavailable", http.StatusNotImplemented)
)

// The codes of renders and scripts.
var (
	BadRequest     = pageCode("bad_request", http.StatusBadRequest)
	BadScript      = pageCode("bad_script", http.StatusBadRequest)
	Refused        = pageCode("address_refused", http.StatusForbidden)
	BodyTooLarge   = code("body_too_large", http.StatusRequestEntityTooLarge)
	PageError      = pageCode("page_error", http.StatusUnprocessableEntity)
	NoElement      = pageCode("element_not_found", http.StatusUnprocessableEntity)
	TooLarge       = pageCode("page_too_large", http.StatusUnprocessableEntity)
	ResourceFailed = pageCode("resource_failed", http.StatusBadGateway)
	StepFailed     = pageCode("step_failed", http.StatusUnprocessableEntity)
	ScriptLimit    = pageCode("script_limit", http.StatusUnprocessableEntity)
	NoFFmpeg       = code("ffmpeg_missing", http.StatusNotImplemented)
	Unreachable    = pageCode("site_unreachable", http.StatusBadGateway)
	Crashed        = code("browser_crashed", http.StatusBadGateway)
	Timeout        = pageCode("timeout", http.StatusGatewayTimeout)
)

// The codes of jobs and watches.
var (
	TooManyWatches  = code("too_many_watches", http.StatusForbidden)
	NoResult        = code("no_result", http.StatusConflict)
	WatchChanged    = code("watch_changed", http.StatusPreconditionFailed)
	KeyReused       = code("idempotency_key_reused", http.StatusUnprocessableEntity)
	ScriptFailed    = pageCode("script_failed", http.StatusUnprocessableEntity)
	TooManyJobs     = code("too_many_jobs", http.StatusTooManyRequests)
	ErrorStatus     = pageCode("error_status", http.StatusBadGateway)
	JobAbandoned    = code("job_abandoned", http.StatusBadGateway)
	JobsUnavailable = code("jobs_unavailable", http.StatusServiceUnavailable)
	StorageFull     = code("storage_full", http.StatusInsufficientStorage)
)

// The codes of sessions' records.
var (
	RecordRunning      = code("record_running", http.StatusConflict)
	RecordsOff         = code("records_off", http.StatusNotImplemented)
	RecordsUnavailable = code("records_unavailable", http.StatusServiceUnavailable)
)

// NotNow sends a session that has been granted back to the queue. Only nodes see it, so it is not among the Codes.
var NotNow = Code{Name: "profile_not_now", Status: http.StatusServiceUnavailable}

var codes []Code

func code(name string, status int) Code     { return listed(Code{name, status, false}) }
func pageCode(name string, status int) Code { return listed(Code{name, status, true}) }

func listed(c Code) Code {
	codes = append(codes, c)
	return c
}

// Codes returns every code that a caller can meet.
func Codes() []Code { return slices.Clone(codes) }
