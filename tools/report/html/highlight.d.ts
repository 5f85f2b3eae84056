// The CSS Custom Highlight API, which this version of TypeScript does not know.
declare class Highlight extends Set<AbstractRange> {}
declare namespace CSS {
  const highlights: Map<string, Highlight> | undefined;
}
