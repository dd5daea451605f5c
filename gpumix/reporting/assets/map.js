// Paints one layer, its axes and its key.

const FLAGGED = "#9a9fa6";
const UNFITTED = "#f6f6f4";
const TALLEST_MAP = 560; // CSS pixels

const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

/** The frame of `columns` x `rows` values that starts at `offset`. */
function paintMap(data, layer, offset, columns, rows, greyFlagged) {
  const canvas = Object.assign(byId("map"), { width: columns, height: rows });
  const image = new ImageData(columns, rows);
  const clean = (layer.categories?.colours ?? data.ramps.clean).map(channels);
  const flagged = data.ramps.flagged.map(channels);
  for (let i = 0; i < columns * rows; i++) {
    const value = layer.values[offset + i];
    if (Number.isNaN(value)) continue;
    const isGrey = !layer.categories && greyFlagged && data.status[offset + i];
    const level = layer.categories
      ? value
      : Math.round(255 * clamp(fraction(layer.scale, value), 0, 1));
    image.data.set((isGrey ? flagged : clean)[level], 4 * i);
    image.data[4 * i + 3] = 255;
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function swatches(entries) {
  const made = element("div", ...entries.map((entry) => swatch(...entry)));
  made.className = "swatches";
  return made;
}

function tick(words, side, place) {
  const made = element("span", words);
  made.style[side] = `${100 * place}%`;
  return made;
}

function paintKey(data, layer, greyFlagged) {
  if (layer.categories) {
    const { names, colours } = layer.categories;
    byId("key").replaceChildren(swatches(names.map((name, i) => [colours[i], name])));
    return;
  }
  const flagged = greyFlagged ? [[FLAGGED, "flagged"]] : [];
  const others = swatches([...flagged, [UNFITTED, "not fitted"]]);
  if (layer.values.every(Number.isNaN)) {
    byId("key").replaceChildren(others);
    return;
  }
  const ramp = Object.assign(element("div"), { className: "ramp" });
  ramp.style.background = `linear-gradient(to right, ${data.ramps.clean})`;
  const marks = ticks(layer.scale, 6).map((at) =>
    tick(spellTick(at), "left", fraction(layer.scale, at)),
  );
  const scale = Object.assign(element("div", ...marks), { className: "ticks" });
  byId("key").replaceChildren(ramp, scale, others);
}

/** `rowDim` is missing where the series lie along one line. */
function layOutMap(rowDim, columnDim, square) {
  for (const [name, side, dim] of [
    ["row", "top", rowDim],
    ["column", "left", columnDim],
  ]) {
    if (!dim) continue;
    const { labels } = dim.coarse;
    const shown =
      labels.length <= 6 ? labels.keys() : ticks({ low: 0, high: labels.length - 1 }, 6);
    const marks = [...shown].map((i) => tick(labels[i], side, (i + 0.5) / labels.length));
    byId(`${name}-ticks`).replaceChildren(...marks);
    byId(`${name}-title`).textContent = dim.title;
    const longest = Math.max(...marks.map((mark) => mark.textContent.length));
    if (name === "row") byId("row-ticks").style.width = `${Math.min(longest, 16) + 1.5}ch`;
  }
  const ratio = square
    ? columnDim.coarse.labels.length / rowDim.coarse.labels.length
    : rowDim
      ? 1.5
      : 6;
  const shownRatio = clamp(ratio, 1 / 4, 12);
  byId("map").style.aspectRatio = shownRatio;
  byId("frame").style.maxWidth = `${TALLEST_MAP * shownRatio}px`;
}
