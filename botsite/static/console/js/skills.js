// Importing a skill from a folder or a zip on this computer.

import { errorsOf, headers } from "./forms.js";
import { refresh } from "./live.js";
import { clearErrors, showErrors, toast } from "./notices.js";

const base64 = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = reject;
    reader.readAsDataURL(file);
  });

async function sendFolder(files, folder) {
  const pairs = files.map(async (file) => [file.webkitRelativePath, await base64(file)]);
  return fetch("/api/v1/skills/import/", {
    method: "POST",
    headers: { ...headers(), "Content-Type": "application/json" },
    body: JSON.stringify({ files: Object.fromEntries(await Promise.all(pairs)), folder }),
  });
}

function sendZip([file], folder) {
  const body = new FormData();
  body.append("archive", file);
  body.append("folder", folder);
  return fetch("/api/v1/skills/", { method: "POST", headers: headers(), body });
}

/** A browser would show a refused upload as a broken connection. */
function excess(files, { maxFiles, maxBytes }) {
  const bytes = files.reduce((sum, file) => sum + file.size, 0);
  if (files.length > maxFiles) return `That is ${files.length} files: the limit is ${maxFiles}.`;
  return bytes > maxBytes && `That is too large: the limit is ${maxBytes / 2 ** 20} MB.`;
}

document.addEventListener("change", async ({ target: picker }) => {
  if (!picker.matches("#import-skill [type=file]") || !picker.files.length) return;
  const { form } = picker;
  const files = [...picker.files].filter((file) => !file.webkitRelativePath.includes("/.git/"));
  picker.value = "";
  const problem = excess(files, form.dataset);
  if (problem) return showErrors(form, { detail: problem });
  toast("Importing…");
  const send = picker.webkitdirectory ? sendFolder : sendZip;
  const response = await send(files, form.elements.folder.value).catch(() => null);
  if (!response?.ok) return showErrors(form, errorsOf(response?.status ?? 0, await response?.text()));
  const flagged = (await response.json()).needs_acknowledgement;
  clearErrors(form);
  form.reset();
  toast(flagged ? form.dataset.warning : form.dataset.done, { bad: flagged });
  refresh();
});
