// A box for trying an address against all that the server knows.

import { Completion } from "../../checkout/completion.js";
import { AddressFields } from "../../checkout/fields.js";
import { html, nothing } from "../../vendor/lit-html/lit-html.js";
import { call, urlOf } from "../api.js";
import { attempt, heading, outcome } from "./parts.js";
import { recordDetail } from "./record.js";

/** @import { Context } from "../context.js" */

// Made once, so that what was typed outlasts a visit to another tab.
const box = Object.assign(document.createElement("div"), { className: "address-box" });
const input = Object.assign(document.createElement("input"), {
  id: "address",
  maxLength: 1000,
  spellcheck: false,
  autocomplete: "off",
});
box.append(input);
new Completion(
  new AddressFields(input),
  async (query, signal) => (await call(urlOf("v1/complete", query), { signal })).suggestions,
);

/** @param {Context} context */
export function addressCheck(context) {
  const { local, actions } = context;
  const forget = () => {
    Object.assign(local, { checked: null, problem: "" });
    actions.draw();
  };
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const address = input.value;
    if (!address.trim()) return;
    attempt(context, async () => {
      const record = await call("v1/enrich", { body: { address } });
      if (address !== input.value) return "";
      local.checked = record;
      actions.aimAgain();
      return "";
    });
  };
  return html`
    ${heading("Check an address")}
    <p class="quiet">This uses your order history too, so it says more than
      <a href="checkout">the public checkout</a> does.</p>
    <form id="check" @submit=${submit} @input=${forget}>
      <label for="address">Delivery address</label>
      ${box}
      <button type="submit" class="primary">Check</button>
    </form>
    ${outcome(context)}
    <div id="result" aria-live="polite">${local.checked ? recordDetail(local.checked) : nothing}</div>`;
}
