// One source. All its text is in the page, for the browser to search and select, in blocks that it
// lays out only when they come into sight. The counts are a long list behind the text.
"use strict";

const LINES_PER_BLOCK = 100;
const VERDICT_MARKS = {"": "", ran: "", partial: "◐", missed: "✕"};

/**
 * Control characters would break or reorder the line.
 * @param {string} line
 */
function visible(line) {
  return line.replace(/[^\t -~\xa0-\u2027\u202f-\u2065\u206a-\uffff]/g, character =>
    character < " " ? String.fromCharCode(0x2400 + character.charCodeAt(0)) : "\ufffd");
}

/** @param {SourceText} text @param {boolean} isSampled */
function linesOf({lines, starts, lineOf, counts}, isSampled) {
  /** @type {Line[]} */
  const all = lines.map(() => ({point: -1, branches: [], conditions: [], verdict: ""}));
  for (let point = starts[LINE]; point < lineOf.length; point++) {
    const line = all[lineOf[point] - 1];
    if (!line || (isSampled && (point >= starts[BRANCH] || !counts[point])))
      continue;
    if (point < starts[BRANCH]) {
      line.point = point;
      line.verdict = counts[point] ? "ran" : "missed";
      continue;
    }
    (point < starts[CONDITION] ? line.branches : line.conditions).push(point);
    if (line.verdict === "ran" && !counts[point])
      line.verdict = "partial";
  }
  return all;
}

class SourceView {
  /** @param {Source} source @param {SourceText} whole */
  constructor(source, whole) {
    this.source = source;
    this.whole = this.text = whole;
    /** @type {Chosen | undefined} */
    this.chosen = undefined;
    /** @type {Group[] | undefined} */
    this.groups = undefined;
    /** @type {Line[]} */
    this.lines = [];
    /**
     * The lines at which each key stops.
     * @type {Record<string, number[]>}
     */
    this.stops = {};
    this.line = 0;
    this.most = 0;
    this.hasHeat = false;
    this.isSampled = false;

    const shown = whole.lines.map(visible);
    const syntax = new Syntax(source.name, shown);
    const {code, placeOf} = SourceView.makeCode(shown);
    const scroller = make("div", {class: "scroller source", tabindex: "0", "aria-label": "Source"});
    this.list = new LongList(scroller, LINE_HEIGHT, index => this.makeRow(index),
      (first, end) => syntax.colour(first, end, placeOf));
    const sheet = make("div", "sheet", this.list.element, code);
    sheet.addEventListener("click", event => {
      const top = sheet.getBoundingClientRect().top;
      // Set here, so that the text does not scroll away under the pointer.
      this.line = Math.floor((event.clientY - top) / LINE_HEIGHT) + 1;
      change({line: this.line});
    });
    this.head = make("div", "line head");
    scroller.append(this.head, sheet);
    this.map = make("canvas", {class: "map", "aria-hidden": "true"});
    this.map.addEventListener("click", event => {
      scroller.scrollTop = event.offsetY / this.mapStep() * LINE_HEIGHT - scroller.clientHeight / 2;
    });
    new ResizeObserver(() => this.drawMap()).observe(scroller);
    this.tools = make("div", "tools");
    this.panel = new Panel();
    this.element = make("div", "split",
      make("div", "pane", this.tools, make("div", "beside", scroller, this.map)),
      this.panel.element);
  }

  /** @param {string[]} lines */
  static makeCode(lines) {
    const code = make("div", "code");
    /** @type {Text[]} */
    const nodes = [];
    /** @type {number[]} */
    const offsets = [];
    let widest = 0;
    for (let first = 0; first < lines.length; first += LINES_PER_BLOCK) {
      const own = lines.slice(first, first + LINES_PER_BLOCK);
      let offset = 0;
      for (const line of own) {
        offsets.push(offset);
        offset += line.length + 1;
        // A tab takes up to eight columns, and some characters two.
        widest = Math.max(widest, line.replace(/\t/g, "12345678").replace(/[^ -~]/g, "12").length);
      }
      nodes.push(new Text(own.join("\n") + "\n"));
      const block = make("pre", "", nodes[nodes.length - 1]);
      block.style.height = `${own.length * LINE_HEIGHT}px`;
      code.append(block);
    }
    code.style.minWidth = `${widest + 2}ch`;
    const placeOf = (/** @type {number} */ index) =>
      ({node: nodes[Math.floor(index / LINES_PER_BLOCK)], offset: offsets[index]});
    return {code, placeOf};
  }

