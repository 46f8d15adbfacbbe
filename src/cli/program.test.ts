import { existsSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { CommandUnknownOpts } from '@commander-js/extra-typings'
import { globSync } from 'tinyglobby'
import { expect, test } from 'vitest'
import { COMMANDS, createProgram } from './program.js'

const program = await createProgram(Object.keys(COMMANDS), new AbortController().signal)
const leaves = (command: CommandUnknownOpts): CommandUnknownOpts[] =>
  command.commands.length > 0 ? command.commands.flatMap(leaves) : [command]
const nameOf = (command: CommandUnknownOpts): string =>
  command.parent ? `${nameOf(command.parent)} ${command.name()}` : command.name()
const PAGES = ['README.md', 'CONTRIBUTING.md', ...globSync('docs/**/*.md')]

test("the command reference is the commands' own help", async () => {
  const sections = leaves(program).map(
    (command) =>
      `## \`${nameOf(command)}\`\n\n\`\`\`text\n${command.configureHelp({ helpWidth: 110 }).helpInformation()}\`\`\`\n`,
  )
  await expect(
    ['# Commands\n\nThis page is generated from `crdshift COMMAND --help`.\n', ...sections].join('\n'),
  ).toMatchFileSnapshot('../../docs/reference/commands.md')
})

test.each(PAGES.filter((page) => !page.endsWith('commands.md')))(
  '%s links to pages that exist, and shows commands and flags that exist',
  (page) => {
    const text = readFileSync(page, 'utf8')
    const links = [...text.matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, target]) => join(dirname(page), target))
    expect(links.filter((target) => !existsSync(target))).toEqual([])

    const scripts = [...text.matchAll(/```sh\n([^]*?)```/g)].map(([, script]) => script.replaceAll('\\\n', ' '))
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
