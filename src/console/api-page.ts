/** The OpenAPI document, for people. */
import { get } from './api.js';
import { attempt, byId, html } from './dom.js';

interface Schema {
  type?: string | string[];
  description?: string;
  properties?: Record<string, Schema>;
  items?: Schema;
}

type Content = Record<string, { schema: Schema }>;

interface Operation {
  summary: string;
  description?: string;
  security: { token: string[] }[];
  parameters?: { name: string; in: string; description?: string }[];
  requestBody?: { content: Content };
  responses: Record<string, { description: string; content?: Content }>;
}

export const openApi = (): Promise<void> =>
  attempt(byId('api-error'), async () => {
    const { paths } = await get<{ paths: Record<string, Record<string, Operation>> }>('docs');
    const entries = Object.entries(paths).flatMap(([route, methods]) =>
      Object.entries(methods).map(([method, operation]) =>
        describe(`${method.toUpperCase().padEnd(6)} ${route}`, operation),
      ),
    );
    byId('api-routes').replaceChildren(...entries);
  });

function describe(
  title: string,
  { summary, description, security, parameters = [], requestBody, responses }: Operation,
): HTMLElement {
  const roles = security.flatMap(({ token }) => token).join(', ');
  const lines = [
    ...parameters
      .filter((parameter) => parameter.in !== 'path')
      .map((parameter) => `${parameter.in} ${parameter.name}: ${parameter.description}`),
    ...Object.entries(requestBody?.content ?? {}).map(([type, { schema }]) => `body ${type} ${outline(schema)}`),
    ...Object.entries(responses)
      .filter(([status]) => status !== 'default')
      .flatMap(([status, { description, content }]) =>
        content
          ? Object.entries(content).map(
              ([type, { schema }]) => `${status} ${type} ${schema.properties ? outline(schema) : description}`,
            )
          : `${status} ${description}`,
      ),
  ];
  const access = security.length === 0 ? 'Needs no token.' : roles ? `Roles: ${roles}.` : 'Any token will do.';
  return html(
    'details',
    {},
    html('summary', {}, html('code', {}, title), ' ', html('span', { class: 'muted' }, summary)),
    html('p', {}, `${description ?? ''} ${access}`),
    html('pre', { tabindex: 0 }, lines.join('\n')),
  );
}

function outline({ type = 'any', properties, items }: Schema, indent = ''): string {
  if (items) return `[${outline(items, indent)}]`;
  if (!properties) return [type].flat().join(' | ');
  const fields = Object.entries(properties).map(
    ([name, schema]) =>
      `${indent}  ${name}: ${outline(schema, `${indent}  `)}${schema.description ? `  // ${schema.description}` : ''}\n`,
  );
  return `{\n${fields.join('')}${indent}}`;
}
