// The plot of one locus. It is built once; choosing another locus only changes its data.

// From Okabe and Ito's palette, as in the other figures.
const LD_COLOURS = ["#0072B2", "#56B4E9", "#009E73", "#E69F00", "#D55E00"];
const NO_LD = "#9ca3af";
const LEAD = "#CC79A7";
const GENE_ROWS = 5;
const LETTERS_ACROSS = 130;

function asP(hundredths) {
  const power = Math.ceil(hundredths / 100);
  const [digits, carry] = (10 ** (power - hundredths / 100)).toExponential(1).split("e");
  return `${digits}e-${String(power - Number(carry)).padStart(2, "0")}`;
}

// Genes that would overlap, with their names, go on different rows. Those nearest the lead are placed first.
function placedGenes(locus) {
  const rows = Array.from({ length: GENE_ROWS }, () => []);
  const letter = (locus.last - locus.first) / LETTERS_ACROSS;
  return (locus.genes ?? []).flatMap(({ name, start, end, strand }) => {
    const text = { "+": `${name}→`, "-": `←${name}` }[strand] ?? name ?? "";
    const [left, right, half] = [Math.max(start, locus.first), Math.min(end, locus.last), (text.length / 2 + 1) * letter];
    const middle = Math.min(Math.max((left + right) / 2, locus.first + half), locus.last - half);
    const [from, to] = [Math.min(left, middle - half), Math.max(right, middle + half)];
    const row = rows.findIndex((taken) => taken.every(([first, last]) => to < first || last < from));
    rows[row]?.push([from, to]);
    return row < 0 ? [] : [{ left: left / 1e6, right: right / 1e6, middle: middle / 1e6, y: row + 0.75, text }];
  });
}

function shadedParts(locus, top) {
  return (locus.tracks ?? []).flatMap(({ shades }, row) => {
    const at = (part) => (locus.first + (part * (locus.last - locus.first)) / shades.length) / 1e6;
    const parts = [...shades].map((shade, part) => ({ left: at(part), right: at(part + 1), alpha: shade / 9, y: top + row + 0.78 }));
    return parts.filter((part) => part.alpha);
  });
}

function pointsOf({ snps }) {
  const points = snps.pos.map((pos, n) => ({
    x: pos / 1e6,
    p: snps.p[n] / 100,
    v: snps.v[n] / 100,
    name: [snps.id[n], pos.toLocaleString("en")].filter(Boolean).join(" at "),
    values: `p ${asP(snps.p[n])}, v ${asP(snps.v[n])}${snps.r2?.[n] == null ? "" : `, r² ${snps.r2[n] / 100}`}`,
    colour: n ? (snps.r2?.[n] == null ? NO_LD : LD_COLOURS[Math.min(Math.floor(snps.r2[n] / 20), 4)]) : LEAD,
    marker: n ? "circle" : "diamond",
    size: n ? 7 : 15,
  }));
  return points.reverse(); // the lead is drawn last
}

class RegionPlot {
  constructor(levels) {
    Bokeh.logger.set_level("error");
    this.levels = levels;
    this.columns = new Map();
    this.x = new Bokeh.Range1d();
    this.points = this.source("x p v name values colour marker size");
    this.rings = this.source("x y");
    this.panels = { p: this.scatter("p"), v: this.scatter("v") };
    this.panels.p.scatter(this.fields("x y", { source: this.rings, size: 12, fill_color: null, line_color: "black" }));
    this.addLegend(this.panels.p);
    this.beneath = this.strips();
    this.plots = [this.panels.p, this.panels.v, this.beneath];
    this.grid = Bokeh.Plotting.gridplot(this.plots.map((plot) => [plot]), { toolbar_location: "right", sizing_mode: "stretch_width" });
    this.grid.toolbar.logo = null;
  }

  source(names) {
    const source = new Bokeh.ColumnDataSource();
    this.columns.set(source, names.split(" "));
    this.fill(source, []);
    return source;
  }

  fill(source, rows) {
    source.data = Object.fromEntries(this.columns.get(source).map((name) => [name, rows.map((row) => row[name])]));
  }

  // "x y:p" takes x from the column x, and y from the column p.
  fields(names, more) {
    const pairs = names.split(" ").map((name) => name.split(":"));
    return { ...Object.fromEntries(pairs.map(([key, field]) => [key, { field: field ?? key }])), ...more };
  }

