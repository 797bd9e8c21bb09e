// Says what the shopper might do about the address, with a button for each choice.

/** @import { Advice } from "../shared/types.js" */

const UNCHECKED = "We couldn’t check your address just now. You can carry on as it is.";

export class AdvicePanel {
  element = document.createElement("div");

  constructor() {
    this.element.className = "doorstep-advice";
    this.element.setAttribute("role", "status");
    this.element.tabIndex = -1;
  }

  clear() {
    this.element.replaceChildren();
  }

  showFailure() {
    this.element.replaceChildren(make("p", "doorstep-note", UNCHECKED));
  }

  /**
   * @param {Advice} advice
   * @param {Record<"accept" | "addUnit" | "edit" | "keep", () => void>} actions
   */
  show({ message, suggestion, reasons }, actions) {
    const card = make("div", "doorstep-card");
    const choices = make("div", "doorstep-choices");
    if (message) card.append(make("p", "", message));
    if (suggestion) {
      card.append(make("p", "", "Did you mean ", make("strong", "", suggestion), "?"));
      choices.append(button("Use this address", actions.accept));
    }
    if (reasons?.includes("missing_unit")) {
      choices.append(button("Add your apartment", actions.addUnit));
    } else if (!suggestion) {
      choices.append(button("Edit address", actions.edit));
    }
    choices.append(button("Keep mine", actions.keep));
    card.append(choices);
    this.element.replaceChildren(card);
  }
}

/**
 * Text goes in as text, and never as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(string | Node)[]} children
 */
function make(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/**
 * @param {string} text
 * @param {() => void} onclick
 */
function button(text, onclick) {
  return Object.assign(make("button", "doorstep-button", text), { type: "button", onclick });
}
