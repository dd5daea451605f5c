// Ties the map, the tooltip and the pixel panel together.
// A place is an index for each dimension, on the "coarse" grid of the maps or the "detail" grid.

class Explorer {
  constructor(data) {
    this.data = data;
    this.dims = data.dims;
    this.plane = data.dims.slice(-2);
    this.chosen = data.start; // on the detail grid
    this.slices = this.convert(data.start, "detail", "coarse").slice(0, -2);

    byId("layer").append(...data.layers.map(({ title, id }) => new Option(title, id)));
    byId("grey").checked = data.status.includes(0); // a map that is all grey says little
    byId("map-panel").hidden = !this.dims.length;
    for (const id of ["scale", "density"]) byId(id).toggleAttribute("hidden", !data.pictures);
    byId("layer").onchange = byId("grey").onchange = () => this.show();
    byId("scale").onchange = window.onresize = () => this.showPixel();
    if (this.dims.length) this.setUpMap();
    this.show();
  }

  get layer() {
    return this.data.layers[byId("layer").selectedIndex];
  }

  convert(place, from, to) {
    return this.dims.map((dim, d) => {
      const nearest = Math.round((place[d] * dim[from].stride) / dim[to].stride);
      return Math.min(nearest, dim[to].labels.length - 1);
    });
  }

  offset(place, grid) {
    return this.dims.reduce((sum, dim, d) => sum * dim[grid].labels.length + (place[d] ?? 0), 0);
  }

  name(place, grid) {
    return this.dims.map((dim, d) => `${dim.name} = ${dim[grid].labels[place[d]]}`).join(", ");
  }

  flags(status) {
    const set = Object.keys(this.data.flags).filter((name) => status & this.data.flags[name]);
    return set.join(", ").replaceAll("_", " ");
  }

  setUpMap() {
    layOutMap(this.plane.at(-2), this.plane.at(-1), this.data.square);
    this.slices.forEach((start, d) => {
      const menu = element(
        "select",
        ...this.dims[d].coarse.labels.map((label) => new Option(label)),
      );
      menu.selectedIndex = start;
      menu.onchange = () => {
        this.slices[d] = menu.selectedIndex;
        this.chosen[d] = this.convert(this.slices, "coarse", "detail")[d];
        this.show();
      };
      byId("slices").append(element("label", `${this.dims[d].name} `, menu));
    });
    const map = byId("map");
    map.onpointermove = (event) => this.hover(event);
    map.onpointerleave = () => (byId("tooltip").hidden = true);
    map.onclick = (event) => {
      this.chosen = this.convert(this.under(event), "coarse", "detail");
      this.showPixel();
    };
    map.onkeydown = (event) => this.step(event);
  }

  /** The coarse place under the pointer. */
  under(event) {
    const box = byId("map").getBoundingClientRect();
    const shares = [(event.clientY - box.top) / box.height, (event.clientX - box.left) / box.width];
    const within = this.plane.map(({ coarse: { labels } }, d) =>
      clamp(Math.floor(shares.at(d - this.plane.length) * labels.length), 0, labels.length - 1),
    );
    return [...this.slices, ...within];
  }

  step(event) {
    const moves = { ArrowUp: [2, -1], ArrowDown: [2, 1], ArrowLeft: [1, -1], ArrowRight: [1, 1] };
    const [fromEnd, by] = moves[event.key] ?? [Infinity];
    const d = this.dims.length - fromEnd;
    if (d < 0) return;
    event.preventDefault();
    this.chosen[d] = clamp(this.chosen[d] + by, 0, this.dims[d].detail.labels.length - 1);
    this.showPixel();
  }

  hover(event) {
    const place = this.under(event);
    const i = this.offset(place, "coarse");
    const { layer } = this;
    const value =
      valueText(layer, layer.values[i]) + (layer.extrapolated?.[i] ? " (beyond the data)" : "");
    const lines = new Set([this.name(place, "coarse"), value, this.flags(this.data.status[i])]);
    const tooltip = Object.assign(byId("tooltip"), { hidden: false });
    tooltip.textContent = [...lines].filter(Boolean).join("\n");
    const room = byId("map").clientWidth - tooltip.offsetWidth;
    tooltip.style.left = `${Math.min(event.offsetX + 14, room)}px`;
    tooltip.style.top = `${event.offsetY + 18}px`;
  }

  show() {
    if (this.dims.length) {
      const [columns, rows = 1] = this.plane.map((dim) => dim.coarse.labels.length).reverse();
      const grey = byId("grey").checked;
      paintMap(this.data, this.layer, this.offset(this.slices, "coarse"), columns, rows, grey);
      paintKey(this.data, this.layer, grey);
    }
    this.showPixel();
  }

  showPixel() {
    const i = this.offset(this.chosen, "detail");
    const flags = this.flags(this.data.detailStatus[i]);
    byId("place").textContent =
      (this.name(this.chosen, "detail") || "The series") + (flags && ` (${flags})`);
    if (this.data.pictures) drawDensity(this.data.pictures, i, byId("scale").value);
    const rows = this.data.layers.map((layer) =>
      valueRow(layer, i, this.dims.length > 0 && layer === this.layer),
    );
    const starred = rows.some((row) => row.classList.contains("beyond"));
    const caption = [
      rows.some((row) => row.lastChild.textContent) ? "Ranges are 90% intervals." : "",
      starred ? " * Beyond the data." : "",
    ];
    byId("values").replaceChildren(element("caption", ...caption), ...rows);
    this.moveMarker();
  }

  moveMarker() {
    const place = this.convert(this.chosen, "detail", "coarse");
    [
      ["left", "width"],
      ["top", "height"],
    ].forEach(([side, size], fromEnd) => {
      const count = this.dims.at(-1 - fromEnd)?.coarse.labels.length ?? 1;
      byId("marker").style[side] = `${(100 * ((place.at(-1 - fromEnd) ?? 0) + 0.5)) / count}%`;
      byId("marker").style[size] = `${100 / count}%`;
    });
  }
}

/** Precise enough for its interval, if that has a `width`, and else for the map's colours. */
function valueText({ categories, scale, digits }, value, width) {
  if (categories) return categories.names[value];
  return spellWithin(value, width || scale.high - scale.low, digits);
}

function valueRow(layer, i, isShown) {
  const { value, low, high, extrapolated } = layer.detail;
  const text = (values) => valueText(layer, values[i], low && high[i] - low[i]);
  const range = low && !Number.isNaN(low[i]) ? `${text(low)} to ${text(high)}` : "";
  const shown = text(value) + (extrapolated?.[i] ? "*" : "");
  const row = element("tr", element("th", layer.title), element("td", shown), element("td", range));
  row.dataset.layer = layer.id;
  row.classList.toggle("shown", isShown);
  row.classList.toggle("beyond", Boolean(extrapolated?.[i]));
  return row;
}

unpack(JSON.parse(byId("data").textContent)).then((data) => {
  new Explorer(data);
  byId("explorer").removeAttribute("aria-busy");
});
