import type { KubeObject, TypeMeta } from '../core/object/types.js'
import type { Mentions } from './mentions.js'
import type { Rules } from './objects.js'
import type { FileResult } from './result.js'
import type { Site } from './site.js'

/** An object as its file had it before the run. */
export interface Located {
  /** What a selector goes by. The rest is not kept, to save memory. */
  object: TypeMeta & { metadata: Pick<KubeObject['metadata'], 'name' | 'namespace' | 'labels'> }
  whole: () => KubeObject
  file: FileResult
}

/** The objects that a selector chooses from. */
export interface Scope {
  objects: Located[]
  /** `partial` if there are others that the files do not hold. `unknown` if these are merely all that there are. */
  extent: 'whole' | 'partial' | 'unknown'
  /** The prefixes and suffixes that kustomize may have added to their names. */
  affixes?: string[]
  /** Where to look if none is selected here. */
  wider?: Scope
}

/** What converting one part of a repository needs to know about the rest. */
export interface Context extends Rules {
  mentions: Mentions
  /** The objects of a kind and name in the files that `-f` names. */
  objectsNamed: (kind: string, name: string) => Located[]
  /** Converts an entry of a list of patches that stands inside `owner`, such as a Flux Kustomization. */
  convertPatch(entry: Site, owner: Site): void
}
