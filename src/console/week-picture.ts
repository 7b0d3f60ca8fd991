/** The window as a grid, a day to a row. A collision is a bar and a mismatch a cross below it, so colour is never needed. */
import type { Evidence, EvidenceSlice } from '../collisions/types.js';
import { svg } from './dom.js';
import { day, dayAndTime, timeOfDay } from './format.js';

const DAY_MS = 86_400_000;
const MOST_COLUMNS = 96;
const [LEFT, TOP, WIDTH, ROW_PITCH, ROW_HEIGHT, BAR_HEIGHT] = [92, 22, 672, 46, 40, 25];

type CursorListener = (start: number, evidence: Evidence, slice: EvidenceSlice | undefined) => void;

/** Where each slice of a window lies. */
class Grid {
  readonly from: number;
  readonly cells: number;
  readonly columns: number;
  readonly rows: number;
  readonly cellWidth: number;

  constructor(
    window: NonNullable<Evidence['window']>,
    readonly sliceMs: number,
  ) {
    this.from = Date.parse(window.from);
    this.cells = Math.round((Date.parse(window.until) - this.from) / sliceMs);
    const inADay = DAY_MS / sliceMs;
    this.columns = Math.min(this.cells, MOST_COLUMNS, Number.isInteger(inADay) && inADay > 1 ? inADay : MOST_COLUMNS);
    this.rows = Math.ceil(this.cells / this.columns);
    this.cellWidth = WIDTH / this.columns;
  }

  startOf = (cell: number): number => this.from + cell * this.sliceMs;
  cellAt = (time: number): number => Math.min(Math.max((time - this.from) / this.sliceMs, 0), this.cells - 1);
  x = (cell: number): number => LEFT + (cell % this.columns) * this.cellWidth;
  y = (cell: number): number => TOP + Math.floor(cell / this.columns) * ROW_PITCH;
}

export class WeekPicture {
  private readonly canvas = svg('svg', { 'aria-hidden': 'true' }) as SVGSVGElement;
  private readonly cursorMark = svg('rect', { class: 'cursor', height: ROW_HEIGHT + 4, rx: 2 });
  private view: { evidence: Evidence; grid: Grid } | undefined;
  /** The start of the chosen slice, so the choice stays put while the window moves. */
  private cursor: number | undefined;

  constructor(
    host: HTMLElement,
    private readonly onCursor: CursorListener,
  ) {
    host.append(this.canvas);
    host.addEventListener('keydown', (event) => this.onKey(event));
    host.addEventListener('pointerdown', (event) => this.onPointer(event));
  }

  forgetCursor(): void {
    this.cursor = undefined;
  }

  draw(evidence: Evidence): void {
    this.canvas.replaceChildren();
    this.view = evidence.window ? { evidence, grid: new Grid(evidence.window, evidence.sliceMs) } : undefined;
    if (!this.view) return;
    const { grid } = this.view;
    this.canvas.setAttribute('viewBox', `0 0 ${LEFT + WIDTH + 4} ${TOP + grid.rows * ROW_PITCH}`);
    for (const node of [...backdrop(grid), ...evidence.slices.flatMap((slice) => marks(grid, slice))])
      this.canvas.append(node);
    this.canvas.append(this.cursorMark);
    const telling = evidence.slices.findLast((slice) => slice.collision) ?? evidence.slices.at(-1);
    this.moveTo(grid.cellAt(this.cursor ?? (telling ? Date.parse(telling.slice) : grid.from)));
  }

  moveToNext(kind: 'collision' | 'mismatch'): void {
    if (!this.view) return;
    const starts = this.view.evidence.slices.filter((slice) => slice[kind]).map(({ slice }) => Date.parse(slice));
    const next = starts.find((start) => start > (this.cursor ?? 0)) ?? starts[0];
    if (next !== undefined) this.moveTo(this.view.grid.cellAt(next));
  }

