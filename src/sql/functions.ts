/** Scalar functions and intervals. */
import type { FuncCall, Node } from 'libpg-query';
import { quoted } from '../rows/quoted.js';
import { scaleOf } from '../rows/types.js';
import { arithmetic, bucket, expectNumber, expectTime, signed } from './arithmetic.js';
import { cast, type Operand } from './casts.js';
import { exactValue, TIMESTAMP } from './expression.js';
import { parseInterval } from './interval.js';
import type { Expression } from './plan.js';
import { at, refuse } from './refuse.js';
import { allowOnly, builtinName } from './syntax.js';
import { decimal, isInteger, typeModifiers } from './types.js';

/** The parser's bit for the unit in `INTERVAL '1' DAY`. */
const INTERVAL_UNITS: Record<string, string> = {
  '': '',
  8: ' days',
  1024: ' hours',
  2048: ' minutes',
  4096: ' seconds',
};

const quotedText = (node: Node | undefined): string | undefined =>
  node && 'A_Const' in node && node.A_Const.sval ? (node.A_Const.sval.sval ?? '') : undefined;

/** The milliseconds in an INTERVAL literal; null for any other syntax. */
export function intervalOf(node: Node | undefined): number | null {
  if (!node || !('TypeCast' in node)) return null;
  const { arg, typeName = {} } = node.TypeCast;
  if (builtinName(typeName.names) !== 'interval') return null;
  return at(node, () => {
    allowOnly(typeName, 'names', 'typmods', 'typemod');
    const text = quotedText(arg) ?? refuse('an INTERVAL must be a quoted constant');
    const unit =
      INTERVAL_UNITS[typeModifiers(typeName).join()] ??
      refuse("write this INTERVAL with its units inside the quotes, as in '90 minutes'");
    return parseInterval(text + unit);
  });
}

export function bindFunction(name: string, syntax: FuncCall, bind: (node: Node) => Operand): Expression {
  allowOnly(syntax, 'funcname', 'args', 'funcformat');
  const args = syntax.args ?? [];
  const takes = (least: number, most = least): void => {
    if (args.length < least || args.length > most)
      refuse(`${name} takes ${least}${most > least ? ` or ${most}` : ''} argument${most > 1 ? 's' : ''}`);
  };
  switch (name) {
    case 'abs':
      takes(1);
      return signed('abs', bind(args[0]));
    case 'mod':
      takes(2);
      return arithmetic('%', bind(args[0]), bind(args[1]));
    case 'round': {
      takes(1, 2);
      const value = expectNumber(bind(args[0]), name);
      const places = args[1] ? expectNumber(bind(args[1]), name) : null;
      const scale = places ? Number((isInteger(places.type) ? exactValue(places) : null) ?? -1) : 0;
      if (scale < 0) refuse('round needs a constant number of decimal places, zero or more');
      return scale === scaleOf(value.type) && value.type.kind === 'decimal' ? value : cast(value, decimal(scale));
    }
    case 'date_trunc': {
      takes(2);
      const unit = quotedText(args[0]) ?? '';
      if (!/^(second|minute|hour|day|week)s?$/i.test(unit))
        refuse("date_trunc takes 'second', 'minute', 'hour', 'day' or 'week'");
      return bucket(expectTime(bind(args[1]), name), parseInterval(`1 ${unit}`), TIMESTAMP);
    }
    case 'time_bucket': {
      takes(2, 3);
      const widthMs =
        intervalOf(args[0]) ??
        parseInterval(quotedText(args[0]) ?? refuse('time_bucket needs a constant INTERVAL first'));
      const time = expectTime(bind(args[1]), name);
      const origin = args[2] && expectTime(bind(args[2]), name);
      if (origin && (origin.kind !== 'literal' || origin.value === null))
        refuse('the origin of time_bucket must be a constant');
      const type = origin?.type.kind === 'timestamp' ? TIMESTAMP : time.type;
      return bucket(time, widthMs, type, origin && Number(origin.value));
    }
    default:
      return refuse(`function ${quoted(name)} is not supported`);
  }
}
