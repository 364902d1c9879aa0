// The message box: its draft, its files, and Enter to send.

import { oversize } from "./forms.js";
import { clearErrors, showErrors } from "./notices.js";
import { ignoreTaps } from "./taps.js";

const NO_FILES = "Files can be sent only in the thread of a bot that has a computer.";

const form = document.getElementById("composer");
const { text, files: picker } = form.elements;
const progress = form.querySelector("progress");
const draftName = `draft:${location.pathname}`;
let files = [];
let sending;
// A message whose reply was lost goes again under the same key, and so arrives once.
let key;

function edited() {
  key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  if (text.value) localStorage.setItem(draftName, JSON.stringify({ text: text.value, key }));
  else localStorage.removeItem(draftName);
  fit();
}

function fit() {
  text.style.height = "auto";
  text.style.height = `${text.scrollHeight}px`;
}

function setFiles(chosen) {
  files = chosen;
  const chips = files.map((file) => {
    const chip = document.createElement("button");
    chip.type = "button";
    chip.className = "chip";
    chip.textContent = file.name;
    chip.ariaLabel = `Remove ${file.name}`;
    chip.onclick = () => {
      setFiles(files.filter((other) => other !== file));
      ignoreTaps(form.querySelectorAll(".chip"));
    };
    return chip;
  });
  form.querySelector(".chips").replaceChildren(...chips);
  edited();
}

function attach(more) {
  if (!more.length) return;
  const problem = picker ? oversize([...files, ...more]) : NO_FILES;
  if (problem) return showErrors(form, { detail: problem });
  clearErrors(form);
  setFiles([...files, ...more]);
}

function followBlock() {
  form.querySelector("fieldset").disabled = Boolean(document.getElementById("composer-blocked"));
}

text.addEventListener("input", edited);
text.addEventListener("keydown", (event) => {
  const hasKeyboard = matchMedia("(hover: hover)").matches || event.ctrlKey || event.metaKey;
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard) return;
  event.preventDefault();
  form.requestSubmit();
});

form.addEventListener("htmx:configRequest", (event) => {
  if (!text.value.trim() && !files.length) return event.preventDefault();
  sending = { text: text.value, files };
  event.detail.headers["Idempotency-Key"] = key;
  for (const file of files) event.detail.formData.append("files", file);
});

form.addEventListener("htmx:xhr:progress", ({ detail: { loaded, total } }) => {
  Object.assign(progress, { hidden: !sending.files.length, max: total, value: loaded });
});
form.addEventListener("htmx:xhr:loadend", () => (progress.hidden = true));

form.addEventListener("sent", ({ target }) => {
  if (target !== form) return;
  // Whatever was typed or attached while the message travelled is the next draft.
  if (text.value.startsWith(sending.text)) text.value = text.value.slice(sending.text.length);
  setFiles(files.filter((file) => !sending.files.includes(file)));
  document.querySelector(".thread").scrollTop = 0;
  if (location.search) location.search = "";
});

form.addEventListener("click", ({ target }) => {
  const name = target.closest("[data-mention]")?.dataset.mention;
  if (!name) return;
  text.setRangeText(`@${name} `, text.selectionStart, text.selectionEnd, "end");
  text.focus();
  edited();
});

picker?.addEventListener("change", () => {
  attach(picker.files);
  picker.value = "";
});
// A spreadsheet's cells come as text and as a picture of them. The browser pastes the text.
text.addEventListener("paste", ({ clipboardData }) => {
  if (picker || !clipboardData.getData("text/plain")) attach(clipboardData.files);
});
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  if (event.dataTransfer.files.length) event.preventDefault();
  attach(event.dataTransfer.files);
});
// The draft keeps the text, but not the files.
addEventListener("beforeunload", (event) => files.length && event.preventDefault());

const draft = JSON.parse(localStorage.getItem(draftName));
if (draft && !text.value) {
  ({ text: text.value, key } = draft);
  fit();
} else edited();
document.addEventListener("refreshed", followBlock);
followBlock();
if (matchMedia("(hover: hover)").matches && !location.search) text.focus();