  private moveTo(cell: number): void {
    if (!this.view || cell < 0 || cell >= this.view.grid.cells) return;
    const { grid, evidence } = this.view;
    const start = grid.startOf(cell);
    this.cursor = start;
    this.cursorMark.setAttribute('x', String(grid.x(cell) - 1.5));
    this.cursorMark.setAttribute('y', String(grid.y(cell) - 2));
    this.cursorMark.setAttribute('width', String(grid.cellWidth + 3));
    this.onCursor(
      start,
      evidence,
      evidence.slices.find(({ slice }) => Date.parse(slice) === start),
    );
  }

  private onKey(event: KeyboardEvent): void {
    if (!this.view || this.cursor === undefined) return;
    const { columns, cells, cellAt } = this.view.grid;
    const at = cellAt(this.cursor);
    const targets: Record<string, number> = {
      ArrowLeft: at - 1,
      ArrowRight: at + 1,
      ArrowUp: at - columns,
      ArrowDown: at + columns,
      Home: 0,
      End: cells - 1,
    };
    if (!(event.key in targets)) return;
    event.preventDefault();
    this.moveTo(targets[event.key]);
    this.cursorMark.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  }

  private onPointer({ clientX, clientY }: PointerEvent): void {
    if (!this.view) return;
    const { columns, cellWidth } = this.view.grid;
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.canvas.getScreenCTM()?.inverse());
    const column = Math.floor((x - LEFT) / cellWidth);
    if (column >= 0 && column < columns) this.moveTo(Math.floor((y - TOP) / ROW_PITCH) * columns + column);
  }
}

/** A row that does not begin at midnight lies in two days. */
const daysFrom = (start: number): string =>
  start % DAY_MS === 0 ? day.format(start) : `${new Date(start).getUTCDate()} – ${day.format(start + DAY_MS)}`;

function backdrop(grid: Grid): SVGElement[] {
  const nodes: SVGElement[] = [];
  const rowMs = grid.columns * grid.sliceMs;
  for (let first = 0; first < grid.cells; first += grid.columns) {
    const [start, y] = [grid.startOf(first), grid.y(first)];
    const label = rowMs === DAY_MS ? daysFrom(start) : dayAndTime.format(start);
    const width = Math.min(grid.columns, grid.cells - first) * grid.cellWidth;
    nodes.push(svg('text', { x: LEFT - 8, y: y + ROW_HEIGHT / 2 + 4, 'text-anchor': 'end' }, label));
    nodes.push(svg('rect', { class: 'day', x: LEFT, y, width, height: ROW_HEIGHT, rx: 2 }));
  }
  // A column has one time of day only where rows are whole days, or there is one row.
  if (rowMs !== DAY_MS && grid.rows > 1) return nodes;
  const tickMs = Math.ceil(grid.columns / 8) * grid.sliceMs;
  for (let column = 0; column < grid.columns; column++) {
    if (grid.startOf(column) % tickMs !== 0) continue;
    const x = grid.x(column);
    nodes.push(svg('path', { class: 'tick', d: `M${x} ${TOP - 5}V${TOP + grid.rows * ROW_PITCH - 6}` }));
    if (x < LEFT + WIDTH - 16)
      nodes.push(svg('text', { x, y: TOP - 9, 'text-anchor': 'middle' }, timeOfDay.format(grid.startOf(column))));
  }
  return nodes;
}

function marks(grid: Grid, { slice, collision, mismatch }: EvidenceSlice): SVGElement[] {
  const cell = grid.cellAt(Date.parse(slice));
  const [x, y] = [grid.x(cell), grid.y(cell)];
  const crossLeft = x + grid.cellWidth / 2 - 2.5;
  return [
    ...(collision
      ? [
          svg('rect', {
            class: 'collision',
            x: x + 0.75,
            y: y + 2,
            width: grid.cellWidth - 1.5,
            height: BAR_HEIGHT,
            rx: 1,
          }),
        ]
      : []),
    ...(mismatch ? [svg('path', { class: 'mismatch', d: `M${crossLeft} ${y + BAR_HEIGHT + 5}l5 6m0 -6l-5 6` })] : []),
  ];
}
