// What a document remembers between calls: the elements that were in a snapshot, and its passwords.
async ([request, ...args]) => {
  const MAX_LOOK = 300;
  const ROW = "tr, li, [role=row], [role=listitem]";
  const CLOCK = /\d+(:\d\d)+|\d+ ?(s|secs?|seconds?)\b/g;

  const memory = (document[Symbol.for("botsite")] ??= {
    id: crypto.getRandomValues(new Uint32Array(2)).join("-"),
    records: new WeakMap(),
    elements: [],
    concealed: new WeakSet(),
    passwords: new Set(),
    announced: [],
    hear: (event) => memory.announced.push([event.detail, event.composedPath()[0]]),
  });

  function* walk(root) {
    for (const element of root.querySelectorAll("*")) {
      yield element;
      if (element.shadowRoot) yield* walk(element.shadowRoot);
    }
  }

  // A field stays a password field when "show password" changes its type.
  function notePassword(field) {
    if (!field.matches("input, textarea")) return;
    const masked = getComputedStyle(field).webkitTextSecurity !== "none";
    if (masked || field.type === "password" || /-password/.test(field.autocomplete)) {
      memory.concealed.add(field);
    }
    if (memory.concealed.has(field) && field.value) memory.passwords.add(field.value);
  }

  function survey() {
    let count = 0;
    for (const element of walk(document)) {
      count++;
      notePassword(element);
    }
    return count;
  }

  const texts = new Map();
  function textOf(element) {
    if (!element) return "";
    if (!texts.has(element)) {
      const text = element.textContent.replace(/\s+/g, " ");
      texts.set(element, text.length > MAX_LOOK ? "" : text.replace(CLOCK, ""));
    }
    return texts.get(element);
  }

  // Pages reuse elements. A button with a new label, or in a row about something else, is another.
  function lookOf(element) {
    const isField = element.matches("input, textarea, select") || element.isContentEditable;
    const isButton = element.matches("input:is([type=button], [type=submit])");
    return JSON.stringify([
      element.getAttribute("aria-label"),
      element.getAttribute("href"),
      isButton ? element.value : isField ? element.getAttribute("name") : textOf(element),
      element.matches("[type=checkbox], [type=radio]") ? textOf(element.labels?.[0]) : "",
      isField && !element.matches("input") ? "" : textOf(element.closest(ROW)),
    ]);
  }

  function keyOf(element) {
    const look = lookOf(element);
    if (memory.records.get(element)?.look !== look) {
      const index = memory.elements.push(new WeakRef(element)) - 1;
      memory.records.set(element, { look, key: `${memory.id}/${index}` });
    }
    return memory.records.get(element).key;
  }

  const requests = {
    survey,
    listen: () => addEventListener("botsite-ref", memory.hear, true),
    collect() {
      survey();
      return {
        keys: Object.fromEntries(memory.announced.splice(0).map(([ref, el]) => [ref, keyOf(el)])),
        passwords: [...memory.passwords].map((password) => password.toWellFormed()),
      };
    },
    find(key) {
      survey();
      const element = memory.elements[key.split("/")[1]]?.deref();
      return element?.isConnected && keyOf(element) === key ? element : null;
    },
    // Keystrokes would go to whichever frame has the focus by then. This stays in the document.
    async enter(field, secret) {
      field.focus();
      const boxes = field.maxLength === 1;
      for (const part of boxes ? secret : [secret]) {
        const box = field.getRootNode().activeElement;
        if (!boxes && box !== field) return false;
        if (!box?.select) return false;
        memory.concealed.add(box);
        box.select();
        if (!document.execCommand("insertText", false, part)) return false;
        notePassword(box);
        if (boxes) await new Promise((resolve) => setTimeout(resolve, 30));
      }
      return true;
    },
  };
  return requests[request](...args);
}