  figure(height) {
    const ranges = { x_range: this.x, y_range: new Bokeh.Range1d() };
    const plot = Bokeh.Plotting.figure({ ...ranges, height, sizing_mode: "stretch_width", min_border_left: 60, tools: "xbox_zoom,save", outline_line_color: null });
    plot.grid.visible = false;
    plot.axis.axis_label_text_font_style = "normal";
    plot.axis.minor_tick_line_color = null;
    return plot;
  }

  scatter(name) {
    const plot = this.figure(175);
    const look = { source: this.points, line_color: "white", line_width: 0.4 };
    const dots = plot.scatter(this.fields(`x y:${name} size marker fill_color:colour`, look));
    plot.add_tools(new Bokeh.HoverTool({ renderers: [dots], tooltips: "@name<br>@values" }));
    plot.add_layout(new Bokeh.Span({ location: this.levels[name], dimension: "width", line_dash: "dashed" }));
    plot.xaxis.visible = false;
    plot.yaxis.axis_label = `−log₁₀ ${name}`;
    return plot;
  }

  addLegend(plot) {
    const items = [...LD_COLOURS, NO_LD].map((colour, n) => {
      const label = n < LD_COLOURS.length ? `r² ${n / 5}–${(n + 1) / 5}` : "not in the panel";
      const dot = plot.scatter({ x: [-1], y: [-1], size: 9, fill_color: colour, line_color: null });
      return new Bokeh.LegendItem({ label: { value: label }, renderers: [dot] });
    });
    const look = { orientation: "horizontal", location: "top_right", border_line_color: null, padding: 0, margin: 0 };
    this.legend = new Bokeh.Legend({ items, ...look, label_text_font_size: "11px" });
    plot.add_layout(this.legend, "above");
  }

  // Users' text is drawn only as glyphs, since Bokeh reads the labels of axes as TeX.
  strips() {
    const plot = this.figure(150);
    [this.genes, this.parts, this.labels] = ["left right middle y text", "left right alpha y", "x y text"].map((own) => this.source(own));
    const text = { text_font_size: "11px", text_baseline: "bottom", text_color: "#1f2937" };
    plot.segment(this.fields("x0:left x1:right y0:y y1:y", { source: this.genes, line_width: 3, line_color: "#1f2937" }));
    plot.text(this.fields("x:middle y text", { source: this.genes, ...text, text_align: "center", text_font_style: "italic", y_offset: -2 }));
    plot.hbar(this.fields("left right y fill_alpha:alpha", { source: this.parts, height: 0.34, fill_color: "#009E73", line_color: null }));
    plot.text(this.fields("x y text", { source: this.labels, ...text }));
    plot.yaxis.visible = false;
    return plot;
  }

  show(locus) {
    const [points, genes, tracks] = [pointsOf(locus), placedGenes(locus), locus.tracks ?? []];
    const members = (locus.signals ?? []).flatMap(({ snps }) => snps?.pos.map((pos, n) => ({ x: pos / 1e6, y: snps.p[n] / 100 })) ?? []);
    const top = Math.max(this.levels.p, this.levels.v, ...points.flatMap((point) => [point.p, point.v]));
    const geneRows = Math.ceil(Math.max(0, ...genes.map((gene) => gene.y)));
    this.fill(this.points, points);
    this.fill(this.rings, members);
    this.fill(this.genes, genes);
    this.fill(this.parts, shadedParts(locus, geneRows));
    this.fill(this.labels, tracks.map(({ label }, row) => ({ x: locus.first / 1e6, y: geneRows + row + 0.6, text: label })));
    this.x.setv({ start: locus.first / 1e6, end: locus.last / 1e6 });
    Object.values(this.panels).forEach((plot) => plot.y_range.setv({ start: -0.03 * top, end: 1.1 * top }));
    this.beneath.y_range.setv({ start: geneRows + tracks.length + 0.1, end: 0 });
    this.beneath.height = 52 + 26 * (geneRows + tracks.length);
    this.beneath.xaxis.axis_label = new Bokeh.PlainText({ text: `Chromosome ${locus.chrom} (Mb)` });
    this.grid.toolbar.tools.find((tool) => tool instanceof Bokeh.SaveTool).filename = `locus_${locus.locus}.png`;
    this.explainColours(locus.snps.r2);
  }

  explainColours(r2) {
    const anyKnown = r2?.some((own) => own != null) ?? false;
    const [grey, ...coloured] = this.legend.items.toReversed();
    coloured.forEach((item) => (item.visible = anyKnown));
    grey.label = { value: anyKnown ? "not in the panel" : "no r² with this lead from the panel" };
    this.legend.visible = r2 != null;
  }
}
