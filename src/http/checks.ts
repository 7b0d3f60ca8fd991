/**
 * Checks a query or a JSON body against its schema. Nothing is coerced or dropped: null is not 0, and a number is no id,
 * as JSON.parse may have rounded it. A schema is compiled on first use, since compiling all would slow every start.
 */
import type { Ajv, ErrorObject, ValidateFunction } from 'ajv';
import { Refusal } from '../rows/refusal.js';
import type { Schema } from './route.js';

let compiler: Promise<Ajv> | undefined;

export function checkerOf(schema: Schema, part: 'query' | 'body'): (value: unknown) => Promise<void> {
  let isValid: ValidateFunction | undefined;
  return async (value) => {
    compiler ??= import('ajv').then(
      ({ Ajv }) => new Ajv({ allowUnionTypes: true, verbose: true, meta: false, validateSchema: false }),
    );
    isValid ??= (await compiler).compile(schema);
    if (!isValid(value)) throw new Refusal('invalid', describe((isValid.errors as ErrorObject[])[0], part));
  };
}

/** Says which field is wrong, and what it is for. */
function describe({ instancePath, message, params, parentSchema }: ErrorObject, part: string): string {
  const subject = instancePath ? instancePath.slice(1) : `the ${part}`;
  if (params.additionalProperty !== undefined) {
    const known = Object.keys(parentSchema?.properties).join(', ');
    return `${subject} has no field "${params.additionalProperty}". It takes: ${known}`;
  }
  const rule = params.allowedValues ? `must be ${params.allowedValues.join(' or ')}` : message;
  return `${subject} ${rule}${parentSchema?.description ? `. ${parentSchema.description}` : ''}`;
}
