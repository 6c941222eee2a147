import { expect, it } from 'vitest';
import { mayBeControlPlane } from '../../../../src/domain/node/role.js';

const MEMBERS = [['cp-1', '10.1.0.1']];

it.each([
  ['has the label', { labels: { 'node-role.kubernetes.io/control-plane': '' } }, true],
  ["has a member's hostname", { name: 'cp-1' }, true],
  ["has a member's hostname and a domain", { name: 'cp-1.example.org' }, true],
  ["has a member's address, though not as its first", { addresses: ['10.0.0.9', '10.1.0.1'] }, true],
  ['has none of these', {}, false],
])('judges a silent node that %s', (_, node, expected) => {
  expect(mayBeControlPlane({ name: 'n', addresses: ['10.0.0.9'], labels: {}, ...node }, MEMBERS)).toBe(expected);
});