  /**
   * Loads what `show` will need.
   * @param {Scene} scene
   */
  async prepare({overview, state, chosen}) {
    if (!this.groups && overview.labels.length && (chosen || state.line))
      this.groups = readGroups(await loadPart(this.source, "counts"));
  }

  /** @param {Scene} scene */
  show({overview, state, chosen, compares}) {
    this.isSampled = overview.isSampled;
    if (chosen !== this.chosen) {
      this.chosen = chosen;
      this.count(chosen ? chosenText(this.whole, this.groups || [], chosen) : this.whole);
    }
    const hasMoved = state.line !== this.line;
    this.line = state.line;
    this.hasHeat = state.heat;
    this.element.classList.toggle("has-heat", state.heat);
    this.element.classList.toggle("has-labels", overview.labels.length > 0);
    this.element.classList.toggle("has-changes", compares);
    const headings = this.isSampled ? ["Time", ""] : ["Count", "Branch"];
    this.head.replaceChildren(SourceView.makeGutter(["Line", "", "", ...headings, "Labels"]));
    this.list.reset(this.lines.length);
    if (hasMoved && this.line)
      this.list.reveal(this.line - 1);
    this.list.draw();
    this.drawTools(compares);
    this.drawMap();

    const line = this.lines[this.line - 1];
    this.panel.isSampled = this.isSampled;
    this.panel.showLine(this.text, this.line, line);
    const runs = line ? labelsAt(this.groups || [], chosen, line.point) : [];
    this.panel.showTests(overview.labels, runs);
    this.panel.showFunctions(this.text, state.heat);
  }

  /** @param {SourceText} text */
  count(text) {
    this.text = text;
    this.lines = linesOf(text, this.isSampled);
    const numbers = this.lines.flatMap((line, index) => line.verdict ? [index + 1] : []);
    const verdictOf = (/** @type {number} */ number) => this.lines[number - 1].verdict;
    const countOf = (/** @type {number} */ number) => text.counts[this.lines[number - 1].point];
    const near = 10;
    const missed = (/** @type {number} */ number) => verdictOf(number) === "missed";
    this.stops = {
      // Missed lines that follow each other closely are one stop.
      n: numbers.filter((number, index) => missed(number) &&
        !(number - numbers[index - 1] <= near && missed(numbers[index - 1]))),
      b: numbers.filter(number => verdictOf(number) === "partial"),
      c: [...text.gained, ...text.lost].sort((a, b) => a - b),
      m: numbers.filter(countOf).sort((a, b) => countOf(b) - countOf(a)),
    };
    this.most = this.stops.m.length ? countOf(this.stops.m[0]) : 0;
  }

  /** @param {(Node | string)[]} cells */
  static makeGutter(cells) {
    const names = ["number", "change", "mark", "count", "ways", "labels"];
    return make("div", "gutter", ...cells.map((cell, index) => make("span", names[index], cell)));
  }

  /** @param {number} index */
  makeRow(index) {
    const {point, branches, conditions, verdict} = this.lines[index];
    const {counts, details, gained, lost} = this.text;
    const number = index + 1;
    const ways = [...branches, ...conditions];
    const moved = gained.has(number) ? "gained" : lost.has(number) ? "lost" : "";
    const row = make("div", {
      class: `line ${verdict}`, "aria-current": number === this.line ? "true" : "",
    }, SourceView.makeGutter([
      String(number),
      moved && changeMark(moved, ""),
      VERDICT_MARKS[verdict],
      verdict && (this.isSampled ? secondsText : shortCount)(counts[point]),
      ways.length ? `${ways.filter(way => counts[way]).length}/${ways.length}` : "",
      details[point] ? shortCount(details[point]) : "",
    ]));
    row.style.setProperty("--heat", String(heatOf(counts[point], this.most)));
    return row;
  }

