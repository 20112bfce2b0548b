// The timeline's window and selection, and what the pointer, the keys and the buttons do to them.

const NARROWEST_WINDOW_NS = 200;

class Timeline {
  constructor(root) {
    const data = JSON.parse(root.querySelector("script").textContent);
    this.root = root;
    this.duration = data.duration;
    this.exact = data.exact && { start: data.exact[0], end: data.exact[1] };
    this.step = data.step && { start: data.step[0], end: data.step[1] };
    this.lanes = readLanes(data);
    this.canvas = root.querySelector("canvas");
    this.drawing = new TimelineCanvas(this.canvas, this.lanes);
    this.gaps = [...(this.lanes.find((lane) => lane.kind === "idle")?.marks ?? [])].sort((a, b) => b.busy - a.busy);
    this.selected = null;
    this.twin = null; // The other run's timeline, which shows the same window.
    for (const [place, kernel] of data.launches) selection.relate(data.keys[place], data.keys[kernel]);
    selection.listen((span) => this.follow(span));
    if (this.step) this.fit(this.step, 1);
    else this.show(0, this.duration);

    this.listenToButtons();
    this.listenToPointer();
    this.canvas.addEventListener("keydown", (event) => this.onKey(event));
    new ResizeObserver(() => this.repaint()).observe(this.canvas);
    addEventListener("themechange", () => this.repaint());
  }

  repaint() {
    this.drawing.paint(this.from, this.from + this.width, this.selected, selection.keys);
  }

  show(from, width) {
    this.width = Math.min(this.duration, Math.max(NARROWEST_WINDOW_NS, width));
    this.from = Math.max(0, Math.min(from, this.duration - this.width));
    this.root.querySelector("output").textContent = `${formatDuration(this.width)} of ${formatDuration(this.duration)}`;
    this.repaint();
    if (this.twin && (this.twin.from !== this.from || this.twin.width !== this.width)) this.twin.show(this.from, this.width);
  }

  // `anchor` stays where it is on the screen. By default it is the selection, if in sight, or else the middle.
  zoom(factor, anchor = this.focusTime()) {
    const width = Math.max(NARROWEST_WINDOW_NS, this.width / factor);
    this.show(anchor - ((anchor - this.from) / this.width) * width, width);
  }

  focusTime() {
    const middle = this.selected ? (this.selected.start + this.selected.end) / 2 : -1;
    return middle >= this.from && middle <= this.from + this.width ? middle : this.from + this.width / 2;
  }

  pan(fraction) {
    this.show(this.from + fraction * this.width, this.width);
  }

  // The window becomes `times` as long as the mark.
  fit(mark, times = 1.2) {
    if (!mark) return;
    const width = Math.max(NARROWEST_WINDOW_NS, times * (mark.end - mark.start));
    this.show((mark.start + mark.end - width) / 2, width);
  }

  select(mark) {
    const span = mark && [timelines.indexOf(this), this.lanes.indexOf(mark.lane), mark.index];
    selection.choose(mark?.label.key, mark?.label.name, span);
  }

  // What was chosen elsewhere is shown by its instance that is nearest to the window's middle.
  follow(span) {
    if (span) return this.outline(timelines[span[0]] === this ? this.lanes[span[1]]?.marks[span[2]] : null);
    const marksOf = (keys) => this.lanes.flatMap((lane) => lane.marks.filter((mark) => keys.has(mark.label.key)));
    const own = selection.key ? marksOf(new Set([selection.key])) : [];
    const marks = own.length > 0 ? own : marksOf(selection.keys);
    const middle = this.from + this.width / 2;
    const mark = marks.reduce((a, b) => (distanceTo(b, middle) < distanceTo(a, middle) ? b : a), marks[0]);
    this.outline(mark);
    if (mark?.lane.kind === "loop") this.fit(mark, 1);
  }

  outline(mark) {
    this.selected = mark;
    const words = mark ? [...describeMark(mark), `${mark.lane.group}, ${mark.lane.name}`] : [];
    this.root.querySelector(".selection").textContent = words.join(" · ");
    const isOutOfSight = mark && (mark.end < this.from || mark.start > this.from + this.width);
    this.show(isOutOfSight ? mark.start - this.width / 2 : this.from, this.width);
  }

