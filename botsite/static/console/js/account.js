// What only a reply holds: how a test notification went, and a new token.

import { showErrors, toast } from "./notices.js";

document.addEventListener("sent", ({ target, detail: receivers }) => {
  if (target.id !== "send-test") return;
  const failures = receivers.filter(({ error }) => error).map((one) => `${one.receiver}: ${one.error}`);
  if (!receivers.length) failures.push("Write a URL to test.");
  if (failures.length) showErrors(target.form, { notify_urls: failures });
  else toast("The test was delivered.");
});

document.addEventListener("sent", ({ target, detail }) => {
  if (target.id !== "token-form") return;
  const made = document.getElementById("made-token");
  made.querySelector("input").value = detail.token;
  made.hidden = false;
  made.scrollIntoView({ block: "nearest" });
});
