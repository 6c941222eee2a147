/** Tells texts apart in a few characters. It is too short to give a text back, and no defence against a chosen one. */
export function shortHash(text: string): string {
  let hash = 0;
  for (const character of text) hash = (Math.imul(hash, 31) + character.charCodeAt(0)) | 0;
  return hash.toString(36);
}
