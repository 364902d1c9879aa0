// Small behaviours that any page may ask for with an attribute.

import "./approvals.js";
import "./downloads.js";
import { isUnsaved } from "./edits.js";
import "./forms.js";
import { confirmed, copy } from "./notices.js";
import { setFold } from "./regions.js";

// The text that a button or a file last put into each field.
const filled = new WeakMap();

/** Put these values into the form's fields, but ask before they replace what the owner wrote. */
async function fill(form, values) {
  const fields = Object.keys(values).map((name) => form.elements[name]);
  const isWritten = (box) => box.rows && box.value && isUnsaved(box) && box.value !== filled.get(box);
  if (fields.some(isWritten) && !(await confirmed("Replace what you have written?", "Replace"))) return;
  for (const field of fields) {
    field.value = values[field.name];
    filled.set(field, field.value);
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
}

const CLICKS = {
  /** Show or hide the element with this id. */
  toggle(id, button) {
    const open = !document.getElementById(id).classList.contains("open");
    setFold(id, open);
    if (open) document.getElementById(id).querySelector(":checked, input:not([type=hidden]), textarea, a")?.focus();
    if (open) button.closest(".approval")?.scrollIntoView({ block: "end" });
  },
  fill: (json, { form }) => fill(form, JSON.parse(json)),
  /** Add these lines to the form's text box, and save. */
  append(lines, { form }) {
    form.querySelector("textarea").value += `\n${lines}`;
    form.requestSubmit();
  },
  copy: (_, button) => copy(button.previousElementSibling),
};

document.addEventListener("click", ({ target }) => {
  for (const [name, act] of Object.entries(CLICKS)) {
    const button = target.closest(`[data-${name}]`);
    if (button) act(button.dataset[name], button);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.querySelector("#sidebar.open [data-toggle]")?.click();
});

// The next person at this browser must not find them.
document.getElementById("sign-out")?.addEventListener("submit", () => localStorage.clear());

// A file's text goes into the form's text box, where it can be read before it is saved.
document.addEventListener("change", async ({ target }) => {
  if (!target.matches("[data-load]") || !target.files.length) return;
  const text = await target.files[0].text();
  target.value = "";
  fill(target.form, { [target.form.querySelector("textarea").name]: text });
});

// By the server's clock, which the browser's may not agree with.
const skewMs = Date.now() - Date.parse(document.body.dataset.now);

function tick() {
  for (const clock of document.querySelectorAll("[data-since]")) {
    const seconds = Math.max(0, (Date.now() - skewMs - Date.parse(clock.dataset.since)) / 1000) | 0;
    const minutes = (seconds / 60) | 0;
    clock.textContent =
      minutes >= 60
        ? `${(minutes / 60) | 0} h ${minutes % 60} min`
        : `${minutes}:${String(seconds % 60).padStart(2, "0")}`;
  }
}

// Reloading the answer to a form must not send that form again.
history.replaceState(null, "");
setInterval(tick, 1000);
document.addEventListener("refreshed", tick);
tick();
const section = document.querySelector(".sections [aria-current]");
section?.scrollIntoView({ inline: "center", block: "nearest" });
