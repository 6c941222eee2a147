import { describe, expect, it } from 'vitest';
import { nodeSchema } from '../../../src/kubernetes/nodes.js';
import { Endpoint } from '../../../src/talos/endpoint.js';

describe('an endpoint', () => {
  it.each([
    ['10.0.0.2', '10.0.0.2:50000'],
    ['10.0.0.2:443', '10.0.0.2:443'],
    ['talos.default', 'talos.default:50000'],
    ['https://talos.example', 'talos.example:443'],
    ['https://talos.example:8443/', 'talos.example:8443'],
  ])('written %s is dialled at %s', (text, target) => {
    expect(new Endpoint(text, {}).target).toBe(target);
  });

  it.each([
    ['2001:db8::2', '[2001:db8::2]:50000'],
    ['[2001:db8::2]', '[2001:db8::2]:50000'],
    ['[2001:db8::2]:50001', '[2001:db8::2]:50001'],
  ])('written %s is bracketed to dial, and bare for the certificate', (text, target) => {
    expect(new Endpoint(text, {})).toMatchObject({ target, host: '2001:db8::2' });
  });

  it.each(['10.0.0.2:99999', '10.0.0.2:0', '10.0.0.2:apid', '10.0.0.2 10.0.0.3', '[2001:db8::2', ':50000'])(
    'written %s is named in its refusal',
    (text) => {
      expect(() => new Endpoint(text, {})).toThrow(`endpoint "${text}" is not HOST or HOST:PORT`);
    },
  );

  it('is named without its password', () => {
    expect(() => new Endpoint('https://me:hunter2@talos.example:99999', {})).toThrow('"https://talos.example:99999"');
  });
});

it.each([
  ['IPv4 first', ['10.0.0.2', '2001:db8::2'], '10.0.0.2'],
  ['IPv6 first', ['2001:db8::2', '10.0.0.2'], '2001:db8::2'],
  ['IPv6 only', ['2001:db8::2'], '2001:db8::2'],
])('a Node with %s is one node at one address', (_, internal, address) => {
  const addresses = [
    { type: 'Hostname', address: 'w-1' },
    ...internal.map((address) => ({ type: 'InternalIP', address })),
  ];
  const node = nodeSchema.parse({
    metadata: { name: 'w-1', uid: 'u', resourceVersion: '1', creationTimestamp: '2026-01-01T00:00:00Z' },
    spec: {},
    status: { addresses, nodeInfo: { bootID: 'b', kubeletVersion: 'v1.33.4', osImage: 'Talos (v1.12.6)' } },
  });
  expect(node).toMatchObject({ name: 'w-1', address });
});
