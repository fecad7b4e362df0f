package fault

import "net/http"

// StaleRef is the code of a snapshot's ref that names no element of the active tab.
var StaleRef = pageCode("stale_ref", http.StatusUnprocessableEntity)
