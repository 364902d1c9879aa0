// A form as the JSON that the API takes. A field's `data-as` names its shape, and a dot nests it.

import { lines } from "./edits.js";

const DAY_MS = 24 * 60 * 60 * 1000;

function pair(line) {
  const [name, ...rest] = line.split(":");
  return [name.trim(), rest.join(":").trim()];
}

// A password field drops line breaks, which a private key cannot do without.
const pasted = new WeakMap();
const unbroken = (text) => text.replace(/[\r\n]/g, "");

document.addEventListener("paste", (event) => {
  const [field, text] = [event.target, event.clipboardData.getData("text/plain")];
  if (field.dataset.as !== "secret" || !text.trim().includes("\n")) return;
  event.preventDefault();
  field.value = unbroken(text);
  pasted.set(field, text.replaceAll("\r\n", "\n"));
});

function secret(field) {
  const whole = pasted.get(field) ?? "";
  return unbroken(whole) === field.value ? whole : field.value;
}

const SHAPES = {
  text: (field) => (field.type === "checkbox" ? field.checked : field.value),
  secret,
  crlf: (field) => field.value.replaceAll("\n", "\r\n"),
  nullable: (field) => field.value || null,
  daysFromNow: (field) => (field.value ? new Date(Date.now() + field.value * DAY_MS) : null),
  lines: (field) => lines(field.value),
  // These are left out when empty, so that the API keeps what it has.
  anyText: (field) => field.value || undefined,
  anyLines: (field) => (field.value.trim() ? lines(field.value) : undefined),
  ifTicked: (field) => field.checked || undefined,
  pairs: (field) =>
    field.value.trim() ? Object.fromEntries(lines(field.value).map(pair)) : undefined,
  list: (field, others = []) => (field.checked ? [...others, field.value] : others),
};

/** What JSON would lose, or the API would replace with a default, in the shape of its errors. */
export function problemsOf(element) {
  for (const field of element.querySelectorAll("[aria-required]:enabled")) {
    if (!field.value.trim()) return { [field.name]: "This cannot be left empty." };
  }
  for (const field of element.querySelectorAll("[data-as=pairs]")) {
    const names = [];
    for (const line of lines(field.value)) {
      const [name] = pair(line);
      if (!line.includes(":")) return { [field.name]: "Write each line as name: value." };
      if (names.includes(name)) return { [field.name]: `Only one line can name ${name}.` };
      names.push(name);
    }
  }
}

/** A form's fields. A button sends those of its form that its `data-fields` names. */
function fieldsOf(element) {
  const names = element.dataset.fields?.split(" ") ?? [];
  return element.elements ?? names.map((name) => element.form.elements[name]);
}

export function encode(element) {
  const body = JSON.parse(element.dataset.json ?? "{}");
  for (const field of fieldsOf(element)) {
    const left = field.matches(":disabled, [type=radio]:not(:checked)");
    if (left || !field.name || field.name.startsWith("_")) continue;
    if (field.dataset.as === "json") {
      Object.assign(body, JSON.parse(field.value));
      continue;
    }
    const [name, inner] = field.name.split(".");
    const value = SHAPES[field.dataset.as ?? "text"](field, body[name]);
    body[name] = inner ? { ...body[name], [inner]: value } : value;
  }
  return JSON.stringify(body);
}
