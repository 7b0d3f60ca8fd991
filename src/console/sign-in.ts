/** The token lasts as long as the tab, and never enters an address. */
import { byId, onSubmit } from './dom.js';

const KEY = 'cotrail-token';

const dialog = byId<HTMLDialogElement>('sign-in');
const signOut = byId('sign-out');
const waiting: (() => void)[] = [];

export const currentToken = (): string | null => sessionStorage.getItem(KEY);

/** Resolves once the user has given another token. */
export function signIn(): Promise<void> {
  if (!dialog.open) {
    byId('sign-in-error').textContent = currentToken() ? 'The server does not know that token.' : '';
    dialog.showModal();
  }
  return new Promise((resolve) => waiting.push(resolve));
}

const form = byId<HTMLFormElement>('sign-in-form');
onSubmit(form, (field) => {
  sessionStorage.setItem(KEY, field('token').trim());
  form.reset();
  signOut.hidden = false;
  dialog.close();
  for (const resume of waiting.splice(0)) resume();
});

// Nothing works without a token, so Escape does not dismiss the question.
dialog.addEventListener('close', () => {
  if (waiting.length > 0 && !dialog.open) dialog.showModal();
});

signOut.hidden = !currentToken();
signOut.addEventListener('click', () => {
  sessionStorage.removeItem(KEY);
  location.reload();
});
