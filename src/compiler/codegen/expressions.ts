/** JavaScript for expressions. Every value is a word; variable n is the local `v<n>`. */
import { isExact, type SqlType, scaleOf } from '../../rows/types.js';
import type { Call } from '../../sql/expression.js';
import type { Expression, Operator } from '../../sql/plan.js';
import { variablesIn } from '../expression.js';
import type { Constant, Source } from './source.js';

const EXACT = { '+': 'add', '-': 'subtract', '*': 'multiply', '%': 'remainder' } as const;
const RELATIONS: Partial<Record<Operator, string>> = { '=': '===', '<>': '!==', '<': '<', '<=': '<=' };

export class CodeWriter {
  private readonly constants: Constant[] = [];
  private temporaries = 0;

  /** Wraps `body`, which was written with this writer, as a function of `parameters`. */
  finish(parameters: string, body: string[]): Source {
    const temporaries = Array.from({ length: this.temporaries }, (_, index) => `let t${index} = 0;`);
    const code = [
      'const NULL = Infinity;',
      'const { add, subtract, multiply, divide, remainder, negate, compareExact, compareText, finite, like, bucket } = scalars;',
      ...this.constants.map((_, index) => `const c${index} = constants[${index}];`),
      `return function (${parameters}) {`,
      ...temporaries,
      ...body,
      '};',
    ];
    return { code: code.join('\n'), constants: this.constants };
  }

  word(expression: Expression): string {
    if (expression.kind === 'column') return `v${expression.index}`;
    if (expression.kind === 'literal') return this.constant({ kind: 'literal', literal: expression });
    const { operator, operands } = expression;
    switch (operator) {
      case 'and':
      case 'or':
        return this.connective(expression, operator === 'and' ? 0 : 1);
      case 'isNull':
      case 'same':
        return `(${this.holds(expression)} ? 1 : 0)`;
      case 'coalesce':
        return operands
          .map((operand) => this.word(operand))
          .reduceRight((otherwise, first) => {
            const value = this.temporary();
            return `((${value} = ${first}) !== NULL ? ${value} : ${otherwise})`;
          });
      case 'case': {
        const last = operands.length - 1;
        const parts = operands.map((operand, at) =>
          at === last ? this.word(operand) : at % 2 === 0 ? `${this.holds(operand)} ?` : `${this.word(operand)} :`,
        );
        return `(${parts.join(' ')})`;
      }
      default:
        return this.strictly(operands, 'NULL', (words) => this.apply(expression, words));
    }
  }

  /** A JavaScript boolean: whether `condition` is true, as opposed to false or NULL. */
  holds(condition: Expression): string {
    if (condition.kind === 'call') {
      const { operator, operands } = condition;
      if (operator === 'and' || operator === 'or') {
        return `(${operands.map((operand) => this.holds(operand)).join(operator === 'and' ? ' && ' : ' || ')})`;
      }
      if (operator === 'isNull') return `(${this.word(operands[0])} === NULL)`;
      if (operator === 'same') return `(${this.word(operands[0])} === ${this.word(operands[1])})`;
      if (RELATIONS[operator]) return this.strictly(operands, 'false', (words) => relation(condition, words));
    }
    return `(${this.word(condition)} === 1)`;
  }

  /** Three-valued logic: `decisive` wins over NULL, and NULL over the other truth value. */
  private connective(expression: Call, decisive: 0 | 1): string {
    if (!expression.nullable) return `(${this.holds(expression)} ? 1 : 0)`;
    const values = expression.operands.map(() => this.temporary());
    const decided = values.map((value, at) => `(${value} = ${this.word(expression.operands[at])}) === ${decisive}`);
    const unknown = values.map((value) => `${value} === NULL`);
    return `(${decided.join(' || ')} ? ${decisive} : ${unknown.join(' || ')} ? NULL : ${1 - decisive})`;
  }

  /** Gives `whenNull` if any operand is NULL. `use` may name each operand once. */
  private strictly(operands: Expression[], whenNull: string, use: (words: string[]) => string): string {
    const checks: string[] = [];
    const words = operands.map((operand) => {
      if (!operand.nullable) return this.word(operand);
      const value = this.temporary();
      checks.push(`(${value} = ${this.word(operand)}) === NULL`);
      return value;
    });
    return checks.length === 0 ? `(${use(words)})` : `(${checks.join(' || ')} ? ${whenNull} : ${use(words)})`;
  }

  private apply(expression: Call, words: string[]): string {
    const { operator, operands, type } = expression;
    const [a, b] = words;
    const isFloat = type.kind === 'double';
    switch (operator) {
      case 'not':
        return `1 - ${a}`;
      case '+':
      case '-':
      case '*':
      case '%':
        return isFloat ? `finite(${a} ${operator} ${b})` : `${EXACT[operator]}(${a}, ${b})`;
      case '/': {
        const shift = scaleOf(type) + scaleOf(operands[1].type) - scaleOf(operands[0].type);
        return isFloat ? `finite(${a} / ${b})` : `divide(${a}, ${b}, ${shift}, ${type.kind === 'decimal'})`;
      }
      case 'negate':
        return isFloat ? `0 - ${a}` : `negate(${a})`;
      case 'abs': {
        const value = this.temporary();
        return isFloat ? `Math.abs(${a})` : `compareExact(${value} = ${a}, 0) < 0 ? negate(${value}) : ${value}`;
      }
      case 'cast':
        return `${this.constant({ kind: 'cast', from: operands[0].type, to: type })}(${a})`;
      case 'like':
      case 'ilike':
        return `like(${a}, ${b}, ${operator === 'ilike'})`;
      case 'bucket':
        return `bucket(${words.join(', ')})`;
      default:
        return `${relation(expression, words)} ? 1 : 0`;
    }
  }

  private constant(constant: Constant): string {
    return `c${this.constants.push(constant) - 1}`;
  }

  private temporary(): string {
    return `t${this.temporaries++}`;
  }
}

function relation({ operator, operands }: Call, [a, b]: string[]): string {
  if (operator === '=' || operator === '<>') return `${a} ${RELATIONS[operator]} ${b}`;
  return `${difference(operands[0].type, a, b)} ${RELATIONS[operator]} 0`;
}

/** Negative, zero or positive as `a` is before, equal to or after `b`. Neither is NULL. */
export function difference(type: SqlType, a: string, b: string): string {
  if (type.kind === 'text') return `compareText(${a}, ${b})`;
  return isExact(type) ? `compareExact(${a}, ${b})` : `(${a} - ${b})`;
}

/** `(words, at) => word`, for an expression whose column n is at `at + n`. */
export function rowFunction(expression: Expression): Source {
  const writer = new CodeWriter();
  const loads = variablesIn([expression]).map((column) => `const v${column} = words[at + ${column}];`);
  return writer.finish('words, at', [...loads, `return ${writer.word(expression)};`]);
}
