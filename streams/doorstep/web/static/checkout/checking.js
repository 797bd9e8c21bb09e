// Checks the address when the shopper leaves it, and stops the form at most once to ask about it.

import { AdvicePanel } from "./advice.js";

/** @import { AddressFields, Parts } from "./fields.js" */
/** @import { Completion } from "./completion.js" */
/** @import { Advice } from "../shared/types.js" */
/** @typedef {Advice | "fine" | "failed"} Outcome */
/** @typedef {{fingerprint: string, answer: Promise<Outcome>, outcome?: Outcome}} Check */

export class Checking {
  #fields;
  #completion;
  #ask;
  #panel = new AdvicePanel();
  /** @type {Check | null} */
  #latest = null;
  /** The contents that the form may be sent with, unasked. */
  #cleared = "";
  /** The contents that the shopper chose to keep. */
  #kept = "";
  #isHolding = false;
  #pointerReleased = Promise.resolve();

  /**
   * @param {AddressFields} fields
   * @param {Completion} completion
   * @param {(parts: Parts) => Promise<Advice>} ask must settle within the time limit
   * @param {Element | null} place where the advice goes, if not after the fields
   */
  constructor(fields, completion, ask, place) {
    this.#fields = fields;
    this.#completion = completion;
    this.#ask = ask;
    if (place) place.append(this.#panel.element);
    else lastRow(fields).after(this.#panel.element);
    for (const control of fields.all) {
      control.addEventListener("input", () => this.#panel.clear());
      control.addEventListener("blur", (event) => this.#left(/** @type {FocusEvent} */ (event)));
    }
  }

  /** @param {AbortSignal} detached */
  guardSubmit(detached) {
    // On the window, so that it comes before the shop's own handlers.
    const options = { capture: true, signal: detached };
    addEventListener("submit", (event) => this.#submit(event), options);
    addEventListener("pointerdown", () => this.#notePointer(), options);
  }

  /** Advice that appeared during a click would move the button from under the pointer. */
  #notePointer() {
    this.#pointerReleased = new Promise((resolve) => {
      for (const type of ["pointerup", "pointercancel"]) {
        addEventListener(type, () => setTimeout(resolve), { capture: true, once: true });
      }
    });
  }

  /** @param {FocusEvent} event */
  async #left({ relatedTarget }) {
    const isInPanel = relatedTarget instanceof Node && this.#panel.element.contains(relatedTarget);
    if (isInPanel || this.#fields.includes(relatedTarget) || !this.#fields.isFilled) return;
    const check = this.#check();
    await check.answer;
    await this.#pointerReleased;
    if (!this.#panel.element.hasChildNodes()) this.#show(check);
  }

  /** @param {SubmitEvent} event */
  async #submit(event) {
    const { first, isFilled, fingerprint } = this.#fields;
    const { form } = first;
    const skips = event.submitter?.hasAttribute("formnovalidate");
    if (!form || event.target !== form || skips || !isFilled) return;
    if (fingerprint === this.#cleared) return;
    const check = this.#check();
    if (check.outcome === "fine" || check.outcome === "failed") return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (this.#isHolding) return;
    this.#isHolding = true;
    const outcome = await check.answer;
    this.#isHolding = false;
    if (fingerprint !== this.#fields.fingerprint) return;
    this.#cleared = fingerprint;
    this.#show(check);
    if (typeof outcome !== "string") this.#panel.element.focus();
    else form.requestSubmit(event.submitter?.isConnected ? event.submitter : null);
  }

  /** @returns {Check} the check of what the fields hold now */
  #check() {
    const { fingerprint } = this.#fields;
    if (this.#latest?.fingerprint === fingerprint) return this.#latest;
    /** @type {Check} */
    const check = {
      fingerprint,
      answer: this.#ask(this.#fields.read())
        .then((advice) => (advice.message || advice.suggestion ? advice : "fine"))
        .catch(() => /** @type {const} */ ("failed"))
        .then((outcome) => {
          check.outcome = outcome;
          return outcome;
        }),
    };
    this.#latest = check;
    return check;
  }

  /** @param {Check} check */
  #show({ fingerprint, outcome }) {
    if (fingerprint !== this.#fields.fingerprint || fingerprint === this.#kept) return;
    if (outcome === "failed") this.#panel.showFailure();
    if (typeof outcome !== "object") return;
    this.#panel.show(outcome, {
      accept: () => {
        if (fingerprint === this.#fields.fingerprint) this.#apply(outcome);
        this.#dismiss();
      },
      addUnit: () => this.#completion.focusUnit(),
      edit: () => this.#fields.first.focus(),
      keep: () => {
        this.#cleared = this.#kept = fingerprint;
        this.#dismiss();
      },
    });
  }

  /** @param {Advice} advice */
  #apply({ suggestion, suggestion_fields: parts }) {
    const { first, controls, isOneLine } = this.#fields;
    if (isOneLine && !controls.line2) {
      if (suggestion) this.#fields.write({ line1: joined(suggestion, parts?.rest) });
      return;
    }
    if (!parts) return;
    const { city, state, postcode } = parts;
    const line2 = joined(parts.line2, parts.rest);
    // A part with no field of its own stays in the first one, if that is where it was typed.
    const town = Object.entries({ city, state, postcode }).filter(([, part]) => part);
    const typed = ` ${first.value.toLowerCase().replaceAll(",", " ")} `;
    const inFirst = town
      .filter(([name]) => !(name in controls))
      .map(([, part]) => part)
      .filter((part) => isOneLine || typed.includes(` ${part.toLowerCase()} `));
    this.#fields.write({
      line1: joined(parts.line1, controls.line2 ? "" : line2, ...inFirst),
      line2,
      ...Object.fromEntries(town),
    });
  }

  /** The panel keeps the focus, so that Tab goes on to what follows the address. */
  #dismiss() {
    this.#panel.element.focus({ preventScroll: true });
    this.#panel.clear();
  }
}

/** @param {(string | undefined)[]} parts */
const joined = (...parts) => parts.filter(Boolean).join(", ");

/**
 * The last part of the page that holds address fields, so that the advice lands inside no row.
 * @param {AddressFields} fields
 */
function lastRow({ all }) {
  const last = all.reduce((latest, each) =>
    latest.compareDocumentPosition(each) & Node.DOCUMENT_POSITION_FOLLOWING ? each : latest,
  );
  /** @type {Element} */
  let row = last.closest("label") ?? last;
  while (row.parentElement && !all.every((each) => row.parentElement?.contains(each))) {
    row = row.parentElement;
  }
  return row;
}
