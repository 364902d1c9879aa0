// Reading a thread: the way back to its end, the words that a search found, and copying code.

import { copy } from "./notices.js";

// The list is reversed, so its `scrollTop` is 0 at the newest row and negative above.
const AWAY_PIXELS = 200;

const thread = document.querySelector(".thread");
const jump = document.getElementById("jump");
const newest = () => document.querySelector("#rows > :last-child")?.id;
let seen = newest();

function offerJump() {
  jump.hidden = thread.scrollTop > -AWAY_PIXELS;
  if (jump.hidden) seen = newest();
  const waits = document.querySelector(".approval .allow, .answer");
  const news = seen === newest() ? "Latest" : "New messages";
  jump.lastElementChild.textContent = waits ? "Waiting on you" : news;
}

function addCopyButtons() {
  const model = document.getElementById("copy-code").content.firstElementChild;
  for (const block of thread.querySelectorAll(".prose pre:not(:has(button))")) {
    const button = block.appendChild(model.cloneNode(true));
    button.onclick = () => copy(block.querySelector("code"));
  }
}

function markFinds() {
  const words = thread.dataset.search;
  if (!words || !CSS.highlights) return;
  const pattern = new RegExp(words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
  const finds = new Highlight();
  const texts = document.createTreeWalker(document.getElementById("rows"), NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode()); ) {
    if (!node.parentElement.closest(".bubble")) continue;
    for (const { index, 0: found } of node.data.matchAll(pattern)) {
      const ends = { startOffset: index, endOffset: index + found.length };
      finds.add(new StaticRange({ startContainer: node, endContainer: node, ...ends }));
    }
  }
  CSS.highlights.set("finds", finds);
}

function dress() {
  addCopyButtons();
  markFinds();
  offerJump();
}

thread.addEventListener("scroll", offerJump);
jump.addEventListener("click", () => (thread.scrollTop = 0));
document.addEventListener("refreshed", dress);
document.addEventListener("htmx:load", dress);
document.querySelector(".row.found")?.scrollIntoView({ block: "center" });
dress();
