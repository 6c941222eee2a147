import { expect, it } from 'vitest';
import { FAST, nodes } from '../../support/lab.js';
import { runInNamespace } from '../../support/namespace.js';

it('upgrades Talos and Kubernetes on a cluster that has only IPv6', { timeout: 420_000 }, async () => {
  const scenario = { network: 'ipv6', talos: 'v1.13.8', nodes: nodes(1, 1), timing: FAST };
  const { stdout, ...rest } = await runInNamespace(`
    ip -6 route add local fd62:656c:6179::/48 dev lo
    echo 1 > /proc/sys/net/ipv6/ip_nonlocal_bind
    mkfifo said
    echo '${JSON.stringify(scenario)}' | belay lab up - --dir lab > said &
    exec 3< said
    grep -q ready <&3
    belay upgrade --talosconfig lab/talosconfig --talos v1.13.9 --kubernetes v1.34.3 >&2
    belay lab report --dir lab
  `);

  expect(rest).toEqual({ code: 0, stderr: expect.any(String) });
  const address = expect.stringMatching(/^fd62:/);
  const upgraded = { address, talos: 'v1.13.9', kubelet: 'v1.34.3', installs: 1, boots: 1 };
  expect(JSON.parse(stdout)).toMatchObject({ nodes: [upgraded, upgraded], violations: [] });
});
