// Reads the timeline's data, finds marks in it and puts them into words. Times are in nanoseconds.

// A lane's marks are "STEP,DURATION,LABEL[,COUNT,BUSY[,BYTES]]", with spaces between. STEP is from the previous start.
function readLanes({ lanes, names, kinds, colours, keys }) {
  const labels = names.map((name, i) => ({ name, kind: kinds[i], colour: colours[i], key: keys[i] }));
  return lanes.map(([group, name, kind, text]) => {
    const lane = { group, name, kind };
    let start = 0;
    let reach = 0; // The latest end so far, which unlike the ends themselves is sorted.
    lane.marks = text.split(" ").map((fields, index) => {
      const [step, duration, label, count = 1, busy = duration, bytes = 0] = fields.split(",").map(Number);
      start += step;
      reach = Math.max(reach, start + duration);
      return { lane, index, start, end: start + duration, reach, label: labels[label], count, busy, bytes };
    });
    lane.keys = new Set(lane.marks.map((mark) => mark.label.key));
    return lane;
  });
}

// The index of the first mark that reaches `time`, or the number of marks.
function firstReaching(lane, time) {
  let [low, high] = [0, lane.marks.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (lane.marks[middle].reach < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

const distanceTo = (mark, time) => Math.max(mark.start - time, time - mark.end, 0);

function nearestMark(lane, time) {
  const index = firstReaching(lane, time);
  const neighbours = lane.marks.slice(Math.max(0, index - 1), index + 1);
  return neighbours.reduce((a, b) => (distanceTo(b, time) <= distanceTo(a, time) ? b : a));
}

function formatScaled(value, units) {
  let unit = 0;
  for (; unit + 1 < units.length && value >= 999.5; ++unit) value /= 1000;
  return `${value >= 100 || unit === 0 ? Math.round(value) : Number(value.toPrecision(3))} ${units[unit]}`;
}

const TIME_UNITS = ["ns", "us", "ms", "s"];
const formatDuration = (ns) => formatScaled(ns, TIME_UNITS);

// A moment, in the unit that suits `scale`, with enough digits to tell moments `step` apart.
function formatMoment(ns, step, scale = ns) {
  const unit = Math.min(3, Math.floor(Math.log10(Math.max(scale, 1)) / 3));
  const digits = Math.max(0, 3 * unit - Math.floor(Math.log10(Math.max(step, 1))));
  return `${(ns / 1000 ** unit).toFixed(digits)} ${TIME_UNITS[unit]}`;
}

// Two lines: what it is, and its figures.
function describeMark(mark) {
  const duration = mark.end - mark.start;
  const figures = [formatDuration(mark.busy) + (mark.count > 1 ? ` in all, within ${formatDuration(duration)}` : "")];
  if (mark.bytes > 0) figures.push(formatScaled(mark.bytes, ["B", "kB", "MB", "GB", "TB"]));
  figures.push(`at ${formatMoment(mark.start, Math.min(duration, mark.start / 100))}`);
  const count = mark.count.toLocaleString("en");
  const several = mark.lane.kind === "idle" ? `${count} gaps` : `${count} events, the longest ${mark.label.name}`;
  return [mark.count > 1 ? several : mark.label.name, figures.join(" · ")];
}

