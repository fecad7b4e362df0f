// What a live view's socket says. proxy/internal/liveview/messages.go is the other end.

/** @typedef {{targetId: string, title: string, url: string, openerId?: string, asks?: boolean}} OpenPage */
/** @typedef {{page: string, jpeg: string, width: number, height: number}} Frame */
/** @typedef {{id?: number, page?: string, type: string, message: string, defaultPrompt: string}} PageDialog */
/** @typedef {{label: string, group?: string, disabled?: boolean, selected?: boolean}} Option */

/**
 * A node of the last release sends only the first two.
 * @typedef {object} PageList
 * @property {OpenPage[] | null} open
 * @property {string} current
 * @property {"crashed" | "hung"} [trouble]
 * @property {number} [taken]
 * @property {number} [refused]
 * @property {boolean} [olderHost]
 */

/**
 * @typedef {object} Picker
 * @property {number} id
 * @property {string} page
 * @property {string} type the field's, such as "select-one" or "date"
 * @property {string} label
 * @property {Option[]} [options]
 * @property {number} [leftOut]
 * @property {string} [value]
 * @property {string} [min]
 * @property {string} [max]
 * @property {string} [step]
 */

/**
 * @typedef {object} Update
 * @property {PageList} [pages]
 * @property {Frame} [frame]
 * @property {PageDialog} [dialog]
 * @property {Picker} [picker]
 * @property {{reason: string, detail: string}} [ended]
 */

export {};
