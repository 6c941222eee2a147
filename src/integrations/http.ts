import { causeOf } from '../network/failure.js';
import { fetchOutside } from '../network/fetch.js';

export interface Answer {
  status: number;
  body: string;
  /** By the service's clock. */
  date: number;
}

/** Says what went wrong without the address, which often holds a token. Its message follows the service's name. */
export class HttpFailure extends Error {
  override readonly name = 'HttpFailure';

  constructor(
    message: string,
    /** Absent when no answer came. */
    readonly answer?: Answer,
  ) {
    super(message);
  }
}

export interface JsonCall {
  method: 'GET' | 'POST' | 'DELETE';
  url: string;
  headers?: Record<string, string>;
  body?: unknown;
  signal: AbortSignal;
}

/** Calls a service outside the cluster, and returns a 2xx answer. Anything else is an `HttpFailure`. */
export async function sendJson({ method, url, headers, body, signal }: JsonCall): Promise<Answer> {
  let answer: Answer;
  try {
    const sent = new Headers({ 'user-agent': 'belay', accept: 'application/json', 'content-type': 'application/json' });
    for (const [name, value] of Object.entries(headers ?? {})) sent.set(name, value);
    // A redirect would carry the headers to another host, or turn a POST into a GET that seems to succeed.
    const response = await fetchOutside(url, {
      method,
      headers: [...sent],
      body: JSON.stringify(body),
      signal,
      redirect: 'manual',
    });
    const date = Date.parse(response.headers.get('date') ?? '') || Date.now();
    answer = { status: response.status, body: await response.text(), date };
  } catch (error) {
    throw new HttpFailure(signal.aborted ? 'did not answer in time' : `could not be reached (${causeOf(error)})`);
  }
  if (answer.status >= 300) throw new HttpFailure(`answered ${answer.status}`, answer);
  return answer;
}
