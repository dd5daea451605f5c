// Unpacking the data, and small helpers. Text reaches the page only as text nodes.
"use strict";

const ARRAYS = {
  f4: Float32Array,
  f8: Float64Array,
  i2: Int16Array,
  u2: Uint16Array,
  u1: Uint8Array,
};

const PACKED_DIGITS = 7; // of single precision

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function element(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  return made;
}

function swatch(colour, words) {
  const patch = element("i");
  patch.style.background = colour;
  return element("span", patch, words);
}

function spell(value, digits) {
  if (Number.isNaN(value)) return "none";
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  return size && (size < 1e-3 || size >= 1e6) ? rounded.toExponential() : String(rounded);
}

/** A round number in full, since neighbouring ticks may differ only in a late digit. */
const spellTick = (value) => spell(value, 12);

/** With more than `digits` if it takes more to show differences of a tenth of `span`. */
function spellWithin(value, span, digits) {
  const needed = Math.floor(Math.log10(Math.abs(value))) - Math.floor(Math.log10(span)) + 2;
  const more = span > 0 && value ? Math.min(needed, PACKED_DIGITS) : 0;
  return spell(value, Math.max(digits, more));
}

/** Where a value lies between the ends of a linear or logarithmic scale, from 0 to 1. */
function fraction({ low, high, log }, value) {
  if (log) return Math.log(Math.max(value, 0) / low) / Math.log(high / low);
  return (value - low) / (high - low);
}

/** Up to about `count` round values on a scale. */
function ticks({ low, high, log }, count) {
  const inside = (values) => values.filter((value) => low <= value && value <= high);
  if (log && high > 4 * low) {
    const first = Math.floor(Math.log10(low));
    const decades = Math.log10(high / low);
    const powers = Array.from({ length: Math.ceil(decades) + 2 }, (_, i) => first + i);
    const shown = powers.filter((power) => power % Math.ceil(decades / count) === 0);
    const leads = 3 * decades <= count + 1 ? [1, 2, 5] : [1];
    return inside(shown.flatMap((power) => leads.map((lead) => lead * 10 ** power)));
  }
  const least = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((lead) => lead * power >= least);
  return inside(Array.from({ length: count + 2 }, (_, i) => (Math.floor(low / step) + i) * step));
}

/** The same value, with every array that explorer.py packed turned into a typed array. */
async function unpack(value) {
  if (value === null || typeof value !== "object") return value;
  if (!value.zlib) {
    for (const key of Object.keys(value)) {
      if (typeof value[key] === "object") value[key] = await unpack(value[key]);
    }
    return value;
  }
  const text = atob(value.zlib);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new ARRAYS[value.dtype](await new Response(stream).arrayBuffer());
}
