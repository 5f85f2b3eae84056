// Reads what html_data.c and html.c write.
"use strict";

/** The kinds of points, in the order in which a source has them. */
const FUNCTION = 0, LINE = 1, BRANCH = 2, CONDITION = 3;
const KIND_NAMES = ["Functions", "Lines", "Branches", "Conditions"];

/**
 * @typedef {object} Figures
 * @property {number[]} hit by kind
 * @property {number[]} found by kind
 * @property {number} executions the sum of the lines' counts
 * @property {number} gained
 * @property {number} lost
 *
 * @typedef {object} Source
 * @property {number} number
 * @property {string} name
 * @property {Figures} figures
 * @property {{texts: string, counts: string, first: number}} bundle
 *
 * @typedef {ReturnType<typeof readOverview>} Overview
 * @typedef {ReturnType<typeof readText>} SourceText
 * @typedef {{members: Uint8Array, points: Uint8Array}} Group labels that ran the same
 * @typedef {Uint8Array | null} Chosen 1 for each label that passes the filter; null without one
 */

const UTF8 = new TextDecoder();

class Wire {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  hasMore() {
    return this.at < this.bytes.length;
  }

  number() {
    let byte = this.bytes[this.at++];
    let number = byte & 0x7f;
    for (let weight = 0x80; byte >= 0x80; weight *= 0x80) {
      byte = this.bytes[this.at++];
      number += (byte & 0x7f) * weight;
    }
    return number;
  }

  span() {
    const size = this.number();
    this.at += size;
    return this.bytes.subarray(this.at - size, this.at);
  }

  text() {
    return UTF8.decode(this.span());
  }

  /** @template Item @param {(index: number) => Item} read */
  list(read, length = this.number()) {
    return Array.from({length}, (_, index) => read(index));
  }

  /** All that is left. */
  spans() {
    const spans = [];
    while (this.hasMore())
      spans.push(this.span());
    return spans;
  }
}

/** @type {Map<Element | null, Uint8Array>} */
const received = new Map();

/**
 * Each script of data calls this.
 * @param {string} base64
 */
function receiveData(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++)
    bytes[i] = text.charCodeAt(i);
  received.set(document.currentScript, bytes);
}

/** @param {string} link @returns {Promise<Wire>} */
function load(link) {
  return new Promise((resolve, reject) => {
    const script = make("script", {src: link});
    script.onload = script.onerror = () => {
      const bytes = received.get(script);
      received.delete(script);
      script.remove();
      if (bytes)
        resolve(new Wire(bytes));
      else
        reject(new Error(`${link} is missing or damaged. If the report is new, reload the page.`));
    };
    document.head.append(script);
  });
}

/** @type {Map<string, Promise<Uint8Array[]>>} */
const bundles = new Map();

/**
 * One span for each source that a script has.
 * @param {string} link
 */
function loadSpans(link) {
  const spans = bundles.get(link) || load(link).then(wire => wire.spans());
  bundles.set(link, spans);
  return spans;
}

/** @param {Wire} wire */
function readShares(wire) {
  const pairs = KIND_NAMES.map(() => [wire.number(), wire.number()]);
  return {hit: pairs.map(pair => pair[0]), found: pairs.map(pair => pair[1])};
}

/** @param {Wire} wire */
function readOverview(wire) {
  const names = () => wire.list(() => wire.text());
  const head = {
    // Then lines count microseconds, and each function has one branch, which holds its time.
    isSampled: wire.number() > 0,
    sampledTime: wire.number(),
    isOfPatch: wire.number() > 0,
    hasBaseline: wire.number() > 0,
    baseline: readShares(wire),
    doubts: wire.list(() => ({meaning: wire.text(), names: names()})),
    labels: names(),
  };
  const entries = wire.list(number => ({
    number,
    name: wire.text(),
    figures: {
      ...readShares(wire), executions: wire.number(), gained: wire.number(), lost: wire.number(),
    },
  }));
  /** @type {Source[]} */
  const sources = [];
  for (let left = wire.number(); left > 0; left--) {
    const size = wire.number();
    const bundle = {texts: wire.text(), counts: wire.text(), first: sources.length};
    for (const entry of entries.slice(bundle.first, bundle.first + size))
      sources.push({...entry, bundle});
  }
  return {...head, sources, sets: wire.text()};
}

/**
 * Where each kind of points starts, and where the last ends.
 * @param {Source} source
 */
function startsOf(source) {
  const starts = [0];
  source.figures.found.forEach((found, kind) => starts.push(starts[kind] + found));
  return starts;
}

/** @param {Wire} wire @param {Source} source */
function readText(wire, source) {
  const starts = startsOf(source);
  const size = starts[KIND_NAMES.length];
  const lineOf = new Uint32Array(size);
  const counts = new Float64Array(size);
  // For a line, the labels that ran it; for a branch, 1 if it is for an exception; for a condition,
  // twice its term, and 1 more for false.
  const details = new Uint32Array(size);
  for (let point = 0; point < size; point++) {
    lineOf[point] = wire.number() + (starts.includes(point) ? 0 : lineOf[point - 1]);
    counts[point] = wire.number();
    details[point] = wire.number();
  }
  const functions = wire.list(() => wire.text(), source.figures.found[FUNCTION]);
  const gained = new Set(wire.list(() => wire.number()));
  const lost = new Set(wire.list(() => wire.number()));
  const error = wire.text();
  const lines = wire.text().split(/\r\n?|\n/);
  if (!lines[lines.length - 1])
    lines.pop();
  // Counts beyond the text get empty lines, as far as a browser can lay them out.
  const last = Math.min(lineOf.reduce((a, b) => Math.max(a, b), 0), 1e6);
  while (lines.length < last)
    lines.push("");
  return {starts, lineOf, counts, details, functions, gained, lost, error, lines};
}

