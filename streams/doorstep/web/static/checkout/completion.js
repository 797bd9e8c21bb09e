// Puts a picked suggestion into the form, and keeps what is typed next apart from it.

import { Combobox } from "./combobox.js";
import { setValue } from "./fields.js";

/** @import { AddressFields } from "./fields.js" */
/** @import { Suggestion } from "../shared/types.js" */
/** @typedef {(query: Record<string, string>, signal: AbortSignal) => Promise<Suggestion[]>} Complete */

const LONGEST_PREFIX = 200;
const LONGEST_POSTCODE = 16;

export class Completion {
  #fields;
  /** @type {Suggestion | null} */
  #picked = null;
  /** @type {{text: string, positions: number[]} | null} */
  #expected = null;

  /**
   * @param {AddressFields} fields
   * @param {Complete} complete
   */
  constructor(fields, complete) {
    this.#fields = fields;
    fields.first.addEventListener("input", (event) => {
      if (!(event instanceof InputEvent && event.isComposing)) this.#separate(event);
    });
    fields.first.addEventListener("compositionend", (event) => this.#separate(event));
    new Combobox(
      fields.first,
      async (q, signal) => {
        if (!q.trim() || q.length > LONGEST_PREFIX || this.#stillHoldsPick(q)) return [];
        const postcode = fields.read().postcode?.trim().slice(0, LONGEST_POSTCODE);
        return complete({ q, ...(postcode && { postcode }) }, signal);
      },
      (suggestion) => this.#pick(suggestion),
    );
  }

  /** Puts the caret where an apartment or a floor belongs. */
  focusUnit(streetEnd = this.#streetEnd()) {
    const { first, controls } = this.#fields;
    if (controls.line2 instanceof HTMLInputElement && controls.line2.offsetParent) {
      controls.line2.focus();
      controls.line2.setSelectionRange(controls.line2.value.length, controls.line2.value.length);
      return;
    }
    first.focus();
    first.setSelectionRange(streetEnd, streetEnd);
    this.#expected = { text: first.value, positions: [streetEnd, first.value.length] };
  }

  #streetEnd() {
    const { first, isOneLine } = this.#fields;
    // The first comma that follows a word: "27, Brigade Road, Bangalore" has one before it.
    const street = isOneLine && /^.*?\p{L}{2}[^,]*(?=,)/u.exec(first.value);
    return street ? street[0].length : first.value.length;
  }

  /** @param {Suggestion} suggestion */
  #pick(suggestion) {
    const { text, line1, city, state, postcode } = suggestion;
    const town = Object.entries({ city, state, postcode }).filter(([, part]) => part);
    this.#fields.write(
      this.#fields.isOneLine ? { line1: text } : { line1, ...Object.fromEntries(town) },
    );
    this.#picked = suggestion;
    this.focusUnit(line1.length);
  }

  /**
   * Whatever is added to a picked address is the shopper's own, and needs no completing.
   * @param {string} text
   */
  #stillHoldsPick(text) {
    if (!this.#picked || !text.includes(this.#picked.line1)) return false;
    const town = this.#picked.text.slice(this.#picked.line1.length);
    return !this.#fields.isOneLine || text.includes(town);
  }

  /**
   * "Apt 4" typed straight after a pick would otherwise make "Elm StApt 4".
   * @param {Event} event
   */
  #separate(event) {
    const { first } = this.#fields;
    const expected = this.#expected;
    if (!expected || !event.isTrusted || first.value === expected.text) return;
    this.#expected = null;
    const caret = first.selectionStart ?? 0;
    const at = caret - (first.value.length - expected.text.length);
    const [before, added, after] = [
      first.value.slice(0, at),
      first.value.slice(at, caret),
      first.value.slice(caret),
    ];
    const isAddition = expected.positions.includes(at) && before + after === expected.text;
    if (!isAddition || !/^[\p{L}\p{N}#]/u.test(added) || /[\s,]$/.test(before)) return;
    setValue(first, `${before}, ${added}${after}`);
    first.setSelectionRange(caret + 2, caret + 2);
  }
}
