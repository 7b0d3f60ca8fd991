import { type MapSpec, widthOf } from '../../compiler/program.js';
import { copyWords, type Rows } from '../rows.js';
import { FILLED, GroupTable, LOADED, type Span } from './group-table.js';

/** For a map whose group is its whole key. The one row lies with the key, and keeps its place while the group is empty. */
export class FlatTable extends GroupTable {
  readonly stride: number;
  words: Float64Array;

  constructor(spec: MapSpec, like?: GroupTable) {
    super(spec, widthOf(spec) - spec.groupWidth, like);
    this.stride = this.width;
    this.words = this.groups.words;
  }

  start(group: number): number {
    return group * this.width;
  }

  end(group: number): number {
    return (this.isFilled(group) ? group + 1 : group) * this.width;
  }

  findIn(group: number): number {
    return this.isFilled(group) ? group * this.width : -1;
  }

  locate(source: Float64Array, stride: number, { at, count, groups, rows }: Span): void {
    this.openGroups(source, at, stride, count, groups);
    for (let index = 0; index < count; index++) {
      this.touch(groups[index]);
      rows[index] = groups[index] * this.width;
    }
  }

  load(group: number, { words, count }: Rows): void {
    this.states[group] |= count > 0 ? LOADED | FILLED : LOADED;
    copyWords(words, 0, this.words, group * this.width, count * this.width);
  }

  remove(group: number, row: number): void {
    this.states[group] &= ~FILLED;
    for (let at = row + this.valuesFrom; at < row + this.width; at++) this.words[at] = 0;
  }

  protected madeRoom(): void {
    this.words = this.groups.words;
  }
}
