// Draws one pixel's curves over its histogram, as SVG.

const MARGINS = { left: 62, right: 26, top: 6, bottom: 40 };
const UNDER_THE_BARS = 30; // how many times lower than the lowest bar a log axis reaches

function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

function pictureOf(pictures, pixel) {
  const row = (values, length, i = pixel) =>
    Array.from(values.subarray(i * length, (i + 1) * length));
  const x = row(pictures.x, pictures.points);
  const curves = pictures.roles.map((look, i) => {
    const logs = row(pictures.curves, pictures.points, pixel * pictures.roles.length + i);
    const drawn = logs.some((log) => log > -(2 ** 15));
    return { ...look, drawn, y: logs.map((log) => Math.exp(log / pictures.logSteps) / x.at(-1)) };
  });
  const edges = row(pictures.edges, pictures.bins + 1);
  return {
    x,
    edges,
    heights: row(pictures.heights, pictures.bins),
    curves: curves.filter((c) => c.drawn),
  };
}

function scalesOf({ x, edges, heights, curves }, kind) {
  const filled = heights.filter((height) => height > 0);
  const tallest = Math.max(...filled);
  const peak = Math.max(...curves.flatMap((curve) => curve.y));
  const end = edges[heights.findLastIndex((height) => height > 0) + 1];
  const across = {
    low: x.find((at) => at > 0),
    high: Math.min(x.at(-1), 1.1 * end),
    log: kind === "loglog",
  };
  if (kind === "linear")
    return [across, { low: 0, high: 1.08 * clamp(peak, tallest, 1.5 * tallest) }];
  return [across, { low: Math.min(...filled) / UNDER_THE_BARS, high: 3 * tallest, log: true }];
}

function drawDensity(pictures, pixel, kind) {
  const svg = byId("density");
  const { width, height } = svg.getBoundingClientRect();
  const picture = pictureOf(pictures, pixel);
  if (!picture.curves.length) {
    const middle = { x: width / 2, y: height / 2, "text-anchor": "middle" };
    svg.replaceChildren(shape("text", middle, "This series was not fitted."));
    byId("legend").replaceChildren();
    return;
  }

  const [across, up] = scalesOf(picture, kind);
  const wide = Math.max(width - MARGINS.left - MARGINS.right, 1);
  const tall = Math.max(height - MARGINS.top - MARGINS.bottom, 1);
  const toX = (value) => wide * clamp(fraction(across, value), -1, 2);
  const toY = (value) => tall * (1 - clamp(fraction(up, value), -10, 10));
  const points = (xs, ys) => xs.map((x, i) => `${toX(x).toFixed(2)},${toY(ys[i]).toFixed(2)}`);
  const text = (x, y, anchor, words, more = {}) =>
    shape("text", { x, y, "text-anchor": anchor, ...more }, words);

  const steps = points(
    picture.edges.flatMap((edge) => [edge, edge]),
    [0, ...picture.heights.flatMap((h) => [h, h]), 0],
  );
  const [low, high] = ["low", "high"].map((role) =>
    picture.curves.find((curve) => curve.role === role),
  );
  const band = low && high && [...points(picture.x, low.y), ...points(picture.x, high.y).reverse()];
  const lines = picture.curves.filter(({ role }) => role === "line" || role === "part").reverse();
  // A nested svg clips what lies outside it.
  const plot = shape(
    "svg",
    { width: wide, height: tall },
    shape("polygon", { class: "bars", points: steps.join(" ") }),
    band
      ? shape("polygon", { class: "band", points: band.join(" "), fill: low.colour, opacity: 0.28 })
      : "",
    ...lines.map(({ role, y, colour, dashes }) =>
      shape("polyline", {
        class: role,
        points: points(picture.x, y).join(" "),
        fill: "none",
        stroke: colour,
        "stroke-width": role === "line" ? 1.8 : 1,
        "stroke-dasharray": dashes.map((d) => 1.5 * d).join(" "),
      }),
    ),
  );
  svg.replaceChildren(
    shape(
      "g",
      { transform: `translate(${MARGINS.left} ${MARGINS.top})` },
      ...ticks(across, Math.max(Math.floor(wide / 60), 3)).flatMap((at) => [
        shape("line", { class: "grid", x1: toX(at), x2: toX(at), y2: tall }),
        text(toX(at), tall + 16, "middle", spellTick(at), { class: "x-tick" }),
      ]),
      ...ticks(up, 6).flatMap((at) => [
        shape("line", { class: "grid", y1: toY(at), y2: toY(at), x2: wide }),
        text(-6, toY(at), "end", spellTick(at), { class: "y-tick", dy: 4 }),
      ]),
      plot,
      text(wide / 2, tall + 34, "middle", pictures.axis),
      text(-tall / 2, 11 - MARGINS.left, "middle", "probability density", {
        transform: "rotate(-90)",
      }),
    ),
  );

  const named = new Map(
    picture.curves.map(({ words, colour, role }) => [
      words,
      colour + (role === "high" ? "55" : ""),
    ]),
  );
  byId("legend").replaceChildren(
    swatch("#d3d8de", "samples"),
    ...[...named].map(([words, colour]) => swatch(colour, words)),
  );
}
