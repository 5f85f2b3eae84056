// The directories and files below a path, as a table that folds and sorts.
"use strict";

/**
 * @typedef {object} Branch
 * @property {string} name
 * @property {string} path
 * @property {Figures} figures
 * @property {Branch[]} children none for a file
 *
 * @typedef {object} Column
 * @property {string} id
 * @property {string} title
 * @property {(figures: Figures) => number} [rank] The lowest is the most worth a look.
 * @property {(figures: Figures) => (Node | string)[]} [cell]
 */

/**
 * A directory that holds nothing but another shares its row.
 * @param {string} name @param {string} path
 * @param {{name: string, figures: Figures}[]} files all that is below `path`
 * @returns {Branch}
 */
function growTree(name, path, files) {
  /** @type {Map<string, typeof files>} */
  const byChild = new Map();
  for (const file of files) {
    const end = file.name.indexOf("/", path.length + 1);
    const child = end < 0 ? file.name : file.name.slice(0, end);
    const siblings = byChild.get(child) || [];
    siblings.push(file);
    byChild.set(child, siblings);
  }
  const children = Array.from(byChild, ([child, below]) => {
    const own = child.slice(path ? path.length + 1 : 0);
    if (below[0].name === child)
      return {name: own, path: child, figures: below[0].figures, children: []};
    const branch = growTree(own, child, below);
    const [only, other] = branch.children;
    return other || !only.children.length ? branch : {...only, name: `${own}/${only.name}`};
  });
  return {name, path, children, figures: sumOf(children.map(child => child.figures))};
}

/** @param {Scene} scene @param {Figures} total @returns {Column[]} */
function columnsOf({overview, state, compares}, total) {
  const missed = (/** @type {Figures} */ {hit, found}) => found[LINE] - hit[LINE];
  /** @type {Column[]} */
  const shares = kindsOf(overview).map(kind => ({
    id: KIND_NAMES[kind].toLowerCase(),
    title: KIND_NAMES[kind],
    rank: ({hit, found}) => found[kind] ? hit[kind] / found[kind] : 2,
    cell: figures => [
      shareMeter(figures, kind),
      make("b", "", percent(figures.hit[kind], figures.found[kind])),
      make("small", "", figures.found[kind]
        ? `${shortCount(figures.hit[kind])} / ${shortCount(figures.found[kind])}` : ""),
    ],
  }));
  /** @type {Column[]} */
  const columns = [{id: "name", title: "Name"}, shares[0], {
    id: "missed",
    title: "Missed",
    rank: figures => -missed(figures),
    cell: figures => [missed(figures) ? fullCount(missed(figures)) : ""],
  }, ...shares.slice(1)];
  if (state.heat) {
    columns.splice(1, 0, {
      id: "heat",
      title: overview.isSampled ? "Time" : "Executions",
      rank: figures => -figures.executions,
      cell: ({executions}) => [
        meter(executions / total.executions || 0, "hot"),
        make("b", "", percent(executions, total.executions)),
        make("small", "", (overview.isSampled ? secondsText : shortCount)(executions)),
      ],
    });
  }
  if (overview.isSampled)
    return columns.slice(0, 2);
  for (const way of compares ? /** @type {const} */ (["gained", "lost"]) : []) {
    columns.push({
      id: way,
      title: way === "gained" ? "Gained" : "Lost",
      rank: figures => -figures[way],
      cell: figures => figures[way] ? [changeMark(way, fullCount(figures[way]))] : [],
    });
  }
  return columns;
}

const BY_NAME = new Intl.Collator("en", {numeric: true});

/**
 * The directories that the reader has opened or closed.
 * @type {Map<string, boolean>}
 */
const unfolded = new Map();

class TreeView {
  constructor() {
    /** @type {{branch: Branch, depth: number, isOpen: boolean}[]} */
    this.rows = [];
    /** @type {Column[]} */
    this.columns = [];
    /** @type {Branch} */
    this.root = growTree("", "", []);
    this.order = {column: "name", sign: 1};
    /** The path of the row that the keys act on. */
    this.cursor = "";

    this.finder = make("input", {
      id: "find", type: "search", placeholder: "Find a file", "aria-label": "Find a file",
      autocomplete: "off", spellcheck: "false",
    });
    this.finder.addEventListener("input", () => change({find: this.finder.value}));
    this.tally = make("span", "muted");
    this.head = make("div", {class: "row head", role: "row"});
    this.empty = make("p", "empty", "No sources.");
    const scroller = make("div", {
      class: "scroller tree", role: "treegrid", tabindex: "0", "aria-label": "Sources",
    });
    this.list = new LongList(scroller, ROW_HEIGHT, index => this.makeRow(index));
    scroller.append(this.head, this.list.element, this.empty);
    this.element = make("div", "pane", make("div", "tools", this.finder, this.tally), scroller);
  }

