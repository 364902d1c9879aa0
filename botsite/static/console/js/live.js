// Keep the page current. It is always fetched whole, so no missed event can leave a gap.

import { showTrouble, toast } from "./notices.js";
import { keepingFocus, remember, update } from "./regions.js";
import { isNewer, listen } from "./stream.js";
import { guardingTaps } from "./taps.js";

const PAUSE_MS = 250;
const HIDDEN_PAUSE_MS = 2000;
const PATIENCE_MS = 20000;

const page = document.body.dataset;
let shown = page.lastEvent;
let connected = true;
let busy = false;
let stale = false;
let changesMade = 0;
// Those who wait for the next fetch.
const waiting = [];

/** Resolves, after a fetch that began no earlier than this call, to the name of any trouble. */
export function refresh() {
  stale = true;
  const fetched = new Promise((resolve) => waiting.push(resolve));
  if (!busy) fetchWhileStale();
  return fetched;
}

/** A page that was asked for before this change would show it undone, and is not used. */
export const noteChange = () => changesMade++;

async function fetchWhileStale() {
  busy = true;
  while (stale) {
    stale = false;
    const served = waiting.splice(0);
    const trouble = await fetchPage().catch(() => "offline");
    if (trouble === "outdated") {
      waiting.push(...served);
      stale = true;
      continue;
    }
    showTrouble(trouble);
    for (const resolve of served) resolve(trouble);
    await new Promise((done) => setTimeout(done, document.hidden ? HIDDEN_PAUSE_MS : PAUSE_MS));
  }
  busy = false;
}

/** Returns the name of what went wrong, if anything did. */
async function fetchPage() {
  const changesBefore = changesMade;
  const response = await fetch(location.href, {
    headers: { "X-Refresh": document.visibilityState },
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (response.status === 401) return "signed-out";
  if (response.status === 404 && page.role && page.role !== "owner") leave();
  if ([403, 404].includes(response.status)) return "gone";
  if (!response.ok) return "offline";
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (changesMade !== changesBefore) return "outdated";
  const { role, takesOver, lastEvent } = fresh.body.dataset;
  // Another role has other controls and scripts, also outside the live parts.
  if (role !== page.role || takesOver !== page.takesOver) location.reload();
  shown = lastEvent;
  document.title = fresh.title;
  keepingFocus(() => {
    guardingTaps(() => update(fresh));
    document.dispatchEvent(new Event("refreshed"));
  });
}

/** What a bot said must not stay on the screen of someone who has lost it. */
function leave() {
  document.getElementById("main").hidden = true;
  sessionStorage.setItem("parting", "That bot is no longer shared with you.");
  location.replace("/");
}

function hear(news) {
  if (isNewer(news.after, shown) || !news.connected || !connected) refresh();
  connected = news.connected;
}

function subscribe() {
  if (window.SharedWorker) {
    const name = `events-${page.user}`;
    const url = new URL("stream-worker.js", import.meta.url);
    const { port } = new SharedWorker(url, { name, type: "module" });
    port.onmessage = new BroadcastChannel(name).onmessage = ({ data }) => hear(data);
    port.postMessage(shown);
    return;
  }
  // Without shared workers, only the tab in view holds a connection.
  let stop;
  const follow = () => {
    stop?.();
    stop = document.hidden ? null : listen(shown, hear);
  };
  document.addEventListener("visibilitychange", follow);
  follow();
}

if (sessionStorage.parting) toast(sessionStorage.parting, { bad: true });
sessionStorage.removeItem("parting");
remember(document);
subscribe();
// No event tells of a renamed bot, or of a computer that fell asleep.
setInterval(() => document.hidden || refresh(), page.pollSeconds * 1000);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("pageshow", (event) => event.persisted && refresh());
addEventListener("online", refresh);
addEventListener("offline", refresh);
