// Every change goes to the API, by htmx. A failure leaves the form as it is, and says why.

import { clashesIn, isEdited, isUnsaved, noteReply, noteSending } from "./edits.js";
import { encode, problemsOf } from "./encoding.js";
import { noteChange, refresh } from "./live.js";
import { clearErrors, confirmed, showErrors, toast } from "./notices.js";
import { setFold } from "./regions.js";

const FAILURES = {
  0: "The server could not be reached. What you typed is still here: try again.",
  401: "Your sign-in has expired. What you typed is still here: sign in, then try again.",
  404: "It is no longer there.",
  413: "That is too large for the server to take.",
};
const TROUBLE_STATUSES = { offline: 0, "signed-out": 401, gone: 404 };
const DELETE_QUESTION = "Delete this? It cannot be undone.";
const MAX_QUOTED_CHARS = 600;

const csrfToken = () => document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1];

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

export const headers = () => ({ "X-CSRFToken": csrfToken() });

export function errorsOf(status, text) {
  const errors = status === 401 ? null : parsed(text);
  return errors ?? { detail: FAILURES[status] ?? `The server failed (${status}). Try again.` };
}

/** Says so at once, since a browser shows a refused upload as a broken connection. */
export function oversize(files) {
  const most = Number(document.body.dataset.mostBytes);
  const total = [...files].reduce((sum, file) => sum + file.size, 0);
  const subject = files.length === 1 ? `${files[0].name} is` : "Together these files are";
  return total > most && `${subject} too large: the limit is ${most / 2 ** 20} MB.`;
}

htmx.defineExtension("api", {
  encodeParameters(xhr, parameters, element) {
    return element.matches("[hx-encoding]") ? null : encode(element);
  },
});

document.addEventListener("htmx:confirm", async (event) => {
  const { elt, verb, issueRequest } = event.detail;
  const deletes = verb === "delete" && !elt.hasAttribute("data-harmless");
  const risky = [...elt.querySelectorAll("[data-confirm-change]")].find(isUnsaved);
  const question =
    event.detail.question || risky?.dataset.confirmChange || (deletes && DELETE_QUESTION);
  const overwrites = elt.matches("form:is([hx-patch], [hx-put], [data-replaces])");
  const problems = problemsOf(elt);
  if (problems || elt.ariaBusy || question || overwrites) event.preventDefault();
  if (problems) return showErrors(elt, problems);
  // htmx would send a double click's second request after the first.
  if (elt.ariaBusy || !(question || overwrites)) return;
  const button = elt.querySelector("button.primary") ?? elt;
  if (question && !(await confirmed(question, button.innerText.trim() || button.title))) return;
  if (overwrites && !(await catchUp(elt))) return;
  if (elt.isConnected) issueRequest(true);
  else toast("That changed meanwhile, so nothing was done. Look at it again.", { bad: true });
});

/** Take the server's latest values into the form. Resolves to whether it may now be saved. */
async function catchUp(form) {
  form.ariaBusy = "true";
  const trouble = await refresh();
  form.ariaBusy = null;
  if (trouble) {
    showErrors(form, errorsOf(TROUBLE_STATUSES[trouble], ""));
    return false;
  }
  for (const [field, theirs] of clashesIn(form)) {
    const label = field.labels?.[0]?.textContent ?? field.ariaLabel ?? field.name;
    const text = String(field.options ? field.querySelector("[selected]")?.text ?? theirs : theirs);
    const quoted = text.length > MAX_QUOTED_CHARS ? `${text.slice(0, MAX_QUOTED_CHARS)}…` : text;
    const question = `“${label}” was changed elsewhere while you edited it. It is now:\n\n${quoted}`;
    if (!(await confirmed(question, "Replace with mine"))) return false;
  }
  const name = form.elements[form.dataset.replaces]?.value.trim();
  const isTaken = name && document.querySelector(`[data-name="${CSS.escape(name)}"]`);
  return !isTaken || confirmed(`${name} exists already. Its present value will be lost.`, "Replace");
}

document.addEventListener("htmx:configRequest", ({ detail }) => {
  Object.assign(detail.headers, headers());
  if (detail.verb !== "get" && !detail.elt.matches("[hx-encoding]")) {
    detail.headers["Content-Type"] = "application/json";
  }
});

document.addEventListener("htmx:beforeRequest", ({ detail: { elt, xhr, requestConfig } }) => {
  if (requestConfig.verb === "get") return;
  elt.ariaBusy = "true";
  noteSending(elt);
  // On the request, because a refresh may take the element off the page before the reply comes.
  xhr.addEventListener("loadend", () => {
    const done = xhr.status >= 200 && xhr.status < 300;
    elt.ariaBusy = null;
    noteChange();
    noteReply(elt, { saved: done, reset: elt.hasAttribute("data-reset") });
    if (done) succeed(elt, parsed(xhr.responseText));
    else showErrors(formOf(elt), errorsOf(xhr.status, xhr.responseText));
    if (!done || !elt.dataset.then) refresh();
  });
});

// A part that failed to load is not lost in silence: the refresh finds out why, and says so.
document.addEventListener("htmx:afterRequest", ({ detail: { requestConfig, successful, xhr } }) => {
  if (requestConfig.verb !== "get" || successful) return;
  if (xhr.status > 401) toast(errorsOf(xhr.status, "").detail, { bad: true });
  refresh();
});

/** Where an element's errors go: a button that sends fields has them shown beside those. */
const formOf = (element) => (element.dataset.fields ? element.form : element);

function succeed(element, reply) {
  const { then, done, warnIf, warning } = element.dataset;
  const fold = element.matches("[data-reset], form[hx-patch], .editor") && element.closest(".fold");
  clearErrors(formOf(element));
  element.dispatchEvent(new CustomEvent("sent", { bubbles: true, detail: reply }));
  if (fold && !isEdited(element)) {
    setFold(fold.id, false);
    document.querySelector(`[data-toggle="${fold.id}"]`)?.focus();
  }
  showRelevant();
  if (warnIf && reply?.[warnIf]) toast(warning ?? reply[warnIf], { bad: true });
  else if (done) toast(done);
  if (then) location.assign(then.replace("{id}", reply?.id));
}

/** A fieldset with `data-when="name=value"` is shown and sent only while that holds. */
function showRelevant() {
  for (const group of document.querySelectorAll("fieldset[data-when]")) {
    const [name, value] = group.dataset.when.split("=");
    group.hidden = group.disabled = group.form.elements[name].value !== value;
  }
}

document.addEventListener("change", showRelevant);
document.addEventListener("refreshed", showRelevant);
showRelevant();
