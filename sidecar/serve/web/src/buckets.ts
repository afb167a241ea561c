// Divides a span of time into a readable number of bars.

const [SECOND, MINUTE, HOUR, DAY, WEEK] = [1e3, 60e3, 3_600e3, 86_400e3, 604_800e3];
const MOST_BARS = 72;
const A_MONDAY = 4 * DAY;

/** Each of the API's intervals, and how many of it may make one bar. */
const STEPS = [
  ["second", SECOND, [1, 2, 5, 10, 30]],
  ["minute", MINUTE, [1, 2, 5, 10, 30]],
  ["hour", HOUR, [1, 2, 6, 12]],
  ["day", DAY, [1, 2]],
] as const;

export interface Buckets {
  interval: string;
  /** In milliseconds, as is `start`. */
  width: number;
  start: number;
  count: number;
}

/** Covers the instants from `first` to `last`, both included. */
export function bucketsFor(first: number, last: number): Buckets {
  const least = Math.max(1, last - first) / MOST_BARS;
  const steps = STEPS.flatMap(([interval, unit, multiples]) =>
    multiples.map((multiple) => ({ interval, width: multiple * unit })),
  );
  const weeks = { interval: "week", width: Math.ceil(least / WEEK) * WEEK };
  const { interval, width } = steps.find((step) => step.width >= least) ?? weeks;
  const start = Math.floor((first - A_MONDAY) / width) * width + A_MONDAY;
  return { interval, width, start, count: Math.floor((last - start) / width) + 1 };
}
