// The checkout box: a combobox that completes, and the card that shows what was made of the address.

import { call } from "./api.js";
import { byId, count, element, percent, spaced } from "./dom.js";

const LONGEST_PREFIX = 200;
const PAUSE_MS = 60;
const ADVICE = {
  accept: "Ready to ship",
  confirm: "Ask the customer to confirm",
  fix: "Can’t be delivered as written",
  unverified: "Outside the delivery history",
};

export function startCheckout(onLocated) {
  const input = byId("address");
  const list = byId("suggestions");
  let suggestions = [];
  let active = -1;
  // Aborted by whatever comes next, so that a slow answer never replaces a newer one.
  let latest = new AbortController();

  function supersede() {
    latest.abort();
    latest = new AbortController();
    return latest.signal;
  }

  function offer(offered, chosen = -1) {
    [suggestions, active] = [offered, chosen];
    list.replaceChildren(...offered.map(option));
    list.hidden = !offered.length;
    input.ariaExpanded = String(!list.hidden);
    if (active < 0) input.removeAttribute("aria-activedescendant");
    else input.setAttribute("aria-activedescendant", `suggestion-${active}`);
  }

  function option({ text, line1 }, at) {
    const row = element("li", element("strong", line1), text.slice(line1.length));
    Object.assign(row, { id: `suggestion-${at}`, role: "option", ariaSelected: at === active });
    row.onmousedown = (event) => event.preventDefault(); // or the input's blur would close the list
    row.onclick = () => check(text);
    return row;
  }

  async function complete() {
    const signal = supersede();
    const q = input.value;
    offer(suggestions);
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    try {
      const asks = q.trim() && q.length <= LONGEST_PREFIX;
      const found = asks ? (await call("v1/complete", { query: { q }, signal })).suggestions : [];
      if (!signal.aborted) offer(found);
    } catch {
      // The customer can still type the rest, and checking it will report any fault.
      if (!signal.aborted) offer([]);
    }
  }

  async function check(address) {
    const signal = supersede();
    input.value = address;
    offer([]);
    if (!address.trim()) return;
    try {
      const record = await call("v1/enrich", { body: { address }, signal });
      byId("result").replaceChildren(card(record));
      onLocated(record.geocode);
    } catch (error) {
      if (signal.aborted) return;
      byId("result").replaceChildren(element("p.card", `Not checked: ${error.message}`));
      onLocated(null);
    }
  }

  input.oninput = complete;
  input.onblur = () => offer([]);
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (step) {
      event.preventDefault();
      // The cycle passes through -1, which is the text as typed.
      const stops = suggestions.length + 1;
      if (suggestions.length) offer(suggestions, ((active + 1 + step + stops) % stops) - 1);
      else complete();
    } else if (event.key === "Escape") {
      supersede();
      offer([]);
    } else if (event.key === "Tab" && active >= 0) {
      input.value = suggestions[active].text;
    }
  };
  byId("checkout").onsubmit = (event) => {
    event.preventDefault();
    check(suggestions[active]?.text ?? input.value);
  };
}

function card({ standardized, verdict, reasons, corrections, geocode, risk }) {
  const facts = [
    ["Changes", corrections.length ? corrections.map(change) : "None"],
    reasons.length && ["Reasons", reasons.map(spaced).join(", ")],
    ["Point", geocode ? point(geocode) : "None"],
    risk && ["Risk", scores(risk)],
  ];
  return element(
    "div.card",
    element("p.chips", element(`span.badge.${verdict}`, verdict), element("span.quiet", ADVICE[verdict])),
    element("h3", standardized),
    element("dl", facts.filter(Boolean).flatMap(([name, value]) => [element("dt", name), element("dd", value)])),
  );
}

function change({ kind, from, to }) {
  return element(
    "p",
    from && element("del", from),
    from && to && " → ",
    to && element("ins", to),
    element("span.quiet", ` ${spaced(kind)}`),
  );
}

function point({ lat, lon, radius_m, precision }) {
  return [
    `${lat.toFixed(5)}, ${lon.toFixed(5)} ± ${count(radius_m)} m`,
    element("span.quiet", ` ${precision}`),
  ];
}

function scores({ tier, scores, reasons }) {
  const each = Object.entries(scores).map(([label, score]) => `${spaced(label)} ${percent(score)}`);
  return [
    element(`span.badge.${tier}`, tier),
    element("p.quiet", each.join(" · ")),
    ...reasons.map((reason) => element("p.quiet", reason.text)),
  ];
}