  moveSelection(acrossLanes, alongLane) {
    const { selected, lanes } = this;
    if (!selected) return this.select(nearestMark(lanes[0], this.from));
    if (alongLane) return this.select(selected.lane.marks[selected.index + alongLane] ?? selected);
    const lane = lanes[lanes.indexOf(selected.lane) + acrossLanes];
    if (lane) this.select(nearestMark(lane, this.focusTime()));
  }

  showNextGap() {
    this.select(this.gaps[(this.gaps.indexOf(this.selected) + 1) % this.gaps.length]);
    this.fit(this.selected, 4);
  }

  onKey(event) {
    const action = {
      ArrowLeft: () => this.moveSelection(0, -1),
      ArrowRight: () => this.moveSelection(0, 1),
      ArrowUp: () => this.moveSelection(-1, 0),
      ArrowDown: () => this.moveSelection(1, 0),
      Enter: () => this.fit(this.selected),
      Escape: () => this.select(null),
      w: () => this.zoom(1.5),
      s: () => this.zoom(1 / 1.5),
      "+": () => this.zoom(1.5),
      "-": () => this.zoom(1 / 1.5),
      a: () => this.pan(-0.2),
      d: () => this.pan(0.2),
      0: () => this.show(0, this.duration),
    }[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  listenToButtons() {
    const actions = {
      in: () => this.zoom(2),
      out: () => this.zoom(1 / 2),
      step: () => this.fit(this.step, 1),
      all: () => this.show(0, this.duration),
      gap: () => this.showNextGap(),
      exact: () => this.fit(this.exact, 1),
    };
    for (const button of this.root.querySelectorAll("button")) {
      button.addEventListener("click", actions[button.dataset.action]);
    }
    this.root.querySelector("[data-action=gap]").hidden = this.gaps.length === 0;
    this.root.querySelector("[data-action=step]").hidden = !this.step;
    this.root.querySelector("[data-action=all]").hidden = this.root.closest(".paired") !== null;
    this.root.querySelector("[data-action=exact]").hidden = !this.exact;
  }

  listenToPointer() {
    const { canvas, drawing } = this;
    const markUnder = (event) => drawing.markAt(event.offsetX, event.offsetY);
    let grab = null;
    canvas.addEventListener("pointerdown", (event) => {
      grab = { x: event.offsetX, time: drawing.timeAt(event.offsetX), hasMoved: false };
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      const isDragging = canvas.hasPointerCapture(event.pointerId);
      this.showTip(isDragging ? null : markUnder(event), event);
      if (isDragging && (grab.hasMoved ||= Math.abs(event.offsetX - grab.x) > 3)) {
        this.show(this.from + grab.time - drawing.timeAt(event.offsetX), this.width);
      }
    });
    canvas.addEventListener("pointerup", (event) => grab?.hasMoved || this.select(markUnder(event)));
    canvas.addEventListener("pointerleave", () => this.showTip(null));
    canvas.addEventListener("dblclick", (event) => this.fit(markUnder(event)));
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
  }

  // A plain wheel scrolls the page. A pinch arrives as a wheel with Ctrl held.
  onWheel(event) {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    this.showTip(null);
    if (zooms) this.zoom(1.01 ** Math.max(-40, Math.min(40, -event.deltaY)), this.drawing.timeAt(event.offsetX));
    else this.pan(event.deltaX / this.canvas.clientWidth);
  }

  showTip(mark, event) {
    const tip = this.root.querySelector(".tip");
    tip.hidden = !mark;
    if (!mark) return;
    tip.textContent = describeMark(mark).join("\n");
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${event.clientY + 16}px`;
  }
}

const timelines = [...document.querySelectorAll(".timeline")].map((root) => new Timeline(root));
if (timelines.length === 2) [timelines[0].twin, timelines[1].twin] = [timelines[1], timelines[0]];
selection.readAddress();