/** @param {Source} source @param {"texts" | "counts"} part */
async function loadPart(source, part) {
  const spans = await loadSpans(source.bundle[part]);
  return new Wire(spans[source.number - source.bundle.first]);
}

/** @param {Wire} wire */
function readGroups(wire) {
  /** @type {Group[]} */
  const groups = [];
  while (wire.hasMore())
    groups.push({members: wire.span(), points: wire.span()});
  return groups;
}

/**
 * @param {Group} group
 * @param {Chosen} chosen
 * @param {(label: number, executions: number) => void} visit
 */
function eachMember(group, chosen, visit) {
  const wire = new Wire(group.members);
  for (let label = 0; wire.hasMore();) {
    label += wire.number();
    const executions = wire.number();
    if (!chosen || chosen[label])
      visit(label, executions);
  }
}

/**
 * The figures of a source for some labels.
 * @param {Source} source @param {Uint8Array} sets @param {Uint8Array} chosen
 * @returns {Figures}
 */
function chosenFigures(source, sets, chosen) {
  const starts = startsOf(source);
  const ran = new Uint8Array(starts[KIND_NAMES.length]);
  let executions = 0;
  for (const group of readGroups(new Wire(sets))) {
    let isChosen = false;
    eachMember(group, chosen, (_, own) => {
      isChosen = true;
      executions += own;
    });
    const wire = new Wire(group.points);
    for (let end = 0; isChosen && wire.hasMore();) {
      const first = end + wire.number();
      end = first + wire.number();
      ran.fill(1, first, end);
    }
  }
  const hit = KIND_NAMES.map((_, kind) =>
    ran.subarray(starts[kind], starts[kind + 1]).reduce((a, b) => a + b, 0));
  return {hit, found: source.figures.found, executions, gained: 0, lost: 0};
}

/**
 * The text with the counts of some labels.
 * @param {SourceText} text @param {Group[]} groups @param {Uint8Array} chosen
 * @returns {SourceText}
 */
function chosenText(text, groups, chosen) {
  const counts = new Float64Array(text.counts.length);
  const labels = new Uint32Array(text.counts.length);
  for (const group of groups) {
    let members = 0;
    eachMember(group, chosen, () => members++);
    const wire = new Wire(group.points);
    for (let point = 0; members && wire.hasMore();) {
      point += wire.number();
      counts[point] += members * wire.number();
      labels[point] += members;
    }
  }
  const details = text.details.slice();
  details.set(labels.subarray(text.starts[LINE], text.starts[LINE + 1]), text.starts[LINE]);
  return {...text, counts, details, gained: new Set(), lost: new Set()};
}

/**
 * The labels that ran a point, the most often first.
 * @param {Group[]} groups @param {Chosen} chosen @param {number} wanted
 */
function labelsAt(groups, chosen, wanted) {
  /** @type {{label: number, count: number}[]} */
  const found = [];
  for (const group of groups) {
    const wire = new Wire(group.points);
    for (let point = 0; wire.hasMore() && point <= wanted;) {
      point += wire.number();
      const count = wire.number();
      if (point === wanted)
        eachMember(group, chosen, label => found.push({label, count}));
    }
  }
  return found.sort((a, b) => b.count - a.count || a.label - b.label);
}

/**
 * Whether all of a name fits a pattern with * and ?. A regular expression could take for ever.
 * @param {string} name @param {string} pattern
 */
function fits(name, pattern) {
  let at = 0, star = -1, resumed = 0;
  for (let i = 0; i < name.length;) {
    if (pattern[at] === "*")
      [star, resumed] = [++at, i];
    else if (pattern[at] === "?" || pattern[at] === name[i])
      [at, i] = [at + 1, i + 1];
    else if (star >= 0)
      [at, i] = [star, ++resumed];
    else
      return false;
  }
  return /^\**$/.test(pattern.slice(at));
}

/**
 * A test for names: by a pattern if the query has * or ?, or else by a part.
 * @param {string} query
 */
function matcher(query) {
  const pattern = query.trim().toLowerCase();
  const isPattern = /[*?]/.test(pattern);
  return (/** @type {string} */ name) =>
    isPattern ? fits(name.toLowerCase(), pattern) : name.toLowerCase().includes(pattern);
}

/**
 * A label's own name chooses it alone.
 * @param {string[]} labels
 * @param {string} query
 */
function chooseLabels(labels, query) {
  const exact = labels.includes(query) ? query : query.trim();
  if (!exact || !labels.length)
    return null;
  const matches = labels.includes(exact) ? (/** @type {string} */ name) => name === exact
    : matcher(query);
  return Uint8Array.from(labels, name => Number(matches(name)));
}
