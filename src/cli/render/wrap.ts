/** Breaks a sentence between words, under its own first word. A table's row, and a command to be copied, stay whole. */
export function wrap(line: string, columns: number): string {
  const [, lead = '', text = ''] = /^( +(?:- |\d+\. |\S+(?: \S+:)? {2,})?|)(.*)$/.exec(line) ?? []
  if (
    line.length <= columns ||
    columns < 40 ||
    text.includes('  ') ||
    /(?:^|: )(?:kubectl|crdshift|export) (?!\w+: )/.test(text)
  )
    return line
  const rows: string[] = []
  for (const word of text.split(' ')) {
    const last = rows.at(-1)
    if (last !== undefined && lead.length + last.length + word.length < columns)
      rows[rows.length - 1] = `${last} ${word}`
    else rows.push(word)
  }
  return lead + rows.join(`\n${' '.repeat(lead.length)}`)
}
