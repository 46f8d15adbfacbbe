import { existsSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { CommandUnknownOpts } from '@commander-js/extra-typings'
import { globSync } from 'tinyglobby'
import { expect, test } from 'vitest'
import { Consent } from '../core/findings/consent.js'
import { CODES } from '../core/findings/finding.js'
import { COMMANDS, createProgram } from './program.js'

const program = await createProgram(Object.keys(COMMANDS), new AbortController().signal)
const leaves = (command: CommandUnknownOpts): CommandUnknownOpts[] =>
  command.commands.length > 0 ? command.commands.flatMap(leaves) : [command]
const nameOf = (command: CommandUnknownOpts): string =>
  command.parent ? `${nameOf(command.parent)} ${command.name()}` : command.name()
const PAGES = globSync(['*.md', 'bench/*.md', 'docs/**/*.md'])

/** A command's help, without the flags that the page lists once for all. */
function helpOf(command: CommandUnknownOpts) {
  const help = command.configureHelp({ helpWidth: 120 }).helpInformation()
  const [own = '', ...groups] = help.replace(/^ {2}-h, --help.*\n/m, '').split(/\n(?=(?:Helm|Cluster):\n)/)
  return { own: own.replace(/\nOptions:\n$/, ''), groups }
}

test("the command reference is the commands' own help", async () => {
  const section = (title: string, text: string) => `## ${title}\n\n\`\`\`text\n${text.trimEnd()}\n\`\`\`\n`
  const [check] = leaves(program)
  const sections = leaves(program).map((command) => section(`\`${nameOf(command)}\``, helpOf(command).own))
  const opening =
    '# Commands\n\nThis page is generated from `crdshift COMMAND --help`. `check` and `upgrade` also take the flags for Helm, and each command\nthat uses a cluster takes those for a cluster.\n'
  const shared = section('Shared flags', helpOf(check).groups.join('\n'))
  await expect([opening, shared, ...sections].join('\n')).toMatchFileSnapshot('../../docs/reference/commands.md')
})

test('the page of findings has every code, and no other', () => {
  const page = readFileSync('docs/reference/findings.md', 'utf8')
  expect([...CODES].filter((code) => !page.includes(`\`${code}\``))).toEqual([])
  const explained = [...page.matchAll(/^- (`.*?`): /gm)].flatMap(([, codes]) => codes.match(/[\w-]+/g) ?? [])
  expect(
    () =>
      new Consent(
        [],
        explained.filter((code) => code !== 'loss'),
      ),
  ).not.toThrow()
})

/** The names that GitHub gives to a page's headings. */
function anchorsOf(page: string) {
  const headings = readFileSync(page, 'utf8').match(/(?<=^#+ ).*/gm) ?? []
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )
}

test.each(PAGES.filter((page) => !page.endsWith('commands.md')))(
  '%s links to pages that exist, and shows commands and flags that exist',
  (page) => {
    const text = readFileSync(page, 'utf8')
    const isDead = ([, file, anchor]: RegExpExecArray) => {
      const target = file ? join(dirname(page), file) : page
      return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor))
    }
    const links = [...text.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)]
    expect(links.filter(isDead).map(([link]) => link)).toEqual([])

    const scripts = [...text.matchAll(/```sh\n([^]*?)```|`(crdshift [^`]+)`/g)].map(([, block, line]) => block ?? line)
    for (const [line] of scripts.flatMap((script) => [...script.matchAll(/(?<=^|\| )crdshift [^#|\n]*/gm)])) {
      const command = leaves(program).find((each) => `${line} `.startsWith(`${nameOf(each)} `))
      const known = command?.options.flatMap(({ short, long }) => [short, long]) ?? []
      expect({
        line,
        found: Boolean(command),
        unknown: line.match(/(?<= )--?[a-zA-Z][\w-]*/g)?.filter((flag) => !known.includes(flag)) ?? [],
      }).toEqual({ line, found: true, unknown: [] })
    }
  },
)
