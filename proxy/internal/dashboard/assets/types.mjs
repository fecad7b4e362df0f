// What the server sends (proxy/dashboard.go), and what a page is.

/** @typedef {{active: number, limit: number}} Usage */
/** @typedef {{at: number, sessions: number, waiting: number, arrivals: number, waitSeconds: number}} Sample */
/** @typedef {{name: string, tenant: string}} SessionKey */
/** @typedef {SessionKey & {place: number, mode: string, waitSeconds: number, seenAt: string}} Waiter */
/** @typedef {SessionKey & {node: string, reason: string, detail: string, endedAt: string, lastedSeconds: number, record?: string}} Ending */

/**
 * @typedef {object} Session
 * @property {string} name
 * @property {string} tenant
 * @property {"running" | "kept"} state
 * @property {string} mode
 * @property {string} node
 * @property {string} [via]
 * @property {string} [client]
 * @property {string} browser
 * @property {number} pages
 * @property {string} arrivedAt
 * @property {string} startedAt
 * @property {string} [profile]
 * @property {string} [cookies]
 * @property {number} [parkSeconds]
 * @property {string} [handoffUntil]
 * @property {number} idleSeconds
 * @property {string} [keptUntil]
 * @property {number} [memoryBytes]
 * @property {number} [cpuSeconds]
 * @property {string} [url]
 * @property {string} [title]
 * @property {string} [record]
 * @property {string[]} [labels]
 */

/**
 * @typedef {object} Browser
 * @property {string} id
 * @property {string} mode
 * @property {"serving" | "retiring" | "closing"} state
 * @property {"ok" | "wedged"} health
 * @property {number} sessions
 * @property {number} pages
 * @property {number} sessionsServed
 * @property {number} ageSeconds
 * @property {number} memoryBytes
 */

/**
 * @typedef {object} FleetNode
 * @property {string} name
 * @property {string} [address]
 * @property {"serving" | "draining" | "stopping" | "unreachable"} state
 * @property {string} [problem]
 * @property {boolean} paused
 * @property {Usage} sessions
 * @property {number} relayed
 * @property {Browser[]} browsers
 */

/**
 * @typedef {object} State
 * @property {string} now
 * @property {string} tenant
 * @property {boolean} admin
 * @property {Usage} slots
 * @property {number} withheld
 * @property {Usage} pages
 * @property {Usage} waiting
 * @property {boolean} stale
 * @property {string[]} problems
 * @property {FleetNode[]} nodes
 * @property {Session[]} sessions
 * @property {Waiter[]} queue
 * @property {Ending[]} endings
 * @property {Sample[]} samples
 */

// Jobs and watches, as /openapi.json describes them.

/** @typedef {{total: number, done: number, failed: number}} Progress */
/** @typedef {{total: number, searched: number, read: number, cutShort?: boolean, matching: number, states: Record<string, number>}} Counts */
/** @typedef {{code: string, message: string}} Failure */
/** @typedef {{channel: string, to: string, state: string, attempts: number, error?: string}} Delivery */

/**
 * @typedef {object} Job
 * @property {string} id
 * @property {string} state
 * @property {string} format
 * @property {string} [name]
 * @property {string} [url]
 * @property {string[]} [labels]
 * @property {Progress} progress
 * @property {string} createdAt
 * @property {string} [startedAt]
 * @property {string} [endedAt]
 * @property {string} [expiresAt]
 */

/**
 * @typedef {object} JobPage
 * @property {number} index
 * @property {string} [url]
 * @property {string} state
 * @property {number} attempts
 * @property {number} [status]
 * @property {Failure} [error]
 * @property {string} [result]
 * @property {string} [contentType]
 * @property {number} [bytes]
 * @property {boolean} [incomplete]
 * @property {number} [failedResources]
 */

/** @typedef {Job & {matching?: number, pages: JobPage[], notifications: Delivery[]}} JobDetail */

/** @typedef {{id: string, outcome: string, dueAt: string, endedAt?: string, changed: number, failed: number, partial?: number, error?: Failure}} Run */
/** @typedef {Run & {progress: Progress, pages: RunPage[], notifications: Delivery[]}} RunDetail */

/**
 * @typedef {object} RunPage
 * @property {string} url
 * @property {string} outcome
 * @property {Failure} [error]
 * @property {number} [added]
 * @property {number} [removed]
 * @property {string} [archive]
 * @property {string} [archiveType]
 * @property {string} [screenshot]
 * @property {string} [diff]
 * @property {string} [earlier]
 * @property {string[]} [unmatched]
 * @property {{url: string, reason: string}[]} [missing]
 * @property {boolean} [incomplete]
 * @property {string} [noDiff]
 */

/**
 * @typedef {object} Watch
 * @property {string} id
 * @property {string} [name]
 * @property {string[]} urls
 * @property {string} schedule
 * @property {string} timezone
 * @property {boolean} [paused]
 * @property {string} format
 * @property {string} [device]
 * @property {string} notify
 * @property {string[]} [email]
 * @property {string} [webhook]
 * @property {string} [nextRunAt]
 * @property {string} [lastChangeAt]
 * @property {Failure} [error]
 * @property {Run} [running]
 * @property {Run} [lastRun]
 */

// Records (proxy/internal/record/archive/record.go).

/** @typedef {{at: string, kind: string, page?: number, url?: string, method?: string, text?: string, repeats?: number}} Note */
/** @typedef {{name: string, type: string, bytes: number, page?: number, startedAt?: string}} RecordFile */
/** @typedef {Omit<Note, "kind"> & {level: string, source: string, line?: number, stack?: string}} ConsoleEntry */

/**
 * @typedef {object} RecordSummary
 * @property {string} id
 * @property {string} name
 * @property {string} tenant
 * @property {string[]} labels
 * @property {"running" | "ended" | "refused" | "gave_up"} state
 * @property {string} [ending]
 * @property {boolean} failed
 * @property {string} [url]
 * @property {string} node
 * @property {string} [client]
 * @property {string} arrivedAt
 * @property {string} [startedAt]
 * @property {string} [endedAt]
 * @property {number} waitedSeconds
 */

/**
 * @typedef {object} RecordDetail
 * @property {string} [message]
 * @property {string} [endedBy]
 * @property {string} [mode]
 * @property {string} [profile]
 * @property {string} [via]
 * @property {string} [browser]
 * @property {string} [userAgent]
 * @property {string} [recording]
 * @property {number} [peakMemoryBytes]
 * @property {number} [cpuSeconds]
 * @property {Note[]} timeline
 * @property {RecordFile[]} files
 * @property {string[]} gaps
 */

/** @typedef {RecordSummary & RecordDetail} SessionRecord */

/**
 * A page while it is open. `render` is called with each new state, and its result is patched into the document.
 * One that has `followQuery` stays open when only the address's query changes.
 * @typedef {{title: string, render: (state: State) => import("./dom.mjs").Child[], close?: () => void, followQuery?: () => void}} Page
 */

export {};
