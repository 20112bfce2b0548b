// Lays the timeline's lanes out on a canvas and paints one window of time.

const AXIS_HEIGHT = 26;
const GROUP_HEIGHT = 22;
const LANE_HEIGHT = 21;
const MARK_HEIGHT = 18;
const INK_ON_COLOUR = "#10151d";

class TimelineCanvas {
  constructor(canvas, lanes) {
    Object.assign(this, { canvas, lanes, pen: canvas.getContext("2d") });
    let y = AXIS_HEIGHT;
    lanes.forEach((lane, i) => {
      lane.opensGroup = lane.group !== lanes[i - 1]?.group;
      lane.isNamed = lane.opensGroup || lane.name !== lanes[i - 1].name;
      lane.top = y += lane.opensGroup ? GROUP_HEIGHT : 0;
      y += LANE_HEIGHT;
    });
    this.height = y + 6;
    canvas.style.height = `${this.height}px`;
  }

  xOf(time) {
    return this.left + ((time - this.from) / (this.to - this.from)) * (this.right - this.left);
  }

  timeAt(x) {
    return this.from + ((x - this.left) / (this.right - this.left)) * (this.to - this.from);
  }

  // The mark under a point, or within a few pixels of it.
  markAt(x, y) {
    const lane = this.lanes.find((one) => y >= one.top && y < one.top + LANE_HEIGHT);
    if (!lane || x < this.left) return null;
    const mark = nearestMark(lane, this.timeAt(x));
    return distanceTo(mark, this.timeAt(x)) <= this.timeAt(x + 4) - this.timeAt(x) ? mark : null;
  }

  // Marks whose keys are not among `keys` are dimmed, in the lanes where some are.
  paint(from, to, selected, keys) {
    const { canvas, pen } = this;
    const width = canvas.clientWidth;
    const style = getComputedStyle(canvas);
    const themed = {};
    this.colour = (name) => (themed[name] ??= style.getPropertyValue(`--${name}`));
    Object.assign(this, { from, to, left: width < 600 ? 80 : 104, right: width - 10 });
    canvas.width = width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${style.fontFamily}`;
    pen.textBaseline = "middle";

    this.paintAxis();
    this.paintNames();
    pen.beginPath();
    pen.rect(this.left - 1, AXIS_HEIGHT, this.right - this.left + 2, this.height);
    pen.clip();
    for (const lane of this.lanes) this.paintShade(lane);
    for (const lane of this.lanes) this.paintLane(lane, [...keys].some((key) => lane.keys.has(key)) ? keys : null);
    if (selected) this.paintOutline(selected);
  }

  fill(colour, x, y, width, height, alpha = 1) {
    Object.assign(this.pen, { fillStyle: colour, globalAlpha: alpha });
    this.pen.fillRect(x, y, width, height);
    this.pen.globalAlpha = 1;
  }

  write(colour, text, x, y) {
    this.pen.fillStyle = colour;
    this.pen.fillText(text, x, y);
  }

  paintAxis() {
    const rough = Math.max(1, ((this.to - this.from) * 90) / (this.right - this.left)); // Labels 90 pixels apart.
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    for (let i = 0; i * step <= this.to - this.from; ++i) {
      const time = (Math.ceil(this.from / step) + i) * step;
      const x = Math.round(this.xOf(time));
      const text = formatMoment(time, step, this.to);
      if (x <= this.right) this.fill(this.colour("line"), x, 7, 1, this.height - 13, 0.7);
      if (x + this.pen.measureText(text).width < this.right) this.write(this.colour("faint"), text, x + 5, 14);
    }
  }

  paintNames() {
    for (const { top, group, name, opensGroup, isNamed } of this.lanes) {
      if (opensGroup) {
        this.fill(this.colour("line"), 0, top - GROUP_HEIGHT + 2, this.right + 10, 1);
        this.write(this.colour("ink"), group, 10, top - 8);
      }
      if (isNamed) this.write(this.colour("faint"), name, 10, top + MARK_HEIGHT / 2);
    }
  }

  *visibleMarks(lane) {
    for (let i = firstReaching(lane, this.from); i < lane.marks.length && lane.marks[i].start <= this.to; ++i) {
      const mark = lane.marks[i];
      if (mark.end < this.from) continue;
      const [x, end] = [Math.max(this.xOf(mark.start), this.left - 3), Math.min(this.xOf(mark.end), this.right + 3)];
      yield { mark, x, width: end - x, density: mark.busy / (mark.end - mark.start) || 0 };
    }
  }

  // Idle and left-out time also tints the lanes above, to show what the host was doing then.
  paintShade(lane) {
    if (lane.kind !== "idle" && lane.kind !== "left-out") return;
    for (const { x, width, density } of this.visibleMarks(lane)) {
      if (width >= 2) this.fill(this.colour(lane.kind), x, AXIS_HEIGHT, width, lane.top - AXIS_HEIGHT, 0.11 * density);
    }
  }

  // Marks narrower than a pixel pool into one column, as high as they keep it busy, in the colour of the busiest.
  paintLane(lane, keys) {
    const paintBar = ({ kind, colour, key }, x, width, density) => {
      const height = Math.max(2, Math.min(1, density) * MARK_HEIGHT);
      this.fill(colour || this.colour(kind), x, lane.top + MARK_HEIGHT - height, width, height, keys?.has(key) === false ? 0.3 : 1);
    };
    const columns = new Map();
    const pool = (x, busy, label) => {
      const column = columns.get(x) ?? { busy: 0, most: -1 };
      if (busy > column.most) Object.assign(column, { most: busy, label });
      column.busy += busy;
      columns.set(x, column);
    };
    for (const { mark, x, width, density } of this.visibleMarks(lane)) {
      if (width >= 2) {
        paintBar(mark.label, x, width - (width > 4 && mark.count === 1 ? 0.75 : 0), density);
        const name = lane.kind === "idle" ? formatDuration(mark.busy) : mark.label.name;
        if (mark.count === 1) this.paintName(name, Math.max(x, this.left), width, lane);
        continue;
      }
      for (let at = Math.floor(x); at <= x + width; ++at) {
        pool(at, density * (Math.min(at + 1, x + width) - Math.max(at, x)), mark.label);
      }
    }
    for (const [x, { label, busy }] of columns) paintBar(label, x, 1, busy);
  }

  paintName(name, x, width, lane) {
    if (width < 30) return;
    const fitting = Math.floor((name.length * (width - 10)) / this.pen.measureText(name).width);
    const text = fitting >= name.length ? name : `${name.slice(0, Math.max(0, fitting - 2))}…`;
    const isLegible = text === name || (text.length > 2 && lane.kind !== "idle");
    if (isLegible) this.write(INK_ON_COLOUR, text, x + 4, lane.top + MARK_HEIGHT / 2 + 0.5);
  }

  paintOutline(mark) {
    const x = Math.max(this.xOf(mark.start), -10);
    const end = Math.min(this.xOf(mark.end), this.right + 10);
    Object.assign(this.pen, { strokeStyle: this.colour("ink"), lineWidth: 2 });
    if (end >= x) this.pen.strokeRect(x - 1, mark.lane.top - 1, end - x + 2, MARK_HEIGHT + 2);
  }
}

