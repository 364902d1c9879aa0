// Approval cards: their shortcut and their screens.

const SCREEN_MS = 5000;

// It only moves the focus: no single keystroke settles a call.
document.addEventListener("keydown", (event) => {
  const allow = event.altKey && event.code === "KeyA" && document.querySelector(".approval .allow");
  if (!allow) return;
  // Some keyboards type a letter this way, such as ą, and the next space would press Allow.
  if (event.target.matches("input, textarea") && event.key.toLowerCase() !== "a") return;
  event.preventDefault();
  allow.focus();
});

// A card may wait for hours, and a click lands on the screen as it is then.
function renewScreens() {
  for (const picture of document.querySelectorAll("img[data-current]")) {
    if (document.hidden || !picture.complete) continue;
    picture.src = `${new URL(picture.src).pathname}?at=${Date.now()}`;
  }
}

setInterval(renewScreens, SCREEN_MS);
