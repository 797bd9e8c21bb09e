// Attaches completion and checking to a shop's form. docs/checkout.md describes the options.

import { parseReply, request } from "../shared/request.js";
import { Checking } from "./checking.js";
import { Completion } from "./completion.js";
import { AddressFields } from "./fields.js";

const TIMEOUT_MS = 2000;

/**
 * Waits for the form, and attaches again if the page draws a new one.
 * @param {URL} server
 * @param {DOMStringMap} options the `data-` attributes of the script's tag
 */
export function attachWhenPresent(server, options) {
  /** @type {AddressFields | null} */
  let fields = null;
  let detach = new AbortController();
  const look = () => {
    if (fields?.first.isConnected) return;
    detach.abort();
    detach = new AbortController();
    fields = AddressFields.find(options);
    if (fields) attach(fields, server, options, detach.signal);
  };
  look();
  new MutationObserver(look).observe(document.body, { childList: true, subtree: true });
}

/**
 * @param {AddressFields} fields
 * @param {URL} server
 * @param {DOMStringMap} options
 * @param {AbortSignal} detached
 */
function attach(fields, server, options, detached) {
  const timeoutMs = Number(options.timeout) || TIMEOUT_MS;
  const completion = new Completion(fields, async (query, signal) => {
    const url = new URL(`v1/complete?${new URLSearchParams(query)}`, server);
    return parseReply((await request(url, { timeoutMs, signal })).text).suggestions;
  });
  const checkUrl = new URL(options.checkUrl ?? new URL("v1/check", server), document.baseURI);
  const place = options.advice ? document.querySelector(options.advice) : null;
  const checking = new Checking(
    fields,
    completion,
    async (address) => parseReply((await request(checkUrl, { timeoutMs, body: { address } })).text),
    place,
  );
  checking.guardSubmit(detached);
}
