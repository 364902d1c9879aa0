// Runs in a page. The document remembers between calls which elements were in a snapshot, and its
// passwords. `requests` lists what can be asked of it.
async ([request, ...args]) => {
  const MAX_LOOK = 300;
  const ROW = "tr, li, [role=row], [role=listitem]";
  const CLOCK = /\d+(:\d\d)+|\d+ ?(s|secs?|seconds?)\b/g;
  const FORM = "form, dialog, [role=form], [role=dialog], [role=alertdialog]";
  const FIELD = "input, textarea, select, [contenteditable]";
  const BUTTON = "button, [role=button], [type=button], [type=submit], [type=image], [type=reset]";
  const USABLE = "summary, canvas, video, audio, [draggable=true], [tabindex]:not([tabindex^='-'])";
  const EVENTS = ["click", "dblclick", "mousedown", "pointerdown", "mouseenter", "mouseover"];
  // Far more than is shown, since secrets are masked later and must still be whole.
  const MAX_TEXT = 100000;
  const VEIL_MILLISECONDS = 30000;

  const memory = (document[Symbol.for("botsite")] ??= {
    id: crypto.getRandomValues(new Uint32Array(2)).join("-"),
    records: new WeakMap(),
    elements: [],
    concealed: new WeakSet(),
    passwords: new Set(),
    listening: new WeakSet(),
    editors: [],
    veils: [],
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
      // What is written in an editor is a value, as a field's is, and does not make its row another.
      const editor = "[contenteditable]:not([contenteditable=false])";
      const whole = element.querySelector(editor) ? wordsOf(element, editor) : element.textContent;
      const text = whole.replace(/\s+/g, " ");
      texts.set(element, text.length > MAX_LOOK ? "" : text.replace(CLOCK, ""));
    }
    return texts.get(element);
  }

  // Pages reuse elements. A button with a new label, or in a row about something else, is another.
  function lookOf(element) {
    if (element.matches("main, nav, form")) return element.localName; // These only scope snapshots.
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

  const plain = (text) => (text ?? "").trim().slice(0, MAX_TEXT).toWellFormed();
  const passwords = () => [...memory.passwords].map((password) => password.toWellFormed());

  function isEditor(element) {
    if (!element.isContentEditable || element.matches("html, input, textarea")) return false;
    return element === document.body || !element.parentElement?.isContentEditable;
  }

  function found(element) {
    const isPage = element === document.body || element === document.documentElement;
    const handles = memory.listening.has(element) || EVENTS.some((type) => element[`on${type}`]);
    const isLabel = element.matches("label") && element.control?.checkVisibility();
    return {
      key: keyOf(element),
      listens: !isPage && (handles || element.matches(USABLE)),
      is_passive: element.matches("option") || Boolean(isLabel && element.control.offsetWidth),
      text: isEditor(element) ? plain(element.innerText) : null,
    };
  }

  // The visible text of an element, less that of the parts which `skipped` selects.
  function wordsOf(element, skipped) {
    const parts = [...(element.shadowRoot ?? element).childNodes].map((node) => {
      if (node.nodeType === Node.TEXT_NODE) return node.data;
      if (node.nodeType !== Node.ELEMENT_NODE || node.matches(skipped)) return "";
      const { display } = getComputedStyle(node);
      if (display === "none") return "";
      return display === "inline" ? wordsOf(node, skipped) : ` ${wordsOf(node, skipped)} `;
    });
    return parts.join("");
  }

  function labelOf(element) {
    const root = element.getRootNode();
    const ids = element.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
    const labels = [...ids.map((id) => root.getElementById(id)), ...(element.labels ?? [])];
    const words = labels.map((label) => (label ? wordsOf(label, FIELD) : "")).join(" ");
    const attributes = ["placeholder", "title", "name"].map((name) => element.getAttribute(name));
    return plain([element.ariaLabel, words.trim(), ...attributes].find(Boolean));
  }

  // The largest block that holds this control and none of the others with the same label.
  function cardOf(element) {
    const label = (one) => one.ariaLabel ?? (one.matches("input") ? one.value : one.textContent);
    const twins = [...element.getRootNode().querySelectorAll(element.localName)].filter(
      (other) => other !== element && label(other).trim() === label(element).trim(),
    );
    if (!twins.length || (element.matches(FIELD) && !element.matches(BUTTON))) return null;
    let card = element;
    while (card.parentElement && !twins.some((twin) => card.parentElement.contains(twin))) {
      card = card.parentElement;
    }
    return card;
  }

  function rowOf(element) {
    const own = plain(wordsOf(element, FIELD));
    const rows = [element.closest("tr, [role=row]"), cardOf(element), element.closest(ROW)];
    return rows.find((row) => row && ![own, ""].includes(plain(wordsOf(row, FIELD))));
  }

  function valueOf(field) {
    if (field.matches(`${BUTTON}, [type=hidden]`) || field.disabled) return "";
    if (field.matches("[type=checkbox], [type=radio]")) return field.checked ? "checked" : "";
    if (field.matches("[type=file]")) return [...field.files].map((file) => file.name).join(", ");
    if (field.matches("select")) return [...field.selectedOptions].map((o) => o.label).join(", ");
    if (memory.concealed.has(field)) return field.value && "[hidden]";
    return field.checkVisibility() ? (field.value ?? field.innerText) : "";
  }

  function fieldsIn(form) {
    const fields = new Set([...form.querySelectorAll(FIELD), ...(form.elements ?? [])]);
    return [...fields]
      .filter((field) => field.matches(FIELD))
      .map((field) => [labelOf(field), plain(valueOf(field))])
      .filter(([, value]) => value);
  }

  // Many pages have no <form>. There, a button's is the nearest block with something filled in.
  function formOf(element, row) {
    const form = element.form ?? element.closest(FORM);
    if (form || row || !element.matches(BUTTON)) return form;
    let block = element.parentElement;
    while (block && !fieldsIn(block).length) block = block.parentElement;
    return block;
  }

  function describe(element) {
    survey();
    const link = element.closest("a[href]:not([href^='#'], [href^='javascript:'])");
    const row = rowOf(element);
    const form = link ? null : formOf(element, row);
    const holder = form ?? row;
    const isField = element.matches(FIELD) || isEditor(element);
    return {
      key: keyOf(element),
      passwords: passwords(),
      element: {
        role: isEditor(element) ? "textbox" : "",
        name: (!isField && plain(wordsOf(element, FIELD))) || labelOf(element),
        row: row ? plain(wordsOf(row, FIELD)) : "",
        form: !row && form?.matches(FORM) ? plain(wordsOf(form, `${FIELD}, ${BUTTON}, label`)) : "",
        fields: holder ? fieldsIn(holder) : [],
        destination: link ? plain(URL.parse(link.getAttribute("href"), link.baseURI)?.href) : "",
      },
    };
  }

  const requests = {
    survey,
    describe,
    passwords: () => (survey(), passwords()),
    // Playwright leaves out an empty editor, unless it has a role. `collect` takes that away again.
    markEditors() {
      const editors = [...walk(document)].filter((element) => !element.role && isEditor(element));
      for (const editor of editors) editor.role = "textbox";
      memory.editors.push(...editors);
    },
    noteListeners(listenersOf) {
      for (const element of walk(document)) {
        const listeners = listenersOf(element);
        if (EVENTS.some((type) => type in listeners)) memory.listening.add(element);
      }
    },
    focused() {
      let element = document.activeElement;
      while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
      return element === document.body && !isEditor(element) ? null : element;
    },
    // For a picture, blank the fields that show a password or a secret in plain letters.
    veil() {
      survey();
      const fields = [...walk(document)].filter((field) => memory.concealed.has(field));
      memory.veils = fields
        .filter((field) => field.type !== "password" && field.value)
        .map((field) => field.animate({ opacity: [0, 0] }, VEIL_MILLISECONDS));
    },
    unveil: () => memory.veils.splice(0).forEach((veil) => veil.cancel()),
    listen: () => addEventListener("botsite-ref", memory.hear, true),
    collect() {
      survey();
      for (const editor of memory.editors.splice(0)) editor.removeAttribute("role");
      return {
        document: `${memory.id} ${location.pathname}`,
        found: Object.fromEntries(memory.announced.splice(0).map(([ref, el]) => [ref, found(el)])),
        passwords: passwords(),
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
