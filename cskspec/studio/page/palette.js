// The colours of the style sheet, for the plots. Colour is never the only sign: a wrong answer is also a cross.
import { about } from "./state.js";

const RELATION_COLOURS = 7; // beyond so many, colours cannot be told apart

export const scheme = matchMedia("(prefers-color-scheme: dark)");

export const colourOf = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export const colouredRelations = about.relations.slice(0, RELATION_COLOURS);

export const relationShade = (name) => `relation-${colouredRelations.indexOf(name) + 1}`;
