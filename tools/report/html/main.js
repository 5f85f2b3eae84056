// The address holds all that the page shows, so that links, Back and Reload work.
"use strict";

/**
 * @typedef {ReturnType<typeof currentState>} State
 *
 * @typedef {object} Scene
 * @property {Overview} overview
 * @property {State} state
 * @property {Chosen} chosen
 * @property {boolean} compares A baseline is of all labels, so a filter hides it.
 * @property {Source | undefined} source if the path is that of one
 * @property {{name: string, figures: Figures}[]} files at or below the path
 */

/** Browsers limit how often the address may change, so it can lag behind this. */
let fragment = location.hash;

function currentState() {
  const given = new URLSearchParams(fragment.slice(1));
  return {
    path: given.get("path") || "",
    line: Math.floor(Number(given.get("line"))) || 0,
    label: given.get("label") || "",
    find: given.get("find") || "",
    sort: given.get("sort") || "",
    heat: given.has("heat"),
  };
}

/** @param {Partial<State>} changes */
function linkTo(changes) {
  const state = {...currentState(), ..."path" in changes ? {line: 0, find: ""} : {}, ...changes};
  const entries = Object.entries(state).flatMap(([key, value]) => value ? [[key, `${value}`]] : []);
  return `#${new URLSearchParams(entries)}`.replace(/%2F/g, "/");
}

/**
 * Changes the state without a step in the history.
 * @param {Partial<State>} changes
 */
function change(changes) {
  fragment = linkTo(changes);
  try {
    history.replaceState(null, "", fragment);
  } catch (refusal) {
    // The page works without it.
  }
  return page.update();
}

/** @param {boolean} isDark */
function setTheme(isDark) {
  document.documentElement.classList.toggle("dark", isDark);
  byId("theme").setAttribute("aria-pressed", String(isDark));
}

/**
 * The reader's choice, where the browser lets a page keep one.
 * @param {string} [choice]
 */
function keptTheme(choice) {
  try {
    if (choice)
      localStorage.setItem("gcdafs-theme", choice);
    return localStorage.getItem("gcdafs-theme");
  } catch (refusal) {
    return null;
  }
}

class Page {
  /** @param {string} link to the overview */
  constructor(link) {
    this.overview = load(link).then(readOverview);
    this.tree = new TreeView();
    /** @type {TreeView | SourceView} */
    this.view = this.tree;
    /** @type {Scene | undefined} */
    this.scene = undefined;
    /** @type {{query: string, chosen: Chosen, figures: Figures[]}} */
    this.filter = {query: "", chosen: null, figures: []};
    this.turn = 0;
    this.labelField = /** @type {HTMLInputElement} */ (byId("label"));
  }

  /** @param {Overview} overview @param {string} query */
  async filterFor(overview, query) {
    if (query === this.filter.query)
      return this.filter;
    const chosen = chooseLabels(overview.labels, query);
    if (!chosen)
      return {query, chosen, figures: []};
    const sets = await loadSpans(overview.sets);
    const figures = overview.sources.map(each => chosenFigures(each, sets[each.number], chosen));
    return {query, chosen, figures};
  }

  /** @param {Source | undefined} source */
  async viewOf(source) {
    if (!source)
      return this.tree;
    if (this.view instanceof SourceView && this.view.source === source)
      return this.view;
    return new SourceView(source, readText(await loadPart(source, "texts"), source));
  }

  /** Of several updates that wait for data, only the last is drawn. */
  async update() {
    const turn = ++this.turn;
    const state = currentState();
    byId("view").setAttribute("aria-busy", "true");
    try {
      const overview = await this.overview;
      state.heat = state.heat || overview.isSampled;
      const filter = await this.filterFor(overview, state.label);
      const source = overview.sources.find(({name}) => name === state.path);
      const files = overview.sources
        .filter(({name}) => !state.path || `${name}/`.startsWith(`${state.path}/`))
        .map(({name, number, figures}) => ({name, figures: filter.figures[number] || figures}));
      const {chosen} = filter;
      const compares = overview.hasBaseline && !chosen;
      const scene = {overview, state, chosen, source, files, compares};
      const view = await this.viewOf(source);
      if (view instanceof SourceView)
        await view.prepare(scene);
      if (turn === this.turn) {
        this.filter = filter;
        this.draw(scene, view);
      }
    } catch (error) {
      byId("view").replaceChildren(make("p", {class: "empty", role: "alert"}, String(error)));
    }
    if (turn === this.turn)
      byId("view").setAttribute("aria-busy", "false");
  }

