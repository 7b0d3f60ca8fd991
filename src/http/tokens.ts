/** Who holds which token, and what they may do. */
import { createHash, timingSafeEqual } from 'node:crypto';
import { Refusal } from '../rows/refusal.js';

export const ROLES = ['read', 'ingest', 'watch', 'admin'] as const;
export type Role = (typeof ROLES)[number];

export interface Holder {
  /** Stands for the token in the audit trail. */
  name: string;
  roles: readonly Role[];
}

export interface NamedToken extends Holder {
  token: string;
}

const digestOf = (token: string): Buffer => createHash('sha256').update(token).digest();

export class Tokens {
  private readonly entries: { digest: Buffer; holder: Holder }[];

  constructor(tokens: NamedToken[]) {
    for (const [index, { name, token }] of tokens.entries()) {
      if (!/^[\x21-\x7e]+$/.test(token)) {
        throw new Refusal(
          'invalid',
          `the token of "${name}" must be printable ASCII with no spaces, to fit in a header`,
        );
      }
      const twin = tokens.slice(0, index).find((other) => other.name === name || other.token === token);
      if (twin) throw new Refusal('invalid', `"${twin.name}" and "${name}" must differ in both name and token`);
    }
    this.entries = tokens.map(({ name, roles, token }) => ({ digest: digestOf(token), holder: { name, roles } }));
  }

  get required(): boolean {
    return this.entries.length > 0;
  }

  /** Compares digests of one length, and all of them, so its time tells nothing about any token. */
  holderOf(token: string): Holder | undefined {
    const presented = digestOf(token);
    let found: Holder | undefined;
    for (const { digest, holder } of this.entries) if (timingSafeEqual(digest, presented)) found = holder;
    return found;
  }
}

/** Reads a tokens file. Its errors never quote the file, as they are logged. */
export function parseTokens(json: string): NamedToken[] {
  const refuse = (cause: string): Refusal =>
    new Refusal('invalid', `the tokens file ${cause}. Write [{"name": "ops", "token": "…", "roles": ["read"]}]`);
  let entries: (Partial<NamedToken> | null)[];
  try {
    entries = JSON.parse(json.trim());
  } catch {
    throw refuse('is not JSON');
  }
  if (!Array.isArray(entries) || entries.length === 0) throw refuse('lists no token');
  return entries.map((entry, index) => {
    const { name, token, roles } = entry ?? {};
    if (typeof name !== 'string' || name === '') throw refuse(`has no name in entry ${index + 1}`);
    if (typeof token !== 'string') throw refuse(`has no token in entry ${index + 1}`);
    if (!Array.isArray(roles) || !roles.every((role) => ROLES.includes(role))) {
      throw refuse(`needs a list of roles, out of ${ROLES.join(', ')}, in entry ${index + 1}`);
    }
    return { name, token, roles };
  });
}
