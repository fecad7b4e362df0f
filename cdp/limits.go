package cdp

// MaxCommandBytes is the size of the largest message that a client may send.
// Chrome stops answering everyone after one of more than 100 MiB.
const MaxCommandBytes = 96 << 20

const (
	// maxMessageBytes is the size of the largest message passed on from Chrome.
	// Puppeteer, Playwright and chromedp accept nothing larger.
	maxMessageBytes = 256 << 20

	// maxBacklogBytes may wait for one connection before it is closed.
	maxBacklogBytes = 256 << 20

	// maxDepth is below the 300 levels at which Chrome gives up on a command
	// with an error that carries no id, and so can reach no client.
	maxDepth = 256

	// Chrome keeps each command until it is answered, which a frozen page never does.
	maxInFlight      = 20_000
	maxInFlightBytes = 256 << 20

	maxContexts       = 128  // for each session, beside its default context
	maxTargetSessions = 4096 // for each connection

	// After this much from one connection, it waits until Chrome has caught up.
	turnCommands = 64
	turnBytes    = 1 << 20
)
