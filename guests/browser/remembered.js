// A selector engine that finds an element by the key that page.js gave it.
({
  queryAll(root, key) {
    const element = document[Symbol.for("botsite")]?.elements[key.split("/")[1]]?.deref();
    return element ? [element] : [];
  },
})
