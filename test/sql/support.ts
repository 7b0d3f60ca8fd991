import { bindRequest, EMPTY_CATALOG } from '../../src/sql/request.js';

const TABLES = `
  CREATE TABLE t (id INT PRIMARY KEY, a INT NOT NULL, b BIGINT NOT NULL, n INT, s TEXT, price DECIMAL(6, 2), x DOUBLE PRECISION);
  CREATE TABLE u (a INT NOT NULL, b INT NOT NULL, at TIMESTAMP NOT NULL) WITH (time_column = 'at', slice = '1h', retention = '1d');`;

export const catalogOf = async (sql: string, catalog = EMPTY_CATALOG) => (await bindRequest(catalog, sql)).catalog;

export const CATALOG = await catalogOf(TABLES);

export const planOf = async (query: string, before = '') =>
  (await catalogOf(`${before} CREATE VIEW v AS ${query}`, CATALOG)).views.at(-1).plan;

/** The operators of a plan, from the top down. */
export const nodesOf = (plan) => [
  plan,
  ...[plan.input, plan.left, plan.right, ...(plan.inputs ?? [])].filter(Boolean).flatMap(nodesOf),
];
