// What the page says of itself: a passing word, or a banner that stays until the trouble ends.

import { ignoreTaps } from "./taps.js";

const TOAST_MS = 4000;
const BAD_TOAST_MS = 10000;

export function toast(text, { bad = false } = {}) {
  const note = document.createElement("p");
  note.className = bad ? "toast bad" : "toast";
  note.textContent = text;
  const toasts = document.getElementById("toasts");
  // Word of a failure stays its full time, whatever comes next.
  for (const old of [...toasts.children]) {
    if (!old.matches(".bad") || old.textContent === text) old.remove();
  }
  toasts.append(note);
  setTimeout(() => note.remove(), bad ? BAD_TOAST_MS : TOAST_MS);
}

/** Copy a field's value, or an element's text. The newer clipboard API needs HTTPS. */
export function copy(element) {
  if (element.select) element.select();
  else getSelection().selectAllChildren(element);
  if (document.execCommand("copy")) toast("Copied.");
  else toast("The browser would not copy it. It is selected: copy it yourself.", { bad: true });
}

/** Resolves to whether the owner chose `action`. */
export function confirmed(question, action) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = question;
  dialog.querySelector("[value=yes]").textContent = action;
  dialog.returnValue = "";
  dialog.showModal();
  ignoreTaps(dialog.querySelectorAll("button"));
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

export function showTrouble(name) {
  for (const banner of document.querySelectorAll("[data-trouble]")) {
    banner.hidden = banner.dataset.trouble !== name;
  }
}

export function clearErrors(form) {
  for (const error of form.querySelectorAll(".error")) error.remove();
  for (const field of form.querySelectorAll("[aria-invalid]")) {
    field.removeAttribute("aria-invalid");
    field.removeAttribute("aria-errormessage");
  }
}

export const sentences = (errors) =>
  typeof errors === "object" ? Object.values(errors).map(sentences).join(" ") : String(errors);

let errorCount = 0;

/** Put each of the API's errors beside its field, or else at the foot of the form. */
export function showErrors(form, errors) {
  if (!form.matches("form") || !form.isConnected) return toast(sentences(errors), { bad: true });
  clearErrors(form);
  for (const [name, messages] of Object.entries(errors)) {
    const field = [...form.elements].find(
      (one) => one.name?.split(".")[0] === name && one.closest(".field") && one.matches(":enabled"),
    );
    const error = document.createElement("p");
    error.id = `error-${++errorCount}`;
    error.className = "error";
    error.role = "alert";
    error.textContent = sentences(messages);
    (field?.closest(".field") ?? form).append(error);
    field?.setAttribute("aria-invalid", "true");
    field?.setAttribute("aria-errormessage", error.id);
    const folded = field?.closest("details");
    if (folded) folded.open = true;
  }
  form.querySelector("[aria-invalid]")?.focus();
}
