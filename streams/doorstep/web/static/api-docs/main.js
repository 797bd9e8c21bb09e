SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#docs",
  // Otherwise Swagger UI would send the document's address to another host.
  validatorUrl: null,
  // Each route shows its own schemas, so the list of them all is left out.
  defaultModelsExpandDepth: -1,
  // Its themes have too little contrast.
  syntaxHighlight: false,
});

// What Swagger UI leaves out for the keyboard and for screen readers.
const MISSING = /** @type {const} */ ([
  ["pre.microlight", "tabindex", "0"],
  ["textarea.body-param__text", "aria-label", "Request body"],
  ["select.examples-select-element", "aria-label", "Example"],
  [".parameters-col_description select", "aria-label", "Value"],
]);

new MutationObserver(() => {
  for (const [selector, name, value] of MISSING) {
    for (const element of document.querySelectorAll(`${selector}:not([${name}])`)) {
      element.setAttribute(name, value);
    }
  }
}).observe(document.body, { childList: true, subtree: true });
