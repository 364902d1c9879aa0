// Shows a new pairing code. The server keeps only its hash, so no refresh can bring it back.

document.getElementById("pair").addEventListener("sent", ({ detail: { code, links } }) => {
  const steps = document.getElementById("pairing-steps").content.cloneNode(true);
  steps.querySelector("input").defaultValue = `/start ${code}`;
  for (const { url, handle } of links.filter((link) => link.url)) {
    const looks = { className: "button", textContent: `Pair through ${handle}` };
    const leads = { href: url, target: "_blank", rel: "noreferrer" };
    steps.querySelector(".cluster").append(Object.assign(document.createElement("a"), looks, leads));
  }
  document.getElementById("pairing-code").replaceChildren(steps);
});
