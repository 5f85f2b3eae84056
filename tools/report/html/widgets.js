// Elements, numbers and long lists. All text enters the page as text nodes.
"use strict";

/** The height of a line of source, and of a row of the tree or a list, as in style.css. */
const LINE_HEIGHT = 20, ROW_HEIGHT = 30;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string>} attributes A string is the class.
 * @param {(Node | string)[]} children
 */
function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  const all = typeof attributes === "string" ? {class: attributes} : attributes;
  for (const [name, value] of Object.entries(all))
    if (value)
      element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string | Record<string, string>} attributes
 * @param {() => void} action
 * @param {(Node | string)[]} children
 */
function button(attributes, action, ...children) {
  const element = make("button", attributes, ...children);
  element.addEventListener("click", action);
  return element;
}

/** @param {number} fraction */
function meter(fraction, kind = "") {
  const filled = make("i", "");
  filled.style.width = `${100 * fraction}%`;
  return make("span", `meter ${kind}`, filled);
}

const IN_FULL = new Intl.NumberFormat("en");

/**
 * At most six characters.
 * @param {number} count
 */
function shortCount(count) {
  if (count < 100000)
    return IN_FULL.format(count);
  const [digits, exponent] = count.toExponential(2).split("e").map(Number);
  const unit = " kMGTPEZY"[Math.floor(exponent / 3)];
  return (digits * 10 ** (exponent % 3)).toFixed(2 - exponent % 3) + unit;
}

/**
 * With all digits, as far as JavaScript's numbers hold them.
 * @param {number} count
 */
function fullCount(count) {
  return Number.isSafeInteger(count) ? IN_FULL.format(count) : shortCount(count);
}

/** @param {number} microseconds */
function secondsText(microseconds) {
  const seconds = microseconds / 1e6;
  return seconds && seconds < 0.005 ? "<0.01s" : `${seconds.toFixed(seconds < 100 ? 2 : 0)}s`;
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
  return `${fullCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * As in the terminal: 100% and 0% only if it is exactly so.
 * @param {number} hit
 * @param {number} found
 */
function percent(hit, found) {
  const share = hit < found ? Math.min(hit / found, 0.999) : 1;
  return !found ? "–" : hit && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

/**
 * From 0 to 1. A logarithm would make most lines look hot, and a plain share next to none.
 * @param {number} count
 * @param {number} most
 */
function heatOf(count, most) {
  return count ? Math.cbrt(count / most) : 0;
}

/** A list of rows of one height, of which only those in sight exist. */
class LongList {
  /**
   * @param {HTMLElement} scroller
   * @param {number} height
   * @param {(index: number) => HTMLElement} makeRow
   * @param {(first: number, end: number) => void} afterDrawing
   */
  constructor(scroller, height, makeRow, afterDrawing = () => {}) {
    this.scroller = scroller;
    this.height = height;
    this.makeRow = makeRow;
    this.afterDrawing = afterDrawing;
    this.element = make("div", "long-list");
    this.length = 0;
    /** @type {Map<number, HTMLElement>} */
    this.rows = new Map();
    scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(scroller);
  }

  /** Makes all rows anew. */
  reset(length = this.length) {
    this.length = length;
    this.element.style.height = `${length * this.height}px`;
    this.element.replaceChildren();
    this.rows.clear();
    this.draw();
  }

  draw() {
    const spare = 20;
    const top = Math.floor(this.scroller.scrollTop / this.height);
    const first = Math.max(0, top - spare);
    const end = Math.min(this.length,
      top + Math.ceil(this.scroller.clientHeight / this.height) + spare);
    for (const [index, row] of this.rows) {
      if (index < first || index >= end) {
        row.remove();
        this.rows.delete(index);
      }
    }
    // From the last, so that the order of the elements is that of the rows.
    for (let index = end - 1; index >= first; index--) {
      if (!this.rows.has(index)) {
        const row = this.makeRow(index);
        row.style.top = `${index * this.height}px`;
        this.element.insertBefore(row, this.rows.get(index + 1) || null);
        this.rows.set(index, row);
      }
    }
    this.afterDrawing(first, end);
  }

  /**
   * Scrolls to a row that is out of sight, or nearly.
   * @param {number} index
   */
  reveal(index) {
    const {scrollTop, clientHeight} = this.scroller;
    const top = index * this.height;
    const margin = Math.min(4 * this.height, clientHeight / 3);
    const nearest = Math.min(Math.max(scrollTop, top + this.height + margin - clientHeight),
      top - margin);
    const isFar = Math.abs(nearest - scrollTop) > 2 * this.height;
    this.scroller.scrollTop = isFar ? top - clientHeight / 3 : nearest;
  }
}
