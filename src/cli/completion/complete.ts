import type { CommandUnknownOpts, Option } from '@commander-js/extra-typings'
import { listContexts } from '../../kube/connection.js'
import { crdsOf } from '../../kube/resource.js'
import { BUILT_IN_PACKS, YAML_PACKS } from '../../packs/catalog.js'
import { withClient, type ClusterFlags } from '../flags.js'

interface Candidates {
  /** Each is a word, perhaps followed by a tab and its description. */
  words: string[]
  orFiles?: boolean
}

const TIMEOUT_MS = 3000

/** A shell may expand what it is offered, so a name from a file or a cluster is offered only if it is plain. */
const PLAIN = /^\w[\w@%+=:,./-]*$/

/**
 * What the last of these words could be, in the form that kubectl asks of its plugins: a line for each candidate, and then
 * `:0` if a file's name would do too, or else `:4`.
 */
export async function complete(program: CommandUnknownOpts, args: readonly string[]): Promise<string[]> {
  // `--flag=value` counts as two words.
  const words = args.flatMap((word) => /^(--[^=]+)=(.*)$/s.exec(word)?.slice(1) ?? word)
  const typed = words.pop() ?? ''
  const { words: found, orFiles } = await candidates(program, words, typed).catch((): Candidates => ({ words: [] }))
  return [...found.filter((word) => word.startsWith(typed)), orFiles ? ':0' : ':4']
}

async function candidates(command: CommandUnknownOpts, words: string[], typed: string): Promise<Candidates> {
  const inner = command.commands.find((each) => each.name() === words[0])
  if (inner) return candidates(inner, words.slice(1), typed)

  const option = command.options.find(
    ({ long, short, required }) => required && [long, short].includes(words.at(-1) ?? ''),
  )
  if (option) return valuesOf(option, clusterFlagsIn(words))
  const help = command.createHelp()
  if (typed.startsWith('-'))
    return { words: help.visibleOptions(command).map(({ long, description }) => `${long}\t${description}`) }
  if (command.commands.length > 0)
    return { words: command.commands.map((each) => `${each.name()}\t${help.subcommandDescription(each)}`) }

  const [argument] = command.registeredArguments
  if (argument && ['crds', 'resources'].includes(argument.name()))
    return { words: await crdNames(clusterFlagsIn(words)) }
  return { words: argument?.argChoices ?? [], orFiles: argument?.name() === 'backup' }
}

async function valuesOf({ long, flags, argChoices }: Option, cluster: ClusterFlags): Promise<Candidates> {
  if (long === '--pack') return { words: [...BUILT_IN_PACKS.keys(), ...YAML_PACKS.keys()].sort(), orFiles: true }
  if (long === '--migrate') return { words: await crdNames(cluster) }
  if (long === '--context' || long === '--contexts')
    return { words: (await listContexts({ kubeconfig: cluster.kubeconfig })).filter((name) => PLAIN.test(name)) }
  return { words: argChoices ?? [], orFiles: /<(path|file|dir)>/.test(flags) }
}

function clusterFlagsIn(words: string[]): ClusterFlags {
  const valueOf = (flag: string): string | undefined => words.findLast((_, index) => words[index - 1] === flag)
  return { kubeconfig: valueOf('--kubeconfig'), context: valueOf('--context'), as: valueOf('--as') }
}

function crdNames(cluster: ClusterFlags): Promise<string[]> {
  return withClient(cluster, async (client) => {
    const crds = crdsOf(client, { signal: AbortSignal.timeout(TIMEOUT_MS), attempts: 1 })
    const names: string[] = []
    for await (const { metadata } of crds.list({ metadataOnly: true })) names.push(metadata.name)
    return names.filter((name) => PLAIN.test(name))
  })
}
