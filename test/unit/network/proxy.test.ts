import { expect, it } from 'vitest';
import { proxyFor } from '../../../src/network/proxy.js';

const speaks = ['http'];
const hostFor = (target: string, env: NodeJS.ProcessEnv, configured?: string) =>
  proxyFor(new URL(target), { speaks, env, configured })?.host;

it.each([
  ['https://a.test', { HTTPS_PROXY: 'http://upper:1', https_proxy: 'http://lower:1' }, 'upper:1'],
  ['https://a.test', { HTTPS_PROXY: '', https_proxy: 'lower:1\n' }, 'lower:1'],
  ['https://a.test', { http_proxy: 'http://plain:1', grpc_proxy: 'http://grpc:1' }, undefined],
  ['http://a.test', { http_proxy: 'http://plain:1', HTTPS_PROXY: 'http://upper:1' }, 'plain:1'],
  ['https://a.test', { HTTPS_PROXY: 'http://upper:1', no_proxy: 'a.test' }, undefined],
])('%s with %j goes through %s', (target, env, proxy) => {
  expect(hostFor(target, env)).toBe(proxy);
});

it.each([
  ['localhost:7233', '', true],
  ['127.9.8.7', '', true],
  ['[::1]:7233', '', true],
  ['a.test', '*', true],
  ['a.test', 'b.test, A.TEST ', true],
  ['b.a.test', 'a.test', true],
  ['ba.test', 'a.test', false],
  ['b.a.test', '.a.test', true],
  ['b.a.test', '*.a.test', true],
  ['a.test', '.a.test', false],
  ['a.test', 'a.test:443', true],
  ['a.test:6443', 'a.test:443', false],
  ['a.test', 'b.test,,10.0.0.0/99,a b', false],
  ['10.0.0.2:50000', '10.0.0.0/24', true],
  ['10.0.1.2:50000', '10.0.0.0/24', false],
  ['110.0.0.2', '10.0.0.2', false],
  ['10.0.0.2:50000', '10.0.0.2:50000', true],
  ['[2001:db8::2]', '2001:db8::/32', true],
  ['[2001:db8::2]', '2001:db8:0::2', true],
  ['[2001:db8::2]:6443', '[2001:db8::2]:50000', false],
])('%s with NO_PROXY=%j is reached directly: %s', (host, NO_PROXY, isDirect) => {
  expect(hostFor(`https://${host}`, { HTTPS_PROXY: 'proxy:1', NO_PROXY })).toBe(isDirect ? undefined : 'proxy:1');
});

it("puts a config's proxy-url before every variable", () => {
  const env = { HTTPS_PROXY: 'proxy:1', NO_PROXY: 'a.test' };
  expect(hostFor('https://a.test', env, 'http://own:1')).toBe('own:1');
  expect(hostFor('https://b.test', env, 'direct')).toBeUndefined();
});

it.each(['socks5://me:hunter2@proxy:1', 'http://me:hunter2@proxy:99999'])(
  'never goes around %s, and does not quote it',
  (HTTPS_PROXY) => {
    expect(() => hostFor('https://a.test', { HTTPS_PROXY })).toThrow(/^(?!.*hunter2).*HTTPS_PROXY is not.*NO_PROXY/);
  },
);
