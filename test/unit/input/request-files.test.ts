import { describe, expect, it } from 'vitest';
import { readRequestFiles } from '../../../src/input/request-files.js';
import { scratchDirectory, scratchFile } from '../../support/scratch.js';

const read = (contents, flags = {}) =>
  readRequestFiles(
    contents.map((content) => scratchFile(content)),
    flags,
  );

async function refusal(content, flags = {}) {
  const error = await read([content], flags).catch((thrown) => thrown);
  expect(error.severity).toBe('invalid');
  return error.message.replaceAll(/\S*\/request\.yaml/g, 'request.yaml');
}

const plain = 'talos: v1.13.9\nnodes:\n  soak: 1m\n';

describe('request files', () => {
  it.each([
    ['a byte order mark and CRLF', `\uFEFF${plain.replaceAll('\n', '\r\n')}`],
    ['UTF-16', Buffer.from(`\uFEFF${plain}`, 'utf16le')],
    ['UTF-16, big-endian', Buffer.from(`\uFEFF${plain}`, 'utf16le').swap16()],
    ['CR alone', plain.replaceAll('\n', '\r')],
    ['CR twice', plain.replaceAll('\n', '\r\r\n')],
    ['two merge keys', '<<: {talos: v1.13.9}\n<<: {nodes: {soak: 1m}}\n'],
    ['JSON with tabs and $schema', '{\n\t"$schema": "x",\n\t"talos": "v1.13.9",\n\t"nodes": {"soak": "1m"}\n}'],
    ['comments and empty documents', `---\n# a note\n---\n${plain}...\n---\n`],
    ['several documents', 'talos: v1.13.8\nnodes: {soak: 1m}\n---\ntalos: v1.13.9\n'],
    ['merge keys', 'talos: v1.13.9\nnodes:\n  <<: {soak: 1m}\n'],
  ])('are read with %s', async (_, content) => {
    expect(await read([content])).toEqual({
      given: { talos: { version: 'v1.13.9' }, nodes: { soak: '1m' } },
      warnings: [],
    });
  });

  it('give way to later files and to flags, key by key', async () => {
    const first = 'cluster: a\ntalos: {version: v1.13.7, stage: true}\nkubernetes: v1.34.1\ndryRun: true';
    const { given } = await read([first, 'talos: v1.13.8\nkubernetes: v1.34.3'], { talos: 'v1.13.9', cluster: 'b' });

    expect(given).toStrictEqual({
      cluster: 'b',
      talos: { version: 'v1.13.9', stage: true },
      kubernetes: { version: 'v1.34.3' },
      dryRun: true,
    });
  });

  it('are not held to a value that a later file or a flag replaces', async () => {
    const first = 'cluster: 1\ntalos: $OS\nkubernetes: latest\nwindows: [{start: $START}]';
    const { given } = await read([first, 'kubernetes: v1.34.3\nwindows: []'], { talos: 'v1.13.9', cluster: 'b' });

    expect(given).toEqual({
      cluster: 'b',
      talos: { version: 'v1.13.9' },
      kubernetes: { version: 'v1.34.3' },
      windows: [],
    });
    expect(await refusal('talos: {version: $OS, stage: 1}', { talos: 'v1.13.9' })).toMatch(/^[^\n]*talos.stage[^\n]*$/);
  });

  it('may be only a change to a running upgrade', async () => {
    const { given } = await read(['talos: {rebootMode: powercycle}\nwindows: null']);
    expect(given).toStrictEqual({ talos: { rebootMode: 'powercycle' }, windows: null });
  });

  it('are refused with the file, line and key of every problem', async () => {
    const content = 'kubernetes: 1.30\n---\nwindows:\n  - start: 0 2 * * *\n    duration: 1h\n  - duraton: 1h\n';
    const lines = (await refusal(content, { talos: 'latest' })).split('\n');

    expect(lines).toEqual([
      expect.stringMatching(/^request.yaml:1: kubernetes.version: .*YAML reads 1.30 as the number 1.3/),
      'request.yaml:6: windows[1].start: This key is required.',
      'request.yaml:6: windows[1].duration: This key is required.',
      'request.yaml:6: windows[1].duraton: Unknown key. Did you mean duration?',
      expect.stringMatching(/^--talos: "latest" is a moving target/),
    ]);
  });

  const bomb = 'abcdefghi'.split('').map(
    (name, i, all) =>
      `${name}: &${name} [${Array(9)
        .fill(i ? `*${all[i - 1]}` : 'x')
        .join()}]`,
  );

  it.each([
    ['nothing', '# to do\n', 'but found nothing'],
    [
      'a key given twice',
      'talos: v1.13.8\ntalos: v1.13.9',
      'request.yaml:2: Not valid YAML or JSON: Map keys must be unique',
    ],
    ['tabs', 'nodes:\n\tsoak: 1m', 'request.yaml:2: Not valid YAML or JSON: Tabs are not allowed'],
    ['an unquoted cron line', 'windows:\n  - start: */5 * * * *', 'request.yaml:2: Not valid YAML or JSON: '],
    [
      'an unquoted negation',
      'nodes:\n  selector: !gpu',
      'request.yaml:2: Not valid YAML or JSON: Unresolved tag: !gpu',
    ],
    ['a no-break space', 'nodes:\n  soak:\u00A01m\n  timeout: 5m', 'The line holds the invisible character "\\u00a0".'],
    ['a Markdown fence', '```yaml\ntalos: v1.13.9\n```', 'request.yaml:1: Not valid YAML or JSON: '],
    ['a list', '- talos: v1.13.9', 'Expected a mapping, but found a list.'],
    ['another encoding', Buffer.from('talos: v1.13.9\n# café', 'latin1'), 'request.yaml:2: This is not UTF-8 text.'],
    ['UTF-16 with no mark', Buffer.from(plain, 'utf16le'), 'request.yaml:1: This is not UTF-8 text.'],
    ['a variable', 'talos: ${OS:=v1.13.9}', 'talos.version: "${OS:=v1.13.9}" awaits a substitution, as by Flux'],
    ['a template', 'nodes: {soak: "{{ .soak }}"}', 'nodes.soak: "{{ .soak }}" awaits a substitution'],
    ['more than 1 MiB', `# ${'x'.repeat(1024 * 1024)}`, 'larger than the limit of 1 MiB'],
    ['aliases that multiply', bomb.join('\n'), 'Excessive alias count'],
    ['an alias inside its anchor', 'nodes: &a {soak: *a}', 'nests more than 24 levels'],
    ['endless nesting', '['.repeat(200_000), 'request.yaml:1: '],
    [
      'a flood of keys',
      Array.from({ length: 2_000 }, (_, i) => `k${i}: 1`).join('\n'),
      'There are 1950 more problems.',
    ],
    ['only other resources', 'apiVersion: v1\nkind: Namespace', 'only resources such as "Namespace"'],
  ])('are refused when they hold %s', async (_, content, message) => {
    expect(await refusal(content)).toContain(message);
  });

  it('are all named when they cannot be opened', async () => {
    const directory = scratchDirectory();
    await expect(readRequestFiles([`${directory}/absent.yaml`, directory], {})).rejects.toThrow(
      `${directory}/absent.yaml: There is no such file.\n${directory}: This is a directory, not a file.`,
    );
  });
});
