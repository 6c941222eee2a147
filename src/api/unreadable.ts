/** What a workflow gets in place of an argument that cannot be decoded, as when its sender uses a payload codec. */
export interface Unreadable {
  $unreadable: string;
}

/** Why one of these arguments cannot be read, if one cannot. */
export function whyUnreadable(args: unknown[]): string | undefined {
  const found = args.find((arg): arg is Unreadable => typeof arg === 'object' && arg !== null && '$unreadable' in arg);
  return found && `the worker cannot decode its input (${found.$unreadable}). Send plain JSON, with no payload codec`;
}
