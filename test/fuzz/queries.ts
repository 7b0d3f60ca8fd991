/** Random views over given tables. Every one is valid SQL that cotrail must accept. */
import type { Choices } from './choices.js';
import { aggregate, expression, kindAt, leaf, type Place, predicate, type Value } from './expressions.js';
import { KINDS, type Kind, type Table } from './schemas.js';

interface Query {
  sql: string;
  kinds: Kind[];
}

interface Shape {
  depth: number;
  /** Values of the queries around this one. */
  outer: Value[];
  /** The types that the result must have. */
  kinds?: Kind[];
  /** At most one row. */
  single?: boolean;
}

/** The statements that create the materialized view `name`, and the views that it reads. */
export function drawView(choices: Choices, tables: Table[], name: string): string {
  const writer = new QueryWriter(tables, name);
  const { sql } = writer.query(choices, { depth: choices.pick([0, 1, 1, 1, 2, 2]), outer: [] });
  return [...writer.views, `CREATE MATERIALIZED VIEW ${name} AS ${sql};`].join('\n');
}

const columnsOf = (alias: string, kinds: Kind[]): Value[] => kinds.map((kind, i) => ({ sql: `${alias}.x${i}`, kind }));

class QueryWriter {
  readonly views: string[] = [];
  private names = 0;

  constructor(
    private readonly tables: Table[],
    private readonly prefix: string,
  ) {}

  query(around: Choices, shape: Shape): Query {
    const choices = around.part('query');
    if (shape.depth === 0 || shape.single || !choices.percent(12)) return this.select(choices, shape);
    const first = this.query(choices, { ...shape, depth: shape.depth - 1 });
    const second = this.query(choices, { ...shape, depth: shape.depth - 1, kinds: first.kinds });
    const limit = choices.percent(15) ? ' ORDER BY 1 DESC LIMIT 3' : '';
    return {
      sql: `(${first.sql}) ${choices.pick(['UNION ALL', 'UNION ALL', 'UNION'])} (${second.sql})${limit}`,
      kinds: first.kinds,
    };
  }

  private select(choices: Choices, shape: Shape): Query {
    const ctes: string[] = [];
    const from = this.from(choices.part('from'), shape, ctes);
    const rows = this.place([...from.values, ...(choices.percent(15) ? shape.outer : [])], shape.depth);
    const where = [
      ...(shape.outer.length > 0 ? choices.several(0, 2, (each) => link(each, from.values, shape.outer)) : []),
      ...(choices.percent(45) ? [predicate(choices, rows, 1)] : []),
    ];
    const isTotal = shape.single && choices.percent(70);
    const grouping =
      isTotal || choices.percent(40) ? this.grouping(choices.part('grouping'), from.values, shape, isTotal) : null;
    const place = grouping?.place ?? rows;
    const kinds = shape.kinds ?? choices.several(1, 3, (each) => kindAt(each, place));
    const targets = kinds.map((kind) => expression(choices, place, kind, 2));
    if (grouping && (isTotal || grouping.sql === '' || choices.percent(70)))
      targets[0] = aggregate(choices, { values: from.values }, kinds[0]);

    const last = choices.part('last');
    const order = (): string[] =>
      last
        .several(1, 2, (each) => expression(each, { values: place.values }, kindAt(each, place), 1) + direction(each))
        .filter(isSortable);
    let [head, tail] = ['', ''];
    const orderBy = (terms: string[]): string => (terms.length > 0 ? ` ORDER BY ${terms.join(', ')}` : '');
    const limit = (): string =>
      shape.single ? ' LIMIT 1' : ` LIMIT ${last.pick([2, 1, 3, 5])}${last.percent(15) ? ' OFFSET 1' : ''}`;
    const plain = shape.single && !isTotal ? 0 : 1;
    last.oneOf<unknown>(
      [12 * plain, () => null],
      [2, () => (tail = orderBy(order()) + limit())],
      [2 * plain, () => (head = 'DISTINCT ')],
      [1, () => ([head, tail] = ['DISTINCT ', ` ORDER BY 1${direction(last)}${limit()}`])],
      [
        place.values.length > 0 ? 2 * plain : 0,
        () => {
          const keys = last.several(1, 2, (each) => each.pick(place.values).sql).join(', ');
          [head, tail] = [`DISTINCT ON (${keys}) `, orderBy([keys, ...order()])];
        },
      ],
      [
        shape.kinds ? 0 : 3,
        () => {
          const partition =
            place.values.length > 0 && last.percent(70) ? `PARTITION BY ${last.pick(place.values).sql}` : '';
          targets.push(`row_number() OVER (${partition}${orderBy(order())})`);
        },
      ],
    );
    const select = `${ctes.length > 0 ? `WITH ${ctes.join(', ')} ` : ''}SELECT ${head}${targets.map((target, i) => `${target} AS x${i}`).join(', ')}`;
    const sql = `${select} FROM ${from.sql}${where.length > 0 ? ` WHERE ${where.join(' AND ')}` : ''}${grouping?.sql ?? ''}${tail}`;
    if (targets.length === kinds.length) return { sql, kinds };
    const bound = last.pick(['<= 2', '= 1', '< 4', 'BETWEEN 2 AND 3', '= 2', '> 1', 'IS NOT NULL']);
    return { sql: `SELECT * FROM (${sql}) ranked WHERE x${kinds.length} ${bound}`, kinds: [...kinds, 'int'] };
  }