  /** @param {Scene} scene */
  show(scene) {
    const {state, files} = scene;
    const matches = matcher(state.find);
    const found = files.filter(({name}) => matches(name) || matches(name.replace(/.*\//, "")));
    if (this.finder.value !== state.find)
      this.finder.value = state.find;
    this.tally.textContent = (state.find ? `${fullCount(found.length)} of ` : "") +
      counted(files.length, "file");
    this.empty.hidden = found.length > 0;
    this.root = growTree("", state.path, found);
    this.columns = columnsOf(scene, this.root.figures);
    const asked = this.columns.find(({id}) => id === state.sort.replace("-", ""));
    this.order = asked ? {column: asked.id, sign: state.sort.startsWith("-") ? -1 : 1}
      : {column: state.heat ? "heat" : "name", sign: 1};
    this.head.replaceChildren(...this.columns.map(column => this.makeHeading(column)));
    this.layOut();
    const start = this.finder.value && this.rows.find(row => !row.branch.children.length);
    this.moveTo(start ? start.branch.path : this.cursor);
  }

  /** @param {Column} column */
  makeHeading({id, title}) {
    const isSorted = this.order.column === id;
    const hasMostFirst = ["heat", "missed", "gained", "lost"].includes(id);
    const way = (this.order.sign > 0) === hasMostFirst ? "descending" : "ascending";
    const sort = async () => {
      this.cursor = "";
      await change({sort: isSorted && this.order.sign > 0 ? `-${id}` : id});
      this.head.querySelectorAll("button")[this.columns.findIndex(each => each.id === id)].focus();
    };
    return make("div", {
      class: `column-${id}`, role: "columnheader", "aria-sort": isSorted ? way : "",
    }, button("", sort, title));
  }

  layOut() {
    const fewRows = 100;
    const {rank} = this.columns.find(({id}) => id === this.order.column) || {rank: undefined};
    const isFile = (/** @type {Branch} */ branch) => Number(!branch.children.length);
    /** @type {(a: Branch, b: Branch) => number} */
    const compare = (a, b) => rank
      ? this.order.sign * (rank(a.figures) - rank(b.figures)) || BY_NAME.compare(a.name, b.name)
      : isFile(a) - isFile(b) || this.order.sign * BY_NAME.compare(a.name, b.name);
    /** @type {(branch: Branch) => number} */
    const sizeOf = branch => branch.children.reduce((size, child) => size + sizeOf(child), 1);
    const opensAll = sizeOf(this.root) <= fewRows || !!this.finder.value;
    this.rows = [];
    const add = (/** @type {Branch} */ parent, /** @type {number} */ depth) => {
      for (const branch of parent.children.sort(compare)) {
        const asked = unfolded.get(this.foldKey(branch));
        const isOpen = asked === undefined ? opensAll || parent.children.length === 1 : asked;
        this.rows.push({branch, depth, isOpen});
        if (isOpen)
          add(branch, depth + 1);
      }
    };
    add(this.root, 0);
    this.list.reset(this.rows.length);
  }

  /**
   * A search has its own folds.
   * @param {Branch} branch
   */
  foldKey(branch) {
    return `${this.finder.value}\n${branch.path}`;
  }

  /** @param {Branch} branch @param {boolean} isOpen */
  fold(branch, isOpen) {
    unfolded.set(this.foldKey(branch), isOpen);
    this.cursor = branch.path;
    this.layOut();
    this.list.scroller.focus();
  }

  /** @param {number} index */
  makeRow(index) {
    const {branch, depth, isOpen} = this.rows[index];
    const isDirectory = branch.children.length > 0;
    const link = make("a", {href: linkTo({path: branch.path}), title: branch.path, tabindex: "-1"},
      branch.name);
    const name = make("div", {class: "column-name", role: "gridcell"}, make("span", "twist"), link);
    name.style.paddingLeft = `${8 + 18 * depth}px`;
    const row = make("div", {
      id: `row-${index}`,
      class: isDirectory ? "row directory" : "row",
      role: "row",
      "aria-level": String(depth + 1),
      "aria-expanded": isDirectory ? String(isOpen) : "",
      "aria-selected": String(branch.path === this.cursor),
    }, name, ...this.columns.flatMap(({id, cell}) => cell
      ? [make("div", {class: `column-${id}`, role: "gridcell"}, ...cell(branch.figures))] : []));
    row.addEventListener("click", event => {
      this.cursor = branch.path;
      if (event.target === link)
        return;
      if (isDirectory)
        this.fold(branch, !isOpen);
      else
        link.click();
    });
    return row;
  }

  /** @param {string} path */
  moveTo(path) {
    const index = this.rows.findIndex(row => row.branch.path === path);
    this.cursor = path;
    this.list.reveal(Math.max(index, 0));
    this.list.reset();
    this.list.scroller.setAttribute("aria-activedescendant", index < 0 ? "" : `row-${index}`);
  }

  /** @param {string} key @returns {boolean} whether it means anything here */
  press(key) {
    const index = this.rows.findIndex(row => row.branch.path === this.cursor);
    const step = new Map([["j", 1], ["ArrowDown", 1], ["k", -1], ["ArrowUp", -1]]).get(key);
    if (step && this.rows.length) {
      const next = Math.max(0, Math.min(index + step, this.rows.length - 1));
      this.moveTo(this.rows[next].branch.path);
    } else if (index >= 0 && key === "Enter") {
      location.hash = linkTo({path: this.cursor});
    } else if (index >= 0 && (key === "ArrowLeft" || key === "ArrowRight")) {
      this.fold(this.rows[index].branch, key === "ArrowRight");
    } else {
      return false;
    }
    return true;
  }
}
