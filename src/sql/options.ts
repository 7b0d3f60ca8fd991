/** The WITH (…) of a table or a materialized view. */
import type { DefElem, Node } from 'libpg-query';
import { quoted } from '../rows/quoted.js';
import { TOPIC_NAME } from '../rows/topic-name.js';
import { at, refuse } from './refuse.js';
import { allowOnly, bodyOf, builtinName } from './syntax.js';

export type Options = Map<string, { text: string; syntax: DefElem }>;

export function bindOptions(nodes: Node[] | undefined, known: string[]): Options {
  const options: Options = new Map();
  for (const syntax of (nodes ?? []).map((node) => bodyOf('DefElem', node))) {
    at(syntax, () => {
      allowOnly(syntax, 'defname', 'arg', 'defaction', 'arg_location' as keyof DefElem);
      const name = syntax.defname ?? '';
      if (!known.includes(name)) {
        refuse(
          `option ${quoted(name)} is not known: ${known.length > 0 ? `use ${known.join(', ')}` : 'a plain view takes none'}`,
        );
      }
      if (options.has(name)) refuse(`option ${name} is given twice`);
      const text = textOf(syntax.arg) || refuse(`option ${name} needs a value`);
      if (name === 'topic' && !TOPIC_NAME.pattern.test(text)) refuse(TOPIC_NAME.rule);
      options.set(name, { text, syntax });
    });
  }
  return options;
}

function textOf(value: Node | undefined): string | undefined {
  if (!value) return undefined;
  if ('String' in value) return value.String.sval;
  if ('Integer' in value) return String(value.Integer.ival ?? 0);
  if ('Float' in value) return value.Float.fval;
  allowOnly(bodyOf('TypeName', value), 'names', 'typemod');
  return builtinName(bodyOf('TypeName', value).names);
}

export const textsOf = (options: Options, names: string[]): Record<string, string> =>
  Object.fromEntries([...options].flatMap(([name, { text }]) => (names.includes(name) ? [[name, text]] : [])));
