// What the server sends (proxy/dashboard.go), and what a page is.

/** @typedef {{active: number, limit: number}} Usage */
/** @typedef {{at: number, sessions: number, waiting: number, arrivals: number, waitSeconds: number}} Sample */
/** @typedef {{name: string, tenant: string}} SessionKey */
/** @typedef {SessionKey & {place: number, mode: string, waitSeconds: number}} Waiter */
/** @typedef {SessionKey & {node: string, reason: string, detail: string, endedAt: string, lastedSeconds: number}} Ending */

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
 * @property {string} startedAt
 * @property {number} idleSeconds
 * @property {string} [keptUntil]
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

/**
 * A page while it is open. `render` is called with each new state, and its result is patched into the document.
 * @typedef {{title: string, render: (state: State) => import("./dom.mjs").Child[], close?: () => void}} Page
 */

export {};
