import { expect, test } from 'vitest'
import { stringifyJson } from '../object/json.js'
import { parseDocuments } from './parse.js'

const values = (text: string) => parseDocuments(text, 'a.yaml').map(({ value }) => value)

test.each([
  ['yes', true],
  ['Off', false],
  ['0644', 420],
  ['0o644', 420],
  ['-0x1F', -31],
  ['089', 89],
  ['1_000', 1000],
  ['1e3', 1000],
  ['.5', 0.5],
  ['~', null],
  ['9007199254740993', 9007199254740993n],
  ['1:30', '1:30'],
  ['2026-01-01', '2026-01-01'],
  ['e5', 'e5'],
  ['"5"', '5'],
  ['!!str 5', '5'],
  ['${COUNT}', '${COUNT}'],
])('%s is read as kubectl reads it', (text, value) => expect(values(`on: ${text}`)).toEqual([{ true: value }]))

test.each([
  ['a:\n  b: [\nx, # c\n{y: 1,\nz: two\nwords}\n]\nc: 1', { a: { b: ['x', { true: 1, z: 'two words' }] }, c: 1 }],
  ['a:\n  b: "x\ny"\n  c: \'x\n\n- y\'', { a: { b: 'x y', c: 'x\n- y' } }],
  [
    'a: [kubectl, apply, -f, -]\nb: [-, -]\nc: {d: -}',
    { a: ['kubectl', 'apply', '-f', '-'], b: ['-', '-'], c: { d: '-' } },
  ],
  ['a: "x"#c\nb: [1]#c\nd: |#c\n e\n', { a: 'x', b: [1], d: 'e\n' }],
  [String.raw`a: "it\'s \\'"`, { a: String.raw`it's \'` }],
])('%j is not YAML, but kubectl reads it', (text, value) => expect(values(text)).toEqual([value]))

test('empty documents are passed over, and JSON objects may simply follow each other', () => {
  expect(values('# a\n---\n---\na: 1\n---\n~\n')).toEqual([{ a: 1 }])
  expect(values('{"a": "}{"}\n{\n\t"b": 2\n}{}')).toEqual([{ a: '}{' }, { b: 2 }, {}])
})

test('a merge counts as its fields written in its place', () => {
  const [value] = values('a: &a {k: 1, l: 1}\nb: &b {k: 2, m: 2}\nc: {m: 0, <<: [*a, *b], l: 3}')
  expect(value).toMatchObject({ c: { k: 1, l: 3, m: 2 } })
})

test('__proto__ is a key like any other', () => {
  const [value] = values('a: &a {__proto__: {polluted: 1}}\nb: {<<: *a}')
  expect(stringifyJson(value)).toBe('{"a":{"__proto__":{"polluted":1}},"b":{"__proto__":{"polluted":1}}}')
  expect({}).not.toHaveProperty('polluted')
})

test('a path leads to the line of its deepest part, through aliases', () => {
  const [{ lineOf }] = parseDocuments('---\na: &a\n  k: 1\nb:\n  - x\n  - <<: *a\n    l: 2\n', 'a.yaml')
  const paths = [[], ['b', 1, 'l'], ['b', 1, 'k'], ['b', 1, 'none', 'such'], ['b', 7]]
  expect(paths.map(lineOf)).toEqual([2, 7, 3, 6, 4])
})

const levels = (amount: number, line: (below: string) => string) =>
  `a0: &a0 x\n${Array.from({ length: amount }, (_, i) => `a${i + 1}: &a${i + 1} ${line(`*a${i}`)}\n`).join('')}`

test.each([
  ['an alias bomb', levels(30, (below) => `[${Array(9).fill(below).join()}]`), /aliases expand to too much/],
  ['a merge bomb', levels(60, (below) => `{<<: [{k: ${below}}, {k: ${below}}]}`), /aliases expand to too much/],
  ['nesting through aliases', levels(300, (below) => `[${below}]`), /nested more than 256 deep/],
  ['a circular alias', 'a: &a [*a]', /^a.yaml:1: an alias has no complete anchor/],
  ['deep brackets', '['.repeat(100_000), /nested more than 256 deep/],
  ['deep dashes', '- '.repeat(100_000), /nested more than 256 deep/],
  ['a template', 'a: 1\nb: {{ .Values.b }}', /^a.yaml:2: .*render it first/],
  ['a line that ends in CR', '# a\rb: 1', /CR alone/],
  ['infinity', 'a: .inf', /put the value in quotes/],
])('%s is refused', (_name, text, message) => expect(() => values(text)).toThrow(message))

test.each(['a: "hunter2\\q"', 'a: *hunter2', 'a: |hunter2\n  b', 'a: [b] hunter2', 'a: !hunter2!x b'])(
  'the error for %j does not quote it',
  (text) => expect(() => values(text)).toThrow(/^a.yaml:1: (?!.*hunter2)/),
)
