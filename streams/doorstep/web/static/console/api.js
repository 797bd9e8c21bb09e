// Calls the server with the token that this tab has signed in with.

import { parseReply, request } from "../shared/request.js";

/** @import { RequestOptions } from "../shared/request.js" */
/** @typedef {Record<string, string | number | null | undefined>} Query */

const TIMEOUT_MS = 7000;
const EXPORT_TIMEOUT_MS = 60_000;

export const token = {
  get: () => sessionStorage.getItem("token"),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem("token", value),
  forget: () => sessionStorage.removeItem("token"),
};

/**
 * @param {string} path
 * @param {Query} query empty values are left out
 */
export function urlOf(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  const fields = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return given.length ? `${path}?${fields}` : path;
}

/**
 * @param {string} url
 * @param {Partial<RequestOptions>} options
 */
export function send(url, options = {}) {
  const bearer = token.get();
  const headers = { ...(bearer && { Authorization: `Bearer ${bearer}` }), ...options.headers };
  return request(new URL(url, document.baseURI), { timeoutMs: TIMEOUT_MS, ...options, headers });
}

/**
 * @param {string} url
 * @param {Partial<RequestOptions>} [options]
 */
export const call = async (url, options) => parseReply((await send(url, options)).text);

/**
 * A plain link would not carry the token.
 * @param {string} url
 * @param {string} name
 */
export async function download(url, name) {
  const { text } = await send(url, { timeoutMs: EXPORT_TIMEOUT_MS });
  // Reading the reply drops the byte-order mark, without which Excel misreads accents.
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), EXPORT_TIMEOUT_MS);
}
