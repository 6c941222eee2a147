import { describe, expect, it } from 'vitest';
import { retagImage, splitImage, versionOfImage } from '../../../src/domain/installer/image-reference.js';

const digest = `sha256:${'a'.repeat(64)}`;

describe('image references', () => {
  it.each([
    ['registry.k8s.io/kube-proxy:v1.33.4', { repository: 'registry.k8s.io/kube-proxy', tag: 'v1.33.4' }],
    ['registry.example:5000/installer', { repository: 'registry.example:5000/installer' }],
    ['[fd00::1]:5000/installer:v1.12.6', { repository: '[fd00::1]:5000/installer', tag: 'v1.12.6' }],
    [`a.example:5000/b:v1.2.3@${digest}`, { repository: 'a.example:5000/b', tag: 'v1.2.3', digest }],
    [`a.example/b@${digest}`, { repository: 'a.example/b', digest }],
  ])('splits %s', (image, parts) => {
    expect(splitImage(image)).toEqual(parts);
  });

  it.each([
    ['a.example:5000/kubelet:v1.33.4', 'a.example:5000/kubelet:v1.34.3'],
    [`a.example/kubelet:v1.33.4-slim@${digest}`, 'a.example/kubelet:v1.34.3-slim'],
    ['a.example/kubelet:v1.33.0-rc.1-fat', 'a.example/kubelet:v1.34.3-fat'],
  ])('keeps the repository and flavour of %s, but no digest', (image, retagged) => {
    expect(retagImage(image, 'v1.34.3')).toBe(retagged);
  });

  it.each([
    [`a.example:5000/kubelet:v1.33.4-fat@${digest}`, 'v1.33.4'],
    ['a.example/kubelet:v1.37.0-rc.0', 'v1.37.0-rc.0'],
    ['a.example/kubelet:latest', undefined],
    [`a.example/kubelet@${digest}`, undefined],
  ])('reads the version of %s', (image, version) => {
    expect(versionOfImage(image)).toBe(version);
  });
});
