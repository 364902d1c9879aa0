// A browser says little or nothing when a download link fails, so the page fetches it and says why.

import { errorsOf } from "./forms.js";
import { sentences, toast } from "./notices.js";

const SLOW_MS = 1000;
// Time for the browser to begin saving.
const KEEP_MS = 60000;

function nameOf(response) {
  const header = response.headers.get("Content-Disposition") ?? "";
  const encoded = header.match(/filename\*=utf-8''(.*)/i)?.[1];
  if (encoded) return decodeURIComponent(encoded);
  return header.match(/filename="(.*)"/)?.[1].replace(/\\(.)/g, "$1") ?? "";
}

/** Returns the API's errors, if there are any. */
async function download(url) {
  const response = await fetch(url);
  if (!response.ok) return errorsOf(response.status, await response.text());
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = nameOf(response);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_MS);
}

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[download]");
  if (!link) return;
  event.preventDefault();
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  const slow = setTimeout(() => toast("Downloading…"), SLOW_MS);
  const errors = await download(link.href).catch(() => ({ detail: "The connection was lost." }));
  clearTimeout(slow);
  link.ariaBusy = null;
  if (errors) toast(`Not downloaded. ${sentences(errors)}`, { bad: true });
});