  /** @param {boolean} compares */
  drawTools(compares) {
    const tally = (/** @type {string} */ verdict) =>
      fullCount(this.lines.filter(line => line.verdict === verdict).length);
    /** @type {(key: string, kind: string, mark: string, text: string) => HTMLElement} */
    const stepper = (key, kind, mark, text) => {
      const element = button({class: `step ${kind}`, title: "Go to the next"},
        () => this.press(key), make("span", "mark", mark), text, make("kbd", "", key));
      element.disabled = !this.stops[key].length;
      return element;
    };
    const slowest = stepper("m", "", "", `Slowest: ${secondsText(this.most)}`);
    const steppers = this.isSampled ? [slowest] : [
      stepper("n", "missed", "✕", `${tally("missed")} missed`),
      stepper("b", "partial", "◐", `${tally("partial")} partial`),
      ...compares ? [stepper("c", "", "▲▼", `${fullCount(this.stops.c.length)} changed`)] : [],
      ...this.hasHeat ? [stepper("m", "", "", `Most run: ${shortCount(this.most)}`)] : [],
    ];
    // Buttons that stay keep the focus.
    const textOf = (/** @type {Element[]} */ all) => all.map(one => one.textContent).join();
    if (textOf(steppers) !== textOf([...this.tools.children]))
      this.tools.replaceChildren(...steppers);
  }

  /** The pixels of the map that stand for one line. */
  mapStep() {
    return Math.min(this.list.scroller.clientHeight / this.lines.length, LINE_HEIGHT);
  }

  /** Missed lines are wider than partial ones, and hot lines wider than cool ones. */
  drawMap() {
    const width = 14, step = this.mapStep() * devicePixelRatio;
    this.map.width = width;
    this.map.height = this.list.scroller.clientHeight * devicePixelRatio;
    const pen = /** @type {CanvasRenderingContext2D} */ (this.map.getContext("2d"));
    const style = getComputedStyle(this.map);
    const paint = (/** @type {string} */ colour, /** @type {(line: Line) => number} */ shareOf) => {
      pen.fillStyle = style.getPropertyValue(colour);
      this.lines.forEach((line, index) => {
        const share = shareOf(line);
        if (share)
          pen.fillRect(2, Math.floor(index * step), share * (width - 4), Math.max(step, 1.5));
      });
    };
    if (this.hasHeat) {
      paint("--hot", line => heatOf(this.text.counts[line.point], this.most));
    } else {
      paint("--missed-bar", line => Number(line.verdict === "missed"));
      paint("--partial-bar", line => Number(line.verdict === "partial") / 2);
    }
  }

  /** @param {string} key @returns {boolean} whether it means anything here */
  press(key) {
    const name = key === "p" ? "n" : key.toLowerCase();
    const goesBack = key !== name;
    const stops = this.stops[name];
    let line;
    if (name === "j" || name === "k") {
      const start = this.line || Math.floor(this.list.scroller.scrollTop / LINE_HEIGHT);
      line = Math.max(1, Math.min(start + (name === "j" ? 1 : -1), this.lines.length));
    } else if (name === "m") {
      line = stops[Math.max(0, stops.indexOf(this.line) + (goesBack ? -1 : 1))];
    } else if (stops) {
      const ahead = stops.filter(stop => goesBack ? stop < this.line : stop > this.line);
      const wrapped = ahead.length ? ahead : stops;
      line = wrapped[goesBack ? wrapped.length - 1 : 0];
    } else {
      return false;
    }
    if (line) {
      this.list.reveal(line - 1);
      change({line});
    }
    return true;
  }
}