  /** @param {Scene} scene @param {TreeView | SourceView} view */
  draw(scene, view) {
    if (this.scene && this.scene.state.path !== scene.state.path && this.scene.state.path)
      this.tree.cursor = this.scene.state.path;
    this.scene = scene;
    this.view = view;
    drawCrumbs(scene);
    drawSummary(scene, sumOf(scene.files.map(file => file.figures)));
    drawNotices(scene, view instanceof SourceView ? view.whole : undefined);
    this.drawFilter(scene);
    byId("heat").hidden = scene.overview.isSampled;
    byId("heat").setAttribute("aria-pressed", String(scene.state.heat));
    if (!view.element.isConnected) {
      byId("view").replaceChildren(view.element);
      view.list.scroller.focus({preventScroll: true});
    }
    view.show(scene);
  }

  /** @param {Scene} scene */
  drawFilter({overview: {labels}, state, chosen}) {
    const mostSuggested = 50;
    const matching = labels.filter((_, label) => !chosen || chosen[label]);
    byId("filter").hidden = !labels.length;
    byId("filter").classList.toggle("active", !!chosen);
    byId("matches").textContent = (chosen ? `${fullCount(matching.length)} of ` : "") +
      fullCount(labels.length);
    byId("suggestions").replaceChildren(
      ...matching.slice(0, mostSuggested).map(value => make("option", {value})));
    if (this.labelField.value !== state.label)
      this.labelField.value = state.label;
  }

  toggleTheme() {
    const isDark = !document.documentElement.classList.contains("dark");
    setTheme(isDark);
    keptTheme(isDark ? "dark" : "light");
    this.update();
  }

  /** @param {number} step */
  stepFile(step) {
    const {overview, source} = /** @type {Scene} */ (this.scene);
    const next = source && overview.sources[source.number + step];
    if (next)
      location.hash = linkTo({path: next.name});
  }

  async findFile() {
    if (this.view !== this.tree) {
      location.hash = linkTo({path: ""});
      fragment = location.hash;
      await this.update();
    }
    this.tree.finder.select();
  }

  /** @param {string} key @returns {boolean} whether it means anything */
  press(key) {
    const state = currentState();
    const action = new Map(Object.entries({
      "?": () => byId("help").click(),
      "/": () => this.findFile(),
      "[": () => this.stepFile(-1),
      "]": () => this.stepFile(1),
      d: () => this.toggleTheme(),
      h: () => change({heat: !state.heat}),
      l: () => this.labelField.select(),
      u: () => location.assign(linkTo({path: state.path.replace(/\/?[^/]*$/, "")})),
    })).get(key);
    if (action)
      action();
    return !!action || this.view.press(key);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const {key, target} = event;
    const isCommand = (event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph");
    if (isCommand || event.metaKey || !this.scene || byId("keys").hasAttribute("open"))
      return;
    const actsItself = target instanceof Element && target.matches("a, button, summary");
    if (target instanceof HTMLInputElement) {
      const steersTree = target === this.tree.finder && /^(Enter|ArrowDown|ArrowUp)$/.test(key);
      if (steersTree && this.tree.press(key))
        event.preventDefault();
      else if (key === "Enter" || key === "Escape")
        this.view.list.scroller.focus();
      if (key === "Escape")
        change(target === this.labelField ? {label: ""} : {find: ""});
    } else if (!(key === "Enter" && actsItself) && this.press(key)) {
      event.preventDefault();
    }
  }

  start() {
    const system = matchMedia("(prefers-color-scheme: dark)");
    const followTheme = () => {
      setTheme(keptTheme() ? keptTheme() === "dark" : system.matches);
      this.update();
    };
    const keys = /** @type {HTMLDialogElement} */ (byId("keys"));
    system.addEventListener("change", followTheme);
    addEventListener("hashchange", () => {
      fragment = location.hash;
      this.update();
    });
    addEventListener("keydown", event => this.onKey(event));
    this.labelField.addEventListener("input", () => change({label: this.labelField.value}));
    byId("heat").addEventListener("click", () => this.press("h"));
    byId("theme").addEventListener("click", () => this.press("d"));
    byId("help").addEventListener("click", () => keys.showModal());
    keys.addEventListener("click", event => event.target === keys && keys.close());
    byId("view").replaceChildren();
    followTheme();
  }
}

const page = new Page(/** @type {HTMLElement} */ (document.currentScript).dataset.overview || "");
page.start();