  private place(values: Value[], depth: number): Place {
    if (depth === 0) return { values };
    const shape = { depth: depth - 1, outer: values.filter(({ sql }) => /^[\w.]+$/.test(sql)) };
    const subqueries: Place['subqueries'] = {
      scalar: (choices, kind) => this.query(choices, { ...shape, kinds: [kind], single: true }).sql,
      rows: (choices, kinds) => this.query(choices, { ...shape, kinds }).sql,
    };
    return { values, subqueries };
  }

  private grouping(choices: Choices, values: Value[], shape: Shape, isTotal = false): { sql: string; place: Place } {
    const rows = { values };
    const keys = choices
      .several(0, isTotal ? 0 : 3, (each): Value => {
        const { kind, sql } = each.pick(values);
        return { kind, sql: each.percent(20) ? `coalesce(${expression(each, rows, kind, 1)}, ${sql})` : sql };
      })
      .filter((key, i, all) => all.findIndex(({ sql }) => sql === key.sql) === i);
    const list = keys.map(({ sql }) => sql);
    const form = choices.pick([
      ...Array(6).fill(list.join(', ')),
      `ROLLUP (${list})`,
      `CUBE (${list})`,
      `GROUPING SETS ((${list}), (${list[0]}))`,
    ]);
    const calls = choices.several(0, 2, (each): Value => {
      const kind = each.percent(50) ? kindAt(each, rows) : 'int';
      return { kind, sql: aggregate(each, rows, kind) };
    });
    if (keys.length > 0 && choices.percent(8)) calls.push({ kind: 'int', sql: `grouping(${list})` });
    const place = this.place([...keys, ...calls], shape.depth);
    const having = !isTotal && choices.percent(25) ? ` HAVING ${predicate(choices, place, 1)}` : '';
    return { sql: `${keys.length > 0 ? ` GROUP BY ${form}` : ''}${having}`, place };
  }

  private from(choices: Choices, shape: Shape, ctes: string[]): { sql: string; values: Value[] } {
    let { sql, values } = this.item(choices.part('source'), shape, ctes);
    choices.several(0, choices.pick([0, 0, 1, 1, 1, 2, 2, 4]), (each) => {
      // DuckDB cannot correlate through every outer join.
      const kind = each.pick(
        shape.outer.length > 0 ? ['', '', 'LEFT '] : ['', '', '', '', 'LEFT ', 'LEFT ', 'RIGHT ', 'FULL '],
      );
      const isLateral = shape.depth > 0 && /^(LEFT )?$/.test(kind) && each.percent(10);
      const next = this.item(each.part('source'), { ...shape, outer: isLateral ? values : [] }, ctes, isLateral);
      const on = each.several(1, 2, (one) =>
        one.percent(20) ? predicate(one, { values: [...values, ...next.values] }, 0) : link(one, next.values, values),
      );
      sql += ` ${kind}JOIN ${next.sql} ON ${isLateral ? 'true' : on.join(' AND ')}`;
      values = [...values, ...next.values];
    });
    return { sql, values };
  }

  private item(choices: Choices, shape: Shape, ctes: string[], isLateral = false): { sql: string; values: Value[] } {
    const alias = `q${this.names++}`;
    if (!isLateral && (shape.depth === 0 || !choices.percent(45))) {
      const { name, columns, window } = choices.pick(this.tables);
      const all: { name: string; kind: Kind }[] = window ? [...columns, { name: 'slice', kind: 'timestamp' }] : columns;
      return {
        sql: `${name} ${alias}`,
        values: all.map((column) => ({ sql: `${alias}.${column.name}`, kind: column.kind })),
      };
    }
    const form = isLateral ? 'LATERAL ' : choices.pick(['', '', 'WITH', 'VIEW', 'MATERIALIZED VIEW']);
    const isInline = form === '' || isLateral;
    const { sql, kinds } = this.query(choices, { depth: shape.depth - 1, outer: isInline ? shape.outer : [] });
    const values = columnsOf(alias, kinds);
    if (isInline) return { sql: `${form}(${sql}) ${alias}`, values };
    const name = `${this.prefix}_${alias}`;
    if (form === 'WITH') ctes.push(`${name} AS (${sql})`);
    else this.views.push(`CREATE ${form} ${name} AS ${sql};`);
    return { sql: `${name} ${alias}`, values };
  }
}

const direction = (choices: Choices): string =>
  choices.pick(['', ' DESC', ' DESC', ' NULLS FIRST', ' DESC NULLS LAST']);

/** A bare constant in ORDER BY would be a position. */
const isSortable = (term: string): boolean => /\w\.[a-z]|count/.test(term);

/** A comparison of a value from each side, most often an equality. */
function link(choices: Choices, own: Value[], others: Value[]): string {
  const pairs = own.flatMap((a) => others.filter((b) => a.kind === b.kind).map((b) => [a, b]));
  if (pairs.length === 0) return `${leaf(choices, { values: own }, choices.pick(KINDS))} IS NOT NULL`;
  const [a, b] = choices.pick(pairs);
  return `${a.sql} ${choices.pick(['=', '=', '=', '=', '=', '<', '>=', '<>', 'IS NOT DISTINCT FROM'])} ${b.sql}`;
}
