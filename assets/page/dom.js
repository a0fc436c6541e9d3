// Builds elements. A string always becomes a text node, so nothing is ever read as markup.

/**
 * @template {Element} E
 * @param {E} made
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {E}
 */
function complete(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== null && value !== undefined) {
      made.setAttribute(name, value === true ? "" : String(value));
    }
  }
  fill(made, children);
  return made;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} [children]
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, attributes = {}, children = []) {
  return complete(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} [children]
 * @returns {SVGElementTagNameMap[Tag]}
 */
export function shape(tag, attributes = {}, children = []) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return complete(made, attributes, children);
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, children) {
  const fragment = document.createDocumentFragment();
  for (const child of children) {
    if (child) fragment.append(child);
  }
  parent.replaceChildren(fragment);
}

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * Draws again only if `data` has changed, which keeps the focus and any selected text.
 * @param {Element} parent
 * @param {unknown} data
 * @param {() => Child[]} draw
 */
export function redraw(parent, data, draw) {
  const signature = JSON.stringify([data]);
  if (drawn.get(parent) !== signature) {
    drawn.set(parent, signature);
    fill(parent, draw());
  }
}

/**
 * Makes these the children, and leaves alone each that is already in its place.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  const focused = document.activeElement;
  const wanted = new Set(children);
  for (const child of Array.from(parent.children)) {
    if (!wanted.has(child)) child.remove();
  }
  let place = parent.firstElementChild;
  for (const child of children) {
    if (child === place) place = child.nextElementSibling;
    else parent.insertBefore(child, place);
  }
  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

/**
 * Gives what is kept under the key, after making it if need be.
 * @template Value
 * @param {Map<string, Value>} kept
 * @param {string} key
 * @param {() => Value} make
 * @returns {Value}
 */
export function keep(kept, key, make) {
  const value = kept.get(key) ?? make();
  kept.set(key, value);
  return value;
}

/**
 * @param {Map<string, unknown>} kept
 * @param {string[]} keys
 */
export function keepOnly(kept, keys) {
  const wanted = new Set(keys);
  for (const key of kept.keys()) {
    if (!wanted.has(key)) kept.delete(key);
  }
}

/**
 * @param {string} label
 * @param {() => unknown} press
 * @param {Attributes} [attributes]
 * @returns {HTMLButtonElement}
 */
export function button(label, press, attributes = {}) {
  const made = element("button", { type: "button", ...attributes }, [label]);
  made.addEventListener("click", press);
  return made;
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @returns {HTMLLabelElement}
 */
export function field(label, control) {
  return element("label", { class: "field" }, [element("span", {}, [label]), control]);
}

/**
 * @param {Tone} tone
 * @returns {string}
 */
export function toneClass(tone) {
  return `tone-${tone.toLowerCase()}`;
}

/**
 * @param {Phrase | null} words
 * @returns {HTMLElement | null}
 */
export function phrase(words) {
  return words?.text ? element("span", { class: toneClass(words.tone) }, [words.text]) : null;
}

/**
 * @param {Sentence[]} lines
 * @returns {HTMLElement}
 */
export function sentences(lines) {
  const paragraphs = lines.map(({ indent, phrases }) => {
    const paragraph = element("p", {}, phrases.map(phrase));
    paragraph.style.paddingLeft = `${indent}ch`;
    return paragraph;
  });
  return element("div", { class: "sentences" }, paragraphs);
}

/**
 * Stands in a place that is loading, empty or broken.
 * @param {string} words
 * @param {Child} [remedy]
 * @returns {HTMLElement}
 */
export function notice(words, remedy) {
  return element("div", { class: "notice" }, [element("p", {}, [words]), remedy]);
}

/**
 * @param {string} title
 * @returns {HTMLElement}
 */
export function screenHeading(title) {
  return element("header", { class: "top" }, [element("h1", { tabindex: -1 }, [title])]);
}

/**
 * @param {number} number
 * @param {string} noun
 * @returns {string}
 */
export function count(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}
