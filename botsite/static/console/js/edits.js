// What the owner has typed into a form and not yet saved, and how that meets the server's news.

const FORMS = "form:is([hx-post], [hx-patch], [hx-put]):not([data-draft])";

// Each field's value as the server last had it, where that is no longer the one in its markup.
const savedValues = new WeakMap();
// Fields that were changed both here and on the server, and the server's value.
const clashes = new WeakMap();
// Forms whose request is under way, and the values that were sent.
const sending = new WeakMap();
// The server may tidy what it was sent, which is no change by someone else.
const justSaved = new WeakSet();

export const lines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

const isChoice = (field) => field.matches("[type=checkbox], [type=radio]");
const valueOf = (field) => (isChoice(field) ? field.checked : field.value);
const fieldsOf = (form) => [...form.querySelectorAll(":is(input, textarea, select)[name]")];
const savedValue = (field) => savedValues.get(field) ?? defaultValue(field);

function setValue(field, value) {
  if (valueOf(field) !== value) field[isChoice(field) ? "checked" : "value"] = value;
}

function defaultValue(field) {
  if (isChoice(field)) return field.defaultChecked;
  if (!field.options) return field.defaultValue;
  return (field.querySelector("[selected]") ?? field.options[0])?.value ?? "";
}

export const isUnsaved = (field) => valueOf(field) !== savedValue(field);
export const isEdited = (form) => fieldsOf(form).some(isUnsaved);
export const markSaved = (field) => savedValues.set(field, valueOf(field));

export function noteSending(form) {
  sending.set(form, new Map(fieldsOf(form).map((field) => [field, valueOf(field)])));
}

/** What was typed while the request travelled stays, as an edit. */
export function noteReply(form, { saved, reset }) {
  for (const [field, sent] of saved ? sending.get(form) : []) {
    if (reset && valueOf(field) === sent) setValue(field, defaultValue(field));
    if (!reset) savedValues.set(field, sent);
    clashes.delete(field);
  }
  if (saved) justSaved.add(form);
  sending.delete(form);
}

/** The fields whose edits would replace someone else's, each with the other's value. */
export function clashesIn(form) {
  const clashing = fieldsOf(form).filter((field) => clashes.has(field) && isUnsaved(field));
  return clashing.map((field) => [field, clashes.get(field)]);
}

/** A page's forms, by a key that is the same in each copy of the page. */
function formsOf(page) {
  const forms = new Map();
  for (const form of page.querySelectorAll(FORMS)) {
    const parts = ["hx-post", "hx-patch", "hx-put", "data-json"].map((name) => form.getAttribute(name));
    let key = JSON.stringify([parts, fieldsOf(form)[0]?.name]);
    while (forms.has(key)) key += "+";
    forms.set(key, form);
  }
  return forms;
}

/** Each form of this page that the fresh page has too, as `[form, fresh]`. */
export function pairForms(freshPage) {
  const fresh = formsOf(freshPage);
  const pairs = [...formsOf(document)].map(([key, form]) => [form, fresh.get(key)]);
  return pairs.filter(([, twin]) => twin);
}

/** Bring a form that edits something stored up to date, and keep the owner's edits. */
export function takeNews(form, freshForm) {
  if (form.matches("[hx-post]") || sending.has(form)) return;
  const canClash = !justSaved.delete(form);
  const freshFields = fieldsOf(freshForm);
  for (const field of fieldsOf(form)) {
    const fresh = freshFields.find(
      (one) => one.name === field.name && (!isChoice(field) || one.value === field.value),
    );
    if (!fresh || valueOf(fresh) === savedValue(field)) continue;
    const [mine, before, theirs] = [valueOf(field), savedValue(field), valueOf(fresh)];
    if (field.options) field.innerHTML = fresh.innerHTML;
    if (mine === before || mine === theirs) setValue(field, theirs);
    else if (field.dataset.as === "lines") setValue(field, mergeLines(mine, before, theirs));
    else {
      setValue(field, mine);
      if (canClash) clashes.set(field, theirs);
    }
    savedValues.set(field, theirs);
  }
}

/** My text, less the lines that they removed, after those that they added. */
function mergeLines(mine, before, theirs) {
  const [had, has] = [lines(before), lines(theirs)];
  const added = has.filter((line) => !had.includes(line) && !lines(mine).includes(line));
  const isRemoved = (line) => had.includes(line.trim()) && !has.includes(line.trim());
  // Mine come last, where the caret goes.
  return [...added, ...mine.split("\n").filter((line) => !isRemoved(line))].join("\n");
}

addEventListener("beforeunload", (event) => {
  if ([...document.querySelectorAll(FORMS)].some(isEdited)) event.preventDefault();
});
