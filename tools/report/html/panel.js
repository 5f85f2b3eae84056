// Beside a source: all about the chosen line, and the functions.
"use strict";

/**
 * @typedef {object} Line
 * @property {number} point -1 if it has no code
 * @property {number[]} branches points
 * @property {number[]} conditions points
 * @property {"" | "ran" | "partial" | "missed"} verdict
 *
 * @typedef {{name: string, count: number, link: string, short?: string, figure?: string}} Item
 */

/** A titled list of names with counts. */
class ItemList {
  /** @param {string} id */
  constructor(id) {
    this.length = 0;
    /** @type {(index: number) => Item} */
    this.itemAt = () => ({name: "", count: 0, link: ""});
    this.title = make("h2", "");
    const scroller = make("div", "scroller");
    this.list = new LongList(scroller, ROW_HEIGHT, index => {
      const {name, count, link, short, figure} = this.itemAt(index);
      return make("a", {class: count || figure ? "item" : "item missed", href: link, title: name},
        make("span", "name", short || name),
        make("span", {class: "mark", title: figure ? "" : fullCount(count)},
          figure || (count ? shortCount(count) : "✕ 0")));
    });
    scroller.append(this.list.element);
    this.element = make("section", {id}, this.title, scroller);
  }

  /** @param {string} title @param {number} length @param {(index: number) => Item} itemAt */
  show(title, length, itemAt) {
    this.element.hidden = !length;
    this.title.textContent = title;
    this.itemAt = itemAt;
    this.list.reset(length);
  }
}

/** @param {string} name @param {number} count */
function outcome(name, count, shown = fullCount(count)) {
  return make("li", count ? "" : "missed", make("span", "name", name),
    make("span", "mark", count ? shown : "✕ never"));
}

class Panel {
  constructor() {
    this.isSampled = false;
    this.about = make("section", {id: "about", "aria-live": "polite"});
    this.tests = new ItemList("tests");
    this.functions = new ItemList("functions");
    this.element = make("aside", "", this.about, this.tests.element, this.functions.element);
  }

  /** @param {SourceText} text @param {boolean} hottestFirst */
  showFunctions({functions, counts, lineOf, starts}, hottestFirst) {
    const order = functions.map((_, point) => point);
    const times = counts.subarray(this.isSampled ? starts[BRANCH] : 0);
    if (hottestFirst)
      order.sort((a, b) => times[b] - times[a] || counts[b] - counts[a]);
    const title = this.isSampled ? "Functions, their calls and time" : "Functions and their calls";
    this.functions.show(title, order.length, index => {
      const point = order[index];
      const name = functions[point];
      // The innermost class or namespace is enough within one source.
      const short = name.replace(/^(?:(?:\w+|\(anonymous namespace\))::)+(?=\w+::)/, "");
      const calls = counts[point] ? `${shortCount(counts[point])} · ` : "";
      const figure = this.isSampled ? calls + secondsText(times[point]) : "";
      return {name, short, figure, count: counts[point], link: linkTo({line: lineOf[point]})};
    });
  }

  /** @param {SourceText} text @param {number} number @param {Line | undefined} line */
  showLine({counts, details, gained, lost}, number, line) {
    if (!line) {
      this.about.replaceChildren(make("p", "muted", "Choose a line to see how it ran."));
      return;
    }
    const count = counts[line.point];
    const time = line.verdict ? `Took ${secondsText(count)}` : "No sample fell here";
    const verdict = this.isSampled ? time : !line.verdict ? "No code is counted here"
      : count ? `Ran ${counted(count, "time")}` : "Never ran";
    const changes = [
      ...gained.has(number) ? [changeMark("gained", "The baseline missed it.")] : [],
      ...lost.has(number) ? [changeMark("lost", "The baseline ran it.")] : [],
    ];
    this.about.replaceChildren(
      make("h2", "", `Line ${number}`),
      make("p", `verdict ${line.verdict}`, verdict),
      ...changes,
      make("ul", "",
        ...line.branches.slice(0, 1000).map((point, index) =>
          outcome(`Branch ${index + 1}${details[point] ? ", by exception" : ""}`, counts[point])),
        ...line.conditions.slice(0, 1000).map(point => outcome(
          `Condition ${(details[point] >> 1) + 1} ${details[point] & 1 ? "false" : "true"}`,
          counts[point], "✓"))));
  }

  /** @param {string[]} names @param {{label: number, count: number}[]} runs */
  showTests(names, runs) {
    const verb = this.isSampled ? "Sampled in" : "Run by";
    this.tests.show(`${verb} ${counted(runs.length, "label")}`, runs.length, index => {
      const {label, count} = runs[index];
      const figure = this.isSampled ? secondsText(count) : "";
      return {name: names[label], count, figure, link: linkTo({label: names[label]})};
    });
  }
}
