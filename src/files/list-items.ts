/** The characters of items that are parsed together. Their syntax tree takes 50 times as much. */
const BATCH = 32 * 1024

/**
 * Where a long document's `items` seem to begin, can be cut, and end. Only a parse of each part can show that the guess is
 * right. There are no cuts in a document that may have an alias, since that needs its anchor.
 */
export function batchesOf(document: string): number[] {
  if (document.length < 2 * BATCH) return []
  const isJson = /^\s*\{/.test(document)
  if (!isJson && /[\s[{,]&[\w-]+\s/.test(document)) return []
  const bounds = isJson ? jsonItems(document) : blockItems(document)
  const cuts: number[] = []
  for (const [index, offset] of bounds.entries())
    if (offset - (cuts.at(-1) ?? -BATCH) >= BATCH || index === bounds.length - 1) cuts.push(offset)
  return cuts.length > 2 ? cuts : []
}

/** The start of each item's first line, and the end of the last item. */
function blockItems(document: string): number[] {
  const found = /^items:[ \t]*(?:#.*)?\r?\n(?:[ \t]*(?:#.*)?\r?\n)*( *)-\s/m.exec(document)
  if (!found) return []
  const from = document.indexOf('\n', found.index) + 1
  const length = document.slice(from).search(/^(?!-\s)[^\s#]/m)
  const items = document.slice(from, length < 0 ? undefined : from + length)
  // The comments just above an item are about that item.
  const starts = items.matchAll(new RegExp(`^(?:${found[1]}#.*\\r?\\n){0,20}${found[1]}-\\s`, 'gm'))
  return [from, ...Array.from(starts, ({ index }) => from + index).slice(1), from + items.length]
}

/** Just inside the brackets of `items`, and after each comma between them. */
function jsonItems(document: string): number[] {
  const bounds: number[] = []
  let depth = 0
  let previous = ''
  for (const { 0: token, index } of document.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{},]/g)) {
    if (token === '{' || token === '[') depth++
    else if (token === '}' || token === ']') depth--
    if (bounds.length > 0 && depth === 1) return [...bounds, index]
    const isBound = bounds.length > 0 ? token === ',' : token === '[' && previous === '"items"'
    if (isBound && depth === 2) bounds.push(index + 1)
    previous = token
  }
  return []
}
