// Colours for comments, strings and keywords. They are laid over the text and leave its nodes
// alone, so that selecting and searching work as in plain text.
"use strict";

/** @param {string} words */
function keywords(words) {
  return `\\b(?:${words.trim().split(/\s+/).join("|")})\\b`;
}

const TOKEN_KINDS = ["comment", "string", "keyword", "number"];

/** Each has a pattern for each of TOKEN_KINDS but numbers. */
const LANGUAGES = [
  {
    files: /\.(f|for|f\d\d)$/i,
    flags: "gim",
    groups: [
      /!.*|^[c*](?:[ \t].*|$)/.source,
      /"[^"\n]*"|'[^'\n]*'/.source,
      keywords(`allocate call case character contains cycle do else elseif end enddo endif exit
        function if implicit integer interface logical module program real return select stop
        subroutine then type use where while`),
    ],
  },
  {
    files: /\.ad[bs]$/i,
    flags: "gim",
    groups: [
      /--.*/.source,
      /"[^"\n]*"|'.'/.source,
      keywords(`and begin body case constant declare else elsif end exception exit for function if
        in is loop new not null of or others out package procedure raise record return then type
        use when while with`),
    ],
  },
  {
    files: /\.(c|cc|cpp|cxx|c\+\+|cu|def|h|hh|hpp|hxx|inc|inl|ipp|tcc|l|m|mm|y)$/i,
    flags: "gm",
    groups: [
      /\/\/.*|\/\*[^]*?(?:\*\/|$(?![^]))/.source,
      /"(?:[^"\\\n]|\\[^]){0,9999}"|'(?:[^'\\\n]|\\.){1,12}'/.source,
      /^[ \t]*#[ \t]*\w+|/.source + keywords(`auto bool break case catch char class const
        constexpr continue default delete do double else enum explicit extern false float for goto
        if inline int long namespace new noexcept nullptr operator override private protected
        public return short signed sizeof static struct switch template this throw true try
        typedef typename union unsigned using virtual void volatile while`),
    ],
  },
];

/** Finds the tokens of a text only as far as it has been looked at. */
class Syntax {
  /** @param {string} name @param {string[]} lines */
  constructor(name, lines) {
    const language = LANGUAGES.find(({files}) => files.test(name));
    const groups = language ? [...language.groups, "\\b\\d[\\w.]*(?:'\\w+)*"] : [];
    this.pattern = language && new RegExp(`(${groups.join(")|(")})`, language.flags);
    this.text = lines.join("\n");
    this.lines = lines;
    /** @type {{kind: number, from: number, to: number}[][]} */
    this.tokens = [];
    this.lineStart = 0;
    this.match = this.pattern && this.pattern.exec(this.text);
  }

  /** @param {number} index of a line */
  tokensOf(index) {
    while (this.tokens.length <= index) {
      const start = this.lineStart, end = start + this.lines[this.tokens.length].length;
      const tokens = [];
      while (this.pattern && this.match && this.match.index <= end) {
        const last = this.pattern.lastIndex;
        tokens.push({
          kind: this.match.slice(1).findIndex(Boolean),
          from: Math.max(this.match.index, start) - start,
          to: Math.min(last, end) - start,
        });
        if (last > end)
          break;
        this.match = this.pattern.exec(this.text);
      }
      this.tokens.push(tokens);
      this.lineStart = end + 1;
    }
    return this.tokens[index];
  }

  /**
   * @param {number} first @param {number} end
   * @param {(index: number) => {node: Node, offset: number}} placeOf
   */
  colour(first, end, placeOf) {
    const mostPerLine = 100;
    const registry = CSS.highlights;
    if (!registry)
      return;
    const highlights = TOKEN_KINDS.map(() => new Highlight());
    for (let index = first; index < end; index++) {
      const {node, offset} = placeOf(index);
      for (const {kind, from, to} of this.tokensOf(index).slice(0, mostPerLine)) {
        highlights[kind].add(new StaticRange({
          startContainer: node, startOffset: offset + from,
          endContainer: node, endOffset: offset + to,
        }));
      }
    }
    TOKEN_KINDS.forEach((name, kind) => registry.set(name, highlights[kind]));
  }
}
