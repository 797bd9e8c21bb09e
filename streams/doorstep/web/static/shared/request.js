// One HTTP request with a deadline, whose every failure is a sentence that a person can read.

export class RequestError extends Error {
  /**
   * @param {string} message
   * @param {number} [status] 0 when no reply came
   */
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

/**
 * @typedef {object} RequestOptions
 * @property {number} timeoutMs for the whole reply, body included
 * @property {string} [method]
 * @property {unknown} [body] sent as JSON
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 */

/**
 * @param {URL} url
 * @param {RequestOptions} options
 */
export async function request(url, { timeoutMs, method, body, headers, signal }) {
  // AbortSignal.any would do this, but many shoppers' phones lack it.
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), timeoutMs);
  signal?.addEventListener("abort", () => stop.abort());
  let reply;
  let text;
  try {
    reply = await fetch(url, {
      method: method ?? (body ? "POST" : "GET"),
      headers: { ...headers, ...(body ? { "Content-Type": "application/json" } : {}) },
      body: body ? JSON.stringify(body) : undefined,
      signal: stop.signal,
    });
    text = await reply.text();
  } catch {
    throw new RequestError(
      stop.signal.aborted ? "The server is not answering." : "The server can’t be reached.",
    );
  } finally {
    clearTimeout(timer);
  }
  if (reply.status >= 400) throw new RequestError(explain(reply.status, text), reply.status);
  return { status: reply.status, headers: reply.headers, text };
}

/**
 * A proxy may answer 200 with a page of its own.
 * @param {string} text
 */
export function parseReply(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new RequestError("The server’s answer could not be read.");
  }
}

/**
 * @param {number} status
 * @param {string} text
 */
function explain(status, text) {
  try {
    const { message } = JSON.parse(text).error;
    return `${message[0].toUpperCase()}${message.slice(1)}.`;
  } catch {
    return status >= 500
      ? "The server is not available at the moment."
      : `The server refused the request (status ${status}).`;
  }
}
