import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { serve } from '../support/product.js';

test('the examples in the manual run as written', async () => {
  const manual = readFileSync('docs/sql.md', 'utf8');
  const files = readdirSync('schemas/examples');
  const server = await serve({ args: files.flatMap((file) => ['--sql', `schemas/examples/${file}`]) });
  const sessions = [...manual.matchAll(/```console\n(.*?)```/gs)].map(([, session]) => session.trim().split('\n'));
  expect(sessions).toHaveLength(files.length);

  const lines = sessions.flat();
  const commands = [
    ...manual.match(/^\w+\(\) \{.*/gm),
    ...lines.filter((line) => line.startsWith('$ ')).map((line) => line.slice(2)),
  ];
  const { stdout } = await promisify(execFile)('sh', [
    '-ec',
    commands.join('\n').replaceAll('localhost:8080', server.url),
  ]);
  const withoutVersion = (line) => ({ ...JSON.parse(line), version: undefined });
  expect(stdout.trim().split('\n').map(withoutVersion)).toEqual(
    lines.filter((line) => !line.startsWith('$ ')).map(withoutVersion),
  );
  expect(await server.call('POST', '/v1/validate', {})).toMatchObject({ ok: true, checked: files.length });
});
