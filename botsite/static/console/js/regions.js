// Bring the parts of a page marked `data-live` up to date, and leave alone whatever is unchanged,
// so that focus, typed text and open panels survive.

import { isEdited, pairForms, takeNews } from "./edits.js";

// Each element's markup as the server sent it, before the owner or a script touched it.
const sources = new WeakMap();

const isLive = (element) => element.hasAttribute("data-live");
const keyOf = (element) => element.id || sources.get(element);

export function remember(root) {
  for (const element of root.querySelectorAll("[data-live] > *")) {
    if (!sources.has(element)) sources.set(element, element.outerHTML);
  }
}

export function update(freshPage) {
  remember(freshPage);
  const forms = pairForms(freshPage);
  const openFolds = [...document.querySelectorAll(".fold.open[id]")];
  for (const [form, fresh] of forms) takeNews(form, fresh);
  const regions = freshPage.querySelectorAll("[data-live]:not([data-live] *)");
  for (const fresh of regions) {
    const region = document.getElementById(fresh.id);
    if (region) merge(region, fresh);
  }
  // A form that is in use goes back in, in place of its fresh copy.
  for (const [form, fresh] of forms) {
    if (form.isConnected || !document.contains(fresh) || !(form.ariaBusy || isEdited(form))) continue;
    if (sources.has(fresh)) sources.set(form, sources.get(fresh));
    // An approver's own version takes the place of whichever one the card now shows.
    if (form.elements.revision) form.elements.revision.value = fresh.elements.revision.value;
    fresh.replaceWith(form);
  }
  for (const { id } of openFolds) setFold(id, true);
  reopenDetails();
}

export function setFold(id, open) {
  document.getElementById(id)?.classList.toggle("open", open);
  for (const one of document.querySelectorAll(`[data-toggle="${id}"]`)) one.ariaExpanded = open;
}

// By id, since an element may be replaced, and its copy fetched later.
const openDetails = new Set();

function noteToggle({ target }) {
  if (target.matches("details[id]")) openDetails[target.open ? "add" : "delete"](target.id);
}

const seenDetails = new WeakSet();

function reopenDetails() {
  for (const details of document.querySelectorAll("details[id]")) {
    if (!seenDetails.has(details) && openDetails.has(details.id)) details.open = true;
    seenDetails.add(details);
  }
}

document.addEventListener("toggle", noteToggle, true);
document.addEventListener("htmx:load", reopenDetails);

/** If the change removes what has the focus, the keyboard carries on from nearby. */
export function keepingFocus(change) {
  const around = [];
  for (let one = document.activeElement; one; one = one.parentElement) around.push(one);
  change();
  const nearest = around.find((element) => element.isConnected);
  if (document.activeElement !== document.body) return;
  if (nearest === around[0]) return nearest.focus({ preventScroll: true });
  // Never on the next card's button, which the same key would then press unread.
  const typing = nearest.closest(".thread") && matchMedia("(hover: hover)").matches;
  const heir = (typing && document.querySelector("#composer textarea:enabled")) || nearest;
  if (heir.tabIndex < 0) heir.tabIndex = -1;
  heir.focus({ preventScroll: true });
}

function merge(region, fresh) {
  let had = [...region.children];
  let wanted = [...fresh.children];
  const byKey = new Map(had.map((element) => [keyOf(element), element]));
  if (region.dataset.live === "log") {
    // The server sends only the newest rows. Those above them stay, if the two runs meet.
    const meeting = wanted.findIndex((element) => element.matches(".row") && byKey.has(element.id));
    if (meeting >= 0) {
      had = had.slice(had.indexOf(byKey.get(wanted[meeting].id)));
      wanted = wanted.slice(meeting);
    }
  }
  const next = wanted.map((element) => {
    const old = byKey.get(keyOf(element));
    byKey.delete(keyOf(element));
    if (old && isLive(old)) merge(old, element);
    return old && (isLive(old) || sources.get(old) === sources.get(element)) ? old : element;
  });
  for (const element of had) if (!next.includes(element)) element.remove();
  let following = null;
  for (const element of next.reverse()) {
    const isNew = element.parentNode !== region;
    if (isNew || element.nextElementSibling !== following) region.insertBefore(element, following);
    if (isNew) htmx.process(element);
    following = element;
  }
}
