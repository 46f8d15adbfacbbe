import type { CheckReport } from '../../check/report.js'
import { count, firstOf } from '../../object/text.js'
import { formatRef, type ObjectRef } from '../../object/types.js'
import type { PlanResult, PlanStep } from '../../plan/types.js'
import type { RescueResult } from '../../rescue/rescue.js'
import type { Line } from '../output.js'
import { renderDetails } from './migration.js'

/** Steps that are alike and follow each other are shown as one. */
export function renderPlan(steps: readonly PlanStep[]): Line[] {
  if (steps.length === 0) return []
  const groups: { summary: string; crds: string[] }[] = []
  for (const { summary, crds } of steps) {
    if (groups.at(-1)?.summary === summary) groups.at(-1)?.crds.push(...crds)
    else groups.push({ summary, crds: [...crds] })
  }
  const isOneCrd = new Set(steps.flatMap(({ crds }) => crds)).size === 1
  return [
    { text: isOneCrd ? `Plan for ${steps[0]?.crds[0]}` : 'Plan', style: 'bold' },
    ...groups.flatMap(({ summary, crds }, index): Line[] => [
      `${String(index + 1).padStart(3)}. ${summary}`,
      ...(isOneCrd ? [] : crds.map((crd): Line => ({ text: `       ${crd}`, style: 'dim' }))),
    ]),
    '',
  ]
}

export function renderProblems(crds: RescueResult['crds']): Line[] {
  return crds.flatMap(({ name, problems }): Line[] => [
    { text: name, style: 'bold' },
    ...problems.map(({ message }) => `  ${message}`),
    '',
  ])
}

export function renderLateLosses(losses: { crd: string; path: string; objects: ObjectRef[] }[]): Line[] {
  return [
    { text: 'The new version would also lose these values, which the plan did not show:', style: 'red' },
    ...losses.map(
      ({ crd, path, objects }) =>
        `  ${crd}: ${path} in ${count(objects.length, 'object')}: ${firstOf(objects.map(formatRef), 3)}`,
    ),
    'Yes gives them up, after backing them up. No puts every CRD back.',
  ]
}

/** The end of a run that took no step. */
export function renderUnchanged({ ok, plan, todo, check }: Ended): Line[] {
  const ending = ok && plan.length === 0 ? (ifUncopied(check) ?? 'Nothing to do.') : 'Nothing was changed.'
  return [...todo.map((each) => `Next: ${each}`), ending]
}

type Ended = PlanResult & { check?: CheckReport | null }

function ifUncopied(check: Ended['check']): Line | undefined {
  const isLeft = check?.crds.some(({ findings }) => findings.some(({ code }) => code === 'uncopied'))
  const text = 'The CRDs are in place, but objects are still in the old kind. Run "crdshift copy" as shown above.'
  return isLeft ? { text, style: 'yellow' } : undefined
}

export function renderResult({ ok, stopped, migrations, todo, backup, check }: Ended, details: Line[] = []): Line[] {
  return [
    ...migrations.flatMap((result) => renderDetails(result, false)),
    ...details,
    ...(backup ? ['', `The backup is in ${backup}`] : []),
    ...(todo.length > 0
      ? ['', { text: 'Left for you', style: 'bold' } as const, ...todo.map((each) => `  - ${each}`)]
      : []),
    '',
    ...(stopped
      ? [{ text: `Stopped at "${stopped.step}": ${stopped.message}.`, style: 'red' } as const, ...stopped.next]
      : [
          ok
            ? (ifUncopied(check) ?? ({ text: 'Done.', style: 'green' } as const))
            : ({ text: 'Every step has run, but what is left above needs you.', style: 'red' } as const),
        ]),
  ]
}
