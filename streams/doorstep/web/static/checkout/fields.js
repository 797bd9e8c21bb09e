// Finds the address fields of a shop's form, and reads and writes them.

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */
/** @typedef {HTMLInputElement | HTMLTextAreaElement} TextControl */
/** @typedef {Partial<Record<Part, string>>} Parts */
/** @typedef {keyof typeof AUTOCOMPLETE} Part */

/** The values of the `autocomplete` attribute that mark each part. */
const AUTOCOMPLETE = {
  line1: ["address-line1", "street-address"],
  line2: ["address-line2"],
  city: ["address-level2"],
  state: ["address-level1"],
  postcode: ["postal-code"],
  country: ["country", "country-name"],
};
const PARTS = /** @type {Part[]} */ (Object.keys(AUTOCOMPLETE));

export class AddressFields {
  /**
   * @param {TextControl} first the field for the street, or for the whole address
   * @param {Partial<Record<Part, Control>>} [others]
   */
  constructor(first, others = {}) {
    this.first = first;
    this.controls = { ...others, line1: first };
    /** @type {Control[]} */
    this.all = Object.values(this.controls);
    this.isOneLine = !others.city && !others.postcode;
  }

  /**
   * Selectors on the script's tag win over `autocomplete` attributes. Billing fields are not used.
   * @param {DOMStringMap} selectors
   */
  static find(selectors) {
    const root = selectors.form ? document.querySelector(selectors.form) : document;
    const first = root && findPart(root, "line1", selectors.address ?? selectors.line1);
    if (!first || first instanceof HTMLSelectElement) return null;
    /** @type {Partial<Record<Part, Control>>} */
    const others = {};
    for (const part of PARTS.slice(1)) {
      const control = findPart(first.form ?? root, part, selectors[part]);
      if (control) others[part] = control;
    }
    return new AddressFields(first, others);
  }

  /** @returns {Parts} */
  read() {
    return Object.fromEntries(
      Object.entries(this.controls).map(([part, control]) => [part, control.value]),
    );
  }

  /** Equal for equal contents. */
  get fingerprint() {
    return JSON.stringify(this.read());
  }

  /** Whether there is enough to check. */
  get isFilled() {
    const { line1, city, postcode } = this.read();
    return Boolean(line1?.trim() && (this.isOneLine || city?.trim() || postcode?.trim()));
  }

  /** @param {Parts} parts those that are absent are left as they are */
  write(parts) {
    for (const part of PARTS) {
      const [control, value] = [this.controls[part], parts[part]];
      if (control && value !== undefined) setValue(control, value);
    }
  }

  /** @param {EventTarget | null} target */
  includes(target) {
    return this.all.some((control) => control === target);
  }
}

/**
 * @param {ParentNode} root
 * @param {Part} part
 * @param {string | undefined} selector
 * @returns {Control | null}
 */
function findPart(root, part, selector) {
  if (selector) return root.querySelector(selector);
  const marked = `:is(${AUTOCOMPLETE[part].map((token) => `[autocomplete~="${token}" i]`)})`;
  return (
    root.querySelector(`${marked}[autocomplete~="shipping" i]`) ??
    root.querySelector(`${marked}:not([autocomplete~="billing" i])`)
  );
}

/**
 * Sets a value as typing would, so that the shop's scripts notice.
 * @param {Control} control
 * @param {string} text
 */
export function setValue(control, text) {
  let value = text;
  if (control instanceof HTMLSelectElement) {
    const matches = (/** @type {string} */ each) => each.toLowerCase() === text.toLowerCase();
    const option = [...control.options].find((each) => matches(each.value) || matches(each.text));
    if (!option) return;
    value = option.value;
  }
  if (control.value === value) return;
  // React replaces the element's own setter, and ignores a value that goes through it.
  Reflect.set(Object.getPrototypeOf(control), "value", value, control);
  for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
}
