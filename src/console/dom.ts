/** Builds the page from nodes, so that users' text can only ever be text. */

type Child = Node | string;
type Attributes = Record<string, string | number>;

function fill<E extends Element>(node: E, attributes: Attributes, children: Child[]): E {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

export const html = <Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] => fill(document.createElement(tag), attributes, children);

export const svg = (tag: string, attributes: Attributes = {}, ...children: Child[]): SVGElement =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

export const byId = <E extends HTMLElement = HTMLElement>(id: string): E => document.getElementById(id) as E;

/** An id or a label, kept from reordering the words around it. */
export const quoted = (text: string): HTMLElement => html('bdi', {}, text);

export function button(label: Child, onClick: () => void, attributes: Attributes = {}): HTMLButtonElement {
  const node = html('button', { type: 'button', ...attributes }, label);
  node.addEventListener('click', onClick);
  return node;
}

/** Runs `work`, and shows its failure in `place`, or clears an earlier one. */
export async function attempt(place: HTMLElement, work: () => Promise<unknown>): Promise<void> {
  try {
    await work();
    place.replaceChildren();
  } catch (error) {
    if ((error as Error).name !== 'AbortError') place.textContent = (error as Error).message;
  }
}

export function onSubmit(form: HTMLFormElement, submit: (field: (name: string) => string) => void): void {
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    const data = new FormData(form);
    submit((name) => String(data.get(name) ?? ''));
  });
}

/** Children that keep their node from one update to the next, so a live change takes away neither focus nor a click. */
export class KeyedList<Item> {
  private nodes = new Map<string, HTMLElement>();

  constructor(
    private readonly parent: HTMLElement,
    private readonly keyOf: (item: Item) => string,
    private readonly create: (key: string) => HTMLElement,
    private readonly paint: (node: HTMLElement, item: Item) => void,
  ) {}

  show(items: Item[]): void {
    const focused = document.activeElement as HTMLElement | null;
    const old = this.nodes;
    this.nodes = new Map(items.map(this.keyOf).map((key) => [key, old.get(key) ?? this.create(key)]));
    for (const [key, node] of old) if (!this.nodes.has(key)) node.remove();
    for (const [index, node] of [...this.nodes.values()].entries()) {
      this.paint(node, items[index]);
      if (this.parent.children[index] !== node) this.parent.insertBefore(node, this.parent.children[index] ?? null);
    }
    if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
  }
}
