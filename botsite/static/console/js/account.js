// How a test notification went, for URLs that may not be saved yet.

import { showErrors, toast } from "./notices.js";

document.addEventListener("sent", ({ target, detail: receivers }) => {
  if (target.id !== "send-test") return;
  const failures = receivers.filter(({ error }) => error).map((one) => `${one.receiver}: ${one.error}`);
  if (!receivers.length) failures.push("Write a URL to test.");
  if (failures.length) showErrors(target.form, { notify_urls: failures });
  else toast("The test was delivered.");
});
