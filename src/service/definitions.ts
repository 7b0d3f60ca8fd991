/** The definitions that a folder starts with, and the guard on the built-in ones. */
import { randomBytes } from 'node:crypto';
import { HASH_KEY } from '../collisions/erasures.js';
import {
  COMPANIONS,
  collisionsSql,
  DEFAULT_SHAPE,
  intervalText,
  LOCATIONS,
  type Shape,
  shapeOf,
  WATCHES,
} from '../collisions/schema.js';
import type { Change, EngineApi } from '../engine/api.js';
import { quoted } from '../rows/quoted.js';
import { Refusal } from '../rows/refusal.js';
import type { Catalog } from '../sql/plan.js';
import { withDefinitions } from '../sql/request.js';
import { itemsOf, namesOf, parseStatements, type Statement } from '../sql/syntax.js';
import { note } from './note-ring.js';
import type { WriteTarget } from './write-target.js';

export async function defineAtStart(engine: EngineApi, options: Partial<Shape> & { sql?: string[] }): Promise<void> {
  const isNew = engine.catalog.tables.length === 0;
  const own = isNew ? DEFAULT_SHAPE : shapeOf(engine.catalog);
  const { sliceMs = own.sliceMs, windowMs = own.windowMs } = options;
  const shown = (shape: Shape): string =>
    `a slice of ${intervalText(shape.sliceMs)} and a window of ${intervalText(shape.windowMs)}`;
  if (isNew) {
    const sql = collisionsSql({ sliceMs, windowMs });
    await engine.write([{ kind: 'sql', sql }, note(HASH_KEY, randomBytes(32).toString('hex'))]).catch((error) => {
      if (!(error instanceof Refusal) || error.kind !== 'invalid') throw error;
      const cause = error.message.replace(/^line \d+, column \d+: /, '').replace('retention', 'the window');
      throw new Refusal('invalid', `${shown({ sliceMs, windowMs })} will not do: ${cause}`);
    });
  } else if (sliceMs !== own.sliceMs || windowMs !== own.windowMs) {
    const cure = 'Leave out --slice and --window, or replay into a new folder';
    throw new Refusal('conflict', `the data folder has ${shown(own)}, and these cannot change. ${cure}`);
  }
  for (const file of options.sql ?? []) {
    const sql = await withoutKnown(engine.catalog, file);
    if (sql !== null) await engine.write([{ kind: 'sql', sql }]);
  }
}

/** Blanks the statements that the catalog has already, so that an error keeps its line. Null if that is all of them. */
async function withoutKnown(catalog: Catalog, sql: string): Promise<string | null> {
  const bytes = Buffer.from(sql);
  let anyNew = false;
  for (const statement of await parseStatements(sql)) {
    const name = nameCreatedBy(statement);
    const known = relationsOf(catalog).find((relation) => relation.name === name);
    anyNew ||= !known;
    if (!known) continue;
    if (meaningOf((await parseStatements(known.definition))[0]) !== meaningOf(statement)) {
      throw new Refusal(
        'conflict',
        `--sql defines ${quoted(name)}, which exists with another definition: drop it first`,
      );
    }
    const start = bytes.indexOf(statement.text, statement.location);
    for (let at = start; at < start + Buffer.byteLength(statement.text); at++) if (bytes[at] !== 10) bytes[at] = 32;
  }
  return anyNew ? bytes.toString() : null;
}

function nameCreatedBy({ node }: Statement): string | undefined {
  if ('CreateStmt' in node) return node.CreateStmt.relation?.relname;
  if ('ViewStmt' in node) return node.ViewStmt.view?.relname;
  if ('CreateTableAsStmt' in node) return node.CreateTableAsStmt.into?.rel?.relname;
  throw new Refusal('invalid', '--sql is read at every start, so it may only create tables and views');
}

/** The same for statements that differ only in layout, comments and IF NOT EXISTS. */
const meaningOf = ({ node }: Statement): string =>
  JSON.stringify(node, (key, value) => (/location$|_start$|_end$|^if_not_exists$/.test(key) ? undefined : value));

const relationsOf = ({ tables, views }: Catalog): { name: string; definition: string }[] => [...tables, ...views];

/** Refuses SQL that drops a built-in relation. Returns the removal of each dropped table's notes, such as its offsets. */
export async function checkDrops({ catalog, notes }: WriteTarget, sql: string): Promise<Change[]> {
  if (!/drop/i.test(sql)) return [];
  const builtIn = builtInNames(catalog);
  // Before binding, which would only advise CASCADE. That never reaches a built-in relation from one of the user's.
  const named = (await parseStatements(sql)).flatMap(namesDroppedBy).find((name) => builtIn.has(name));
  if (named) throw new Refusal('conflict', `${quoted(named)} is built in, and cannot be dropped`);
  const kept = new Set(relationsOf(await withDefinitions(catalog, sql)));
  const prefixes = catalog.tables.filter((table) => !kept.has(table)).map(({ name }) => `table/${name}/`);
  return [...notes.keys()]
    .filter((key) => prefixes.some((prefix) => key.startsWith(prefix)))
    .map((key) => note(key, null));
}

const namesDroppedBy = ({ node }: Statement): string[] =>
  'DropStmt' in node ? (node.DropStmt.objects ?? []).flatMap((object) => namesOf(itemsOf(object))) : [];

/** The view of the lists, and all that it reads. A view comes after those that it depends on. */
function builtInNames({ views }: Catalog): Set<string> {
  const names = new Set([COMPANIONS]);
  for (const { name, dependsOn } of views.toReversed()) {
    if (names.has(name)) for (const input of dependsOn) names.add(input);
  }
  return names;
}

/** The texts in new views over the built-in tables. Any of them may single an object out. */
export function textsInNewViews(before: Catalog, after: Catalog): string[] {
  return after.views.flatMap((view) => {
    if (before.views.includes(view)) return [];
    const texts: string[] = [];
    let readsObjects = false;
    JSON.stringify(view.plan, (_, part) => {
      readsObjects ||= part?.table === LOCATIONS || part?.table === WATCHES;
      if (part?.kind === 'literal' && part.type.kind === 'text' && part.value !== null) texts.push(part.value);
      return part;
    });
    return readsObjects ? texts : [];
  });
}
