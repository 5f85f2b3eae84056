// What stands above the tree or the source: the path, the totals and the notices.
"use strict";

/**
 * The kinds that the report has any of, lines first.
 * @param {Overview} overview
 */
function kindsOf(overview) {
  return [LINE, FUNCTION, BRANCH, CONDITION].filter(kind =>
    kind === LINE || overview.sources.some(source => source.figures.found[kind]));
}

/** @param {Figures[]} parts @returns {Figures} */
function sumOf(parts) {
  const sum = (/** @type {(figures: Figures) => number} */ take) =>
    parts.reduce((total, part) => total + take(part), 0);
  return {
    hit: KIND_NAMES.map((_, kind) => sum(part => part.hit[kind])),
    found: KIND_NAMES.map((_, kind) => sum(part => part.found[kind])),
    executions: sum(part => part.executions),
    gained: sum(part => part.gained),
    lost: sum(part => part.lost),
  };
}

/** @param {Figures} figures @param {number} kind */
function shareMeter({hit, found}, kind) {
  const share = hit[kind] / found[kind];
  const grade = !found[kind] ? "none" : share >= 0.9 ? "high" : share >= 0.6 ? "medium" : "low";
  return meter(share || 0, grade);
}

/** @param {"gained" | "lost"} way @param {string} text */
function changeMark(way, text) {
  return make("span", way, `${way === "gained" ? "▲" : "▼"} ${text}`);
}

/** @param {Scene} scene */
function drawCrumbs({overview, state}) {
  const title = overview.isSampled ? "Time" : "Coverage";
  const crumbs = [make("a", {class: "home", href: linkTo({path: ""})}, title)];
  const names = state.path.match(/\/?[^/]+/g) || [];
  names.forEach((name, depth) => crumbs.push(
    make("a", {href: linkTo({path: names.slice(0, depth + 1).join("")})}, name.replace("/", ""))));
  crumbs[crumbs.length - 1].setAttribute("aria-current", "page");
  byId("crumbs").replaceChildren(...crumbs);
  document.title = state.path ? `${state.path} – ${title}` : title;
}

/** @param {string} title @param {(Node | string)[]} figure @param {Node[]} rest */
function card(title, figure, ...rest) {
  return make("div", "card", make("h2", "", title), make("p", "figure", ...figure), ...rest);
}

/** @param {Scene} scene @param {Figures} figures */
function drawSummary({overview, state, compares}, figures) {
  const {hit, found, executions} = figures;
  if (overview.isSampled) {
    byId("summary").replaceChildren(card("Time", [
      make("b", "", secondsText(executions)),
      make("small", "", `of ${secondsText(overview.sampledTime)} that were sampled`),
    ], meter(executions / overview.sampledTime || 0, "hot")));
    return;
  }
  const cards = kindsOf(overview).map(kind => {
    const before = overview.baseline.hit[kind] / overview.baseline.found[kind];
    const points = 100 * (hit[kind] / found[kind] - before);
    const figure = [make("b", "", percent(hit[kind], found[kind]))];
    if (compares && !state.path && !overview.isOfPatch && Math.abs(points) >= 0.05)
      figure.push(changeMark(points > 0 ? "gained" : "lost", Math.abs(points).toFixed(1)));
    figure.push(make("small", "", `${fullCount(hit[kind])} of ${fullCount(found[kind])}`));
    return card(KIND_NAMES[kind], figure, shareMeter(figures, kind));
  });
  if (compares) {
    cards.push(card("Lines against the baseline", [
      make("b", "", changeMark("gained", fullCount(figures.gained))), make("span", "", "gained"),
      make("b", "", changeMark("lost", fullCount(figures.lost))), make("span", "", "lost"),
    ]));
  }
  byId("summary").replaceChildren(...cards);
}

/** @param {Scene} scene @param {SourceText} [text] */
function drawNotices({overview, source}, text) {
  const mostNamed = 3;
  const sentences = [
    overview.isOfPatch && "Only the lines that the patch adds or changes are counted.",
    text && text.error && `This source could not be read: ${text.error}.`,
  ];
  const doubts = overview.doubts.flatMap(/** @returns {Node[]} */ ({meaning, names}) => {
    const own = source ? names.filter(name => name.replace(/:\d+$/, "") === source.name) : names;
    if (own.length <= mostNamed)
      return own.length ? [make("p", "notice", make("b", "", own.join(", ")), `: ${meaning}`)] : [];
    const first = make("b", "", `${own[0]} and ${fullCount(own.length - 1)} more`);
    return [make("details", "notice",
      make("summary", "", first, `: ${meaning}`), make("pre", "", own.join("\n")))];
  });
  byId("notices").replaceChildren(
    ...sentences.flatMap(sentence => sentence ? [make("p", "notice", sentence)] : []), ...doubts);
}
