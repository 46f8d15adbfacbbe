import { groupBy } from '../../core/object/groups.js'
import { entries, equal, isEmpty, isObject, stringifyJson, type Json } from '../../core/object/json.js'
import { startsWith, type Path } from '../../core/object/path.js'
import { walk, type Slot } from './outline.js'

/** A field or list item of the intended document. */
export interface Target {
  parent?: Target
  children: Target[]
  key: string | number
  value: Json
  /** The slot whose text and comments it takes over. */
  origin?: Slot
}

export function targetOf(value: Json, key: string | number = '', parent?: Target): Target {
  const target: Target = { parent, children: [], key, value }
  if (Array.isArray(value)) target.children = value.map((item, index) => targetOf(item, index, target))
  else if (isObject(value)) target.children = entries(value).map(([name, child]) => targetOf(child, name, target))
  return target
}

export function descendant<T extends Slot | Target>(root: T | undefined, path: Path): T | undefined {
  let node: Slot | Target | undefined = root
  for (const step of path) {
    const child: Slot | Target | undefined =
      typeof step === 'number' ? node?.children[step] : node?.children.find(({ key }) => key === step)
    node = child?.key === step ? child : undefined
  }
  return node as T | undefined
}

/** Matches each new value with the old text that it reuses. A slot is used only once, so no comment is repeated. */
export class Matching {
  readonly #taken = new Set<Slot>()
  readonly #changed = new Set<Slot | Target>()

  /** Matches a target with a slot. Returns false if either is missing or already matched. */
  claim(target: Target | undefined, slot: Slot | undefined): boolean {
    if (!target || !slot || target.origin || this.#taken.has(slot)) return false
    target.origin = slot
    this.#taken.add(slot)
    return true
  }

  /** Follows the moves that a conversion declares. What merely goes along with its parent is left to `descend`. */
  follow(root: Target, source: Slot, trace: (path: Path) => Path | undefined): void {
    const visit = (parent: Slot, path: Path, parentTo: Path | undefined): void => {
      for (const slot of parent.children) {
        if (slot.isMerge) continue
        const from = [...path, slot.key]
        const to = trace(from)
        const goesAlong =
          to &&
          parentTo &&
          to[parentTo.length] === slot.key &&
          to.length === parentTo.length + 1 &&
          startsWith(to, parentTo)
        if (to && !goesAlong) this.claim(descendant(root, to), slot)
        visit(slot, from, to)
      }
    }
    visit(source, [], [])
  }

  /** Matches what kept its place under a matched parent. */
  descend(root: Target): void {
    for (const { origin, children, value } of walk(root)) {
      if (!origin || children.length === 0) continue
      const slots = origin.children.filter(({ isMerge }) => !isMerge)
      if (!Array.isArray(value)) this.#pair(children, slots, ({ key }) => key)
      else if (Array.isArray(origin.value)) {
        // An item may have shifted, changed, or both. Most lists of objects are keyed by their first field.
        this.#pair(children, slots, (item) => stringifyJson([item.key, item.value]))
        this.#pair(children, slots, (item) => stringifyJson(item.value))
        this.#pair(children, slots, (item) => stringifyJson(isObject(item.value) && entries(item.value)[0]))
        const isFree = (slot: Slot): boolean => !this.#taken.has(slot)
        if (children.filter((item) => !item.origin).length === slots.filter(isFree).length)
          this.#pair(children, slots, () => '')
      }
    }
  }

  #pair(targets: Target[], slots: Slot[], signature: (node: Slot | Target) => string | number): void {
    if (targets.every(({ origin }) => origin)) return
    const free = slots.filter((slot) => !this.#taken.has(slot))
    const groups = groupBy(free.reverse(), signature)
    for (const target of targets) if (!target.origin) this.claim(target, groups.get(signature(target))?.pop())
  }

  /** Finds the moves and renames that a function made: what vanished in one place and appeared in exactly one other. */
  infer(root: Target, source: Slot): void {
    const slots = walk(source)
    const targets = walk(root)
    const merged = new Set(slots.filter(({ isMerge }) => isMerge).flatMap((slot) => walk(slot)))
    const signatures: ((node: Slot | Target) => string | undefined)[] = [
      ({ key, value }) => stringifyJson([key, value]),
      ({ value }) => (isEmpty(value) || typeof value === 'boolean' ? undefined : stringifyJson(value)),
      ({ key }) => (typeof key === 'string' ? key : undefined),
    ]
    for (const signature of signatures) {
      const vanished = slots.filter((slot) => !this.#taken.has(slot) && !merged.has(slot))
      if (vanished.length === 0) return
      const appeared = targets.filter(({ origin }) => !origin)
      const candidates = groupBy(vanished, signature)
      for (const [text, [target, duplicate]] of groupBy(appeared, signature)) {
        const [slot, rival] = candidates.get(text) ?? []
        if (target && !duplicate && !rival && this.claim(target, slot)) this.descend(target)
      }
    }
  }

  /** Marks the ancestors of everything that moved as changed. Call it for each document after all matching. */
  markMoved(root: Target): void {
    for (const target of walk(root)) {
      const { origin } = target
      if (!origin || (origin.key === target.key && staysWithParent(target))) continue
      for (let node = target.parent; node; node = node.parent) this.#changed.add(node)
      for (let node = origin.parent; node; node = node.parent) this.#changed.add(node)
    }
  }

  /** Whether nothing below it has come, gone, moved or changed. */
  isIntact(target: Target): boolean {
    const { origin, value } = target
    return !!origin && !this.#changed.has(target) && !this.#changed.has(origin) && equal(value, origin.value)
  }

  isTaken(slot: Slot): boolean {
    return this.#taken.has(slot)
  }

  /** The comments of a slot that nothing takes over. They stay where the slot was. */
  orphans(slot: Slot): string[] {
    const collect = (gone: Slot): Slot['above'] =>
      this.#taken.has(gone) ? [] : [...gone.above, ...gone.inside, ...gone.beside, ...gone.children.flatMap(collect)]
    return collect(slot)
      .sort((a, b) => a.offset - b.offset)
      .map(({ text }) => text)
  }
}

export function staysWithParent({ origin, parent }: Target): boolean {
  return origin !== undefined && origin.parent === parent?.origin
}

/** The first slot that these targets, or any below them, take over. */
export function firstOrigin(targets: Target[]): Slot | undefined {
  for (const target of targets) for (const { origin } of walk(target)) if (origin) return origin
  return undefined
}
