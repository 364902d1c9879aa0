// The live desktop. The server drops a viewer's input unless they have control.

import { toast } from "./notices.js";

// Every other key, Tab and Escape included, belongs to the programs on the desktop.
const LEAVE_KEY = "F8";

const screen = document.getElementById("screen");
// Only those who may take control have it.
const clipboard = document.getElementById("clipboard-text");
const { default: RFB } = await import(screen.dataset.novnc);
let viewer;
// Whether control was taken in this tab. Someone else's taking it must not catch this keyboard.
let wantsKeyboard = false;
// Whether the clipboard box holds text that the owner wrote and has yet to send.
let isUnsent = false;

function connect() {
  viewer = new RFB(screen, new URL(screen.dataset.view, location.href).href.replace("http", "ws"));
  viewer.scaleViewport = true;
  viewer.background = "transparent";
  viewer.addEventListener("connect", () => screen.classList.add("connected"));
  viewer.addEventListener("clipboard", ({ detail }) => clipboard && showCopied(detail.text));
  viewer.addEventListener("disconnect", () => {
    screen.classList.remove("connected");
    viewer = null;
  });
}

function follow() {
  const { state, wanted, controller } = document.getElementById("computer-state").dataset;
  const hasControl = controller === "owner" && Boolean(clipboard);
  // A viewer keeps the computer awake, which a tab out of sight must not do.
  const watching = state === "running" && wanted === state && (hasControl || !document.hidden);
  if (watching && !viewer) connect();
  if (!watching) viewer?.disconnect();
  screen.classList.toggle("controlled", hasControl);
  screen.tabIndex = hasControl ? 0 : -1;
  if (clipboard) document.getElementById("clipboard-actions").disabled = !hasControl;
  if (viewer) viewer.viewOnly = !hasControl;
  if (hasControl && wantsKeyboard) viewer?.focus();
  if (hasControl) wantsKeyboard = false;
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("[hx-post$='/control/']")) wantsKeyboard = true;
});

document.getElementById("clipboard-send")?.addEventListener("click", () => {
  if (!viewer) return toast("The desktop is not connected.", { bad: true });
  viewer.clipboardPasteFrom(clipboard.value);
  isUnsent = false;
  toast("It is on the computer's clipboard.");
});

clipboard?.addEventListener("input", () => (isUnsent = clipboard.value !== ""));
clipboard?.form.addEventListener("htmx:beforeRequest", () => (isUnsent = false));

function showCopied(text) {
  if (!isUnsent) clipboard.value = text;
  else toast("Text was copied on the desktop. To see it, empty the clipboard box and copy again.");
}

function moveKeyboard(event) {
  const enters = event.key === "Enter" && event.target === screen;
  if (!enters && event.key !== LEAVE_KEY) return;
  event.preventDefault();
  event.stopPropagation();
  (enters ? viewer : screen)?.focus();
}

// Before noVNC's own listener, which is on the canvas.
screen.addEventListener("keydown", moveKeyboard, true);

const fullScreen = document.getElementById("full-screen");
fullScreen.hidden = !document.fullscreenEnabled; // An iPhone has none.
fullScreen.addEventListener("click", () => screen.parentElement.requestFullscreen());
document.addEventListener("refreshed", follow);
document.addEventListener("visibilitychange", follow);
follow();
