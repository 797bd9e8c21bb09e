// Stands in for a shop's own handler, and shows what the shop would have been sent.

const form = /** @type {HTMLFormElement} */ (document.querySelector("form"));
const output = /** @type {HTMLOutputElement} */ (form.querySelector("output"));

form.addEventListener("submit", (event) => {
  event.preventDefault();
  output.value = `Sent to the shop: ${[...new FormData(form).values()].filter(Boolean).join(", ")}`;
});
form.addEventListener("input", () => {
  output.value = "";
});
