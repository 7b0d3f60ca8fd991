import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { statementFunction } from '../../src/compiler/codegen/statement.js';
import { compile } from '../../src/compiler/compile.js';
import { explainSql } from '../../src/compiler/explain.js';
import { bindRequest, EMPTY_CATALOG } from '../../src/sql/request.js';
import { churn } from '../support/churn.js';

const read = (path) => readFileSync(path, 'utf8');
const files = ['collisions.sql', ...readdirSync('schemas/examples').map((name) => `examples/${name}`)];

test.each(files.filter((file) => file.endsWith('.sql')))('the trigger program of %s', async (file) => {
  const name = file.replace(/.*\/|\.sql/g, '');
  await expect(await explainSql(read(`schemas/${file}`))).toMatchFileSnapshot(`programs/${name}.txt`);
});

test('the collision view, reworded, gets a program of the same shape and the right rows', async () => {
  const reworded = read('test/support/reworded.sql');
  const shapeOf = (plan) => [plan.match(/ → /g).length, plan.match(/O\([^)]*\)/g).sort()];
  expect(shapeOf(await explainSql(reworded))).toEqual(shapeOf(await explainSql(read('schemas/collisions.sql'))));
  await churn(reworded.replace("'15 minutes', retention = '7 days'", "'1 hour', retention = '6 hours'"), {
    pings: (below, seen) => ({ device: `d${below(16)}`, area: `${below(2)}`, cell: `${below(2)}`, seen }),
    targets: (below) => ({ device: `d${below(5)}`, tolerance: below(4) }),
  });
});

const MISMATCHES = 'count(*) FILTER (WHERE (b.lac, b.ci) <> (a.lac, a.ci))';
test.each([
  [MISMATCHES, 'count(*) - count(*) FILTER (WHERE b.lac = a.lac AND b.ci = a.ci)'],
  [MISMATCHES, 'coalesce(sum(CASE WHEN b.lac <> a.lac OR b.ci <> a.ci THEN 1 END), 0)'],
  [MISMATCHES, 'sum(CASE WHEN b.lac <> a.lac THEN 1 WHEN b.ci = a.ci THEN 0 ELSE 1 END)'],
  ['m.mismatches <= w.max_mismatches', 'w.max_mismatches - m.mismatches >= 0'],
])('the collision view keeps its plan and its rows with %s written as %s', async (original, reworded) => {
  const sql = read('schemas/collisions.sql').replace(original, reworded).replace('VIEW companions', 'VIEW v');
  expect(sql).toContain(reworded);
  expect(await explainSql(sql)).toContain('popcount');
  await churn(sql.replace("'15 minutes', retention = '7 days'", "'1 hour', retention = '6 hours'"), {
    locations: (below, ct) => ({ no: `d${below(16)}`, lac: `${below(2)}`, ci: `${below(2)}`, ct }),
    watches: (below) => ({ no: `d${below(5)}`, max_mismatches: below(4) }),
  });
});

test('generated code holds no text from the SQL', async () => {
  const { catalog } = await bindRequest(
    EMPTY_CATALOG,
    `CREATE TABLE "danger1" ("danger2\`);" TEXT, n INT);
     CREATE MATERIALIZED VIEW "danger3" AS
     SELECT 'danger4\${x}' AS "danger5", sum(n + 987654) AS n FROM "danger1" WHERE "danger2\`);" LIKE '*/danger6' GROUP BY 1`,
  );
  const { stages, parts } = compile(catalog.views[0], catalog);
  const triggers = [...stages, ...parts.map(({ projection }) => projection)].flatMap((stage) => stage.triggers ?? []);
  const sources = triggers.flatMap((trigger) =>
    trigger.statements.map((statement) => statementFunction(trigger, statement)),
  );
  expect(JSON.stringify(sources.map(({ constants }) => constants))).toMatch(/(?=.*danger6)(?=.*987654)/s);
  expect(sources.map(({ code }) => code).join('')).not.toMatch(/danger|987654/);
});

test('the general layers never name the collision view', () => {
  for (const layer of ['sql', 'compiler', 'runtime', 'store', 'engine']) {
    for (const file of readdirSync(`src/${layer}`, { recursive: true }).filter((name) => name.endsWith('.ts'))) {
      expect(read(`src/${layer}/${file}`), file).not.toMatch(/\b(companions|watches|lac|mismatch\w*|collisions?)\b/i);
    }
  }
});
