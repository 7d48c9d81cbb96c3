// What the plots of bench and fabric are made of.

export const MARGIN = 14;

/** The colour of a warning. */
export const RED = "#b00020";

type Attributes = Record<string, string | number>;

function escape(text: string): string {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** An SVG element. Its attributes are escaped, and its content is not. */
export function element(name: string, attributes: Attributes, content = ""): string {
  const written = Object.entries(attributes).map(([key, value]) =>
    ` ${key}="${typeof value === "number" ? Number(value.toFixed(1)) : escape(value)}"`
  );
  return `<${name}${written.join("")}${content === "" ? "/>" : `>${content}</${name}>`}\n`;
}

/** An SVG text, whose words stay words. */
export function text(words: string, attributes: Attributes): string {
  return element("text", attributes, escape(words));
}

/** A whole picture, on white and under its title. */
export function svg(title: string, size: { width: number; height: number }, parts: string[]): string {
  const frame = { xmlns: "http://www.w3.org/2000/svg", ...size, viewBox: `0 0 ${size.width} ${size.height}` };
  const content = [
    element("title", {}, escape(title)),
    element("rect", { ...size, fill: "white" }),
    text(title, { "x": MARGIN, "y": 28, "font-size": 15, "font-weight": "bold" }),
    ...parts,
  ];
  return element("svg", { ...frame, "font-family": "sans-serif", "font-size": 12 }, content.join(""));
}
