// Uploads in the file browser. The API takes a file as the bare body of a PUT.

import { errorsOf, headers, oversize } from "./forms.js";
import { confirmed, sentences, toast } from "./notices.js";

const EXISTS = 412;

const report = document.getElementById("upload-failures");
let uploading = 0;

/** Returns why the file did not arrive, if it did not. */
async function upload(file, { action, dataset }) {
  const problem = oversize([file]);
  if (problem) return problem;
  const url = `${action}?${new URLSearchParams({ path: `${dataset.folder}/${file.name}` })}`;
  const put = (more) =>
    fetch(url, { method: "PUT", headers: { ...headers(), ...more }, body: file }).catch(() => null);
  toast(`Uploading ${file.name}…`);
  // The computer decides whether the name is taken, since the list on the page may be old.
  let response = await put({ "If-None-Match": "*" });
  if (response?.status === EXISTS) {
    if (!(await confirmed(`${file.name} is here already.`, "Replace"))) return "You kept the old one.";
    response = await put();
  }
  if (!response) return "The connection was lost.";
  if (!response.ok) return sentences(errorsOf(response.status, await response.text()));
}

document.addEventListener("change", async ({ target: picker }) => {
  if (!picker.matches("#upload input")) return;
  const [files, form] = [[...picker.files], picker.form];
  picker.value = "";
  if (!uploading++) report.replaceChildren();
  let arrived = 0;
  for (const file of files) {
    const problem = await upload(file, form);
    if (!problem) arrived++;
    else {
      const line = report.appendChild(document.createElement("p"));
      line.className = "error";
      line.textContent = `${file.name} was not uploaded. ${problem}`;
    }
  }
  uploading--;
  const all = files.length === 1 ? files[0].name : `${files.length} files`;
  toast(arrived === files.length ? `Uploaded ${all}.` : `Uploaded ${arrived} of ${files.length}.`);
  document.getElementById("reload-files")?.click();
});

addEventListener("beforeunload", (event) => uploading && event.preventDefault());
