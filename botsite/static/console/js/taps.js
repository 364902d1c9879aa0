// A control that takes another's place must not catch the tap that was meant for that one.

const STILL_MS = 500;
const SENDS = ":is([hx-post], [hx-patch], [hx-put], [hx-delete])";

export function ignoreTaps(controls) {
  for (const control of controls) control.animate({ pointerEvents: ["none", "none"] }, STILL_MS);
}

/** Each button that changes something, with a text that says what it does and where it is. */
function buttons() {
  const found = document.querySelectorAll(`button${SENDS}, form${SENDS}:not([data-draft]) button`);
  return [...found].map((button) => {
    const sender = [...button.closest(SENDS).attributes].filter(({ name }) => /^hx-|json/.test(name));
    const { x, y } = button.getBoundingClientRect();
    const does = [...sender.map(({ value }) => value), button.textContent];
    return [button, JSON.stringify([does, Math.round(x), Math.round(y)])];
  });
}

/** Make a change to the page. The buttons that it adds or moves ignore taps for a moment. */
export function guardingTaps(change) {
  const before = new Set(buttons().map(([, place]) => place));
  change();
  const moved = buttons().filter(([, place]) => !before.has(place));
  ignoreTaps(moved.map(([button]) => button));
}

// A part that a click fetched, such as a folder, comes up under the same finger.
document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
  if (detail.requestConfig.verb !== "get" || detail.requestConfig.triggeringEvent?.type !== "click") return;
  ignoreTaps(target.querySelectorAll("a, button"));
});
