/** JSON Schema pieces that several routes share. */
import type { Schema } from './route.js';

export const text = (description?: string): Schema => ({ type: 'string', description });
export const integer = (description?: string): Schema => ({ type: 'integer', description });
export const flag = (description?: string): Schema => ({ type: 'boolean', description });
export const listOf = (items: Schema, description?: string): Schema => ({ type: 'array', items, description });
export const orNull = (schema: Schema): Schema => ({ ...schema, type: [schema.type, 'null'] });
export const TIME: Schema = { type: 'string', format: 'date-time' };

/** For a query parameter, which always arrives as text. */
export const digits = (description: string): Schema => ({ type: 'string', pattern: '^\\d{1,15}$', description });

/** An answer. Later versions may add fields. */
export const record = (properties: Record<string, Schema>, description?: string): Schema => ({
  type: 'object',
  properties,
  description,
});

/** Part of a request. A misspelt field is refused, not ignored. */
export const fields = (properties: Record<string, Schema>, required: string[] = []): Schema => ({
  type: 'object',
  properties,
  required,
  additionalProperties: false,
});

export const noContent = (description: string): Schema => ({ type: 'null', description });
export const media = (type: string, description: string): Schema => ({
  description,
  content: { [type]: { schema: { type: 'string' } } },
});

export const DONE = record({ ok: flag() }, 'Applied and on disk.');
export const ROW: Schema = { type: 'object', additionalProperties: true, description: 'Values by column name.' };
export const WINDOW = orNull(record({ from: TIME, until: TIME }, '`until` is excluded. Null before the first record.'));

export const TOP_DOCUMENT = record(
  {
    watched: text(),
    version: integer('Grows whenever `top` or `catchingUp` changes, and never goes back.'),
    catchingUp: flag('True while a replay or a backlog makes the list provisional.'),
    window: WINDOW,
    top: listOf(record({ rank: integer(), no: text(), collisions: integer(), mismatches: integer() })),
  },
  'The top document.',
);

export const CLUSTER = record(
  {
    instance: text('The one that answers.'),
    instances: listOf(text()),
    leader: orNull(text()),
    shards: listOf(
      record({
        shard: integer(),
        owner: text(),
        lag: orNull(integer("Offsets of the shard's log that are not applied yet.")),
        rows: orNull(integer()),
        diskBytes: orNull(integer()),
        problem: orNull(text()),
      }),
    ),
  },
  'Only with --cluster.',
);

export const PROBLEM: Schema = {
  description: 'A refusal or a fault. It may also locate its cause, by `row` and `column` or by `line` and `column`.',
  content: {
    'application/problem+json': { schema: record({ title: text(), status: integer(), detail: text('The cause.') }) },
  },
};
