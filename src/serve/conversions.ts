import { Counter, Histogram } from 'prom-client'
import {
  converterFor,
  converterOf,
  schemasOf,
  type Converter,
  type ConvertOptions,
} from '../core/conversion/converter.js'
import { findPathFaults } from '../core/conversion/step-paths.js'
import { Lookups } from '../kube/lookups.js'
import { groupOf, storageVersion, versionOf, type Crd } from '../core/object/crd.js'
import { CrdshiftError, messageOf } from '../core/object/errors.js'
import { anyItem } from '../core/object/path.js'
import { formatRef, type KubeObject } from '../core/object/types.js'
import type { Route } from './runtime/http.js'
import type { Informer } from './runtime/informer.js'
import type { Manager } from './runtime/manager.js'
import { withEmptiedParents } from './webhook/conversion/emptied.js'
import { answerProbe } from './webhook/conversion/probe.js'
import { conversionRoute } from './webhook/conversion/review.js'
import type { ReachLedger } from './reach/ledger.js'
import { RecentStorage } from './recent-storage.js'

/** The conversion webhook's route, which gives the engine each CRD's live schemas. */
export function serveConversions(
  manager: Manager,
  converters: readonly Converter[],
  crds: Informer<Crd>,
  ledger: ReachLedger,
): Route {
  const { log, metrics } = manager
  const lookups = new Lookups(manager.client)
  const registers = [metrics]
  const durations = new Histogram({
    name: 'crdshift_conversion_duration_seconds',
    help: 'Objects converted, and the time that each took.',
    labelNames: ['kind'],
    buckets: [0.0001, 0.001, 0.01, 0.1, 1],
    registers,
  })
  const failures = new Counter({ name: 'crdshift_conversion_failures_total', help: 'Reviews that failed.', registers })
  const stepErrors = new Counter({
    name: 'crdshift_conversion_step_errors_total',
    help: 'Function steps that threw, and were passed over.',
    labelNames: ['kind'],
    registers,
  })

  const live = new Map<Converter, ConvertOptions & { crd: Crd }>()
  const recent = new Map(converters.map((converter) => [converter, new RecentStorage(manager.client)]))
  crds.onChange((crd) => {
    const converter = crd && converterOf(converters, crd)
    if (!converter) return
    const schemas = schemasOf(crd)
    const isNews = live.get(converter)?.crd.metadata.generation !== crd.metadata.generation
    recent.get(converter)?.note(crd)
    live.set(converter, { crd, schemas, storageVersion: storageVersion(crd).name })
    if (!isNews) return
    // Only a warning, since one pack serves several releases, whose schemas differ.
    for (const { from, to } of converter.conversion.hops) {
      for (const { path, reason } of converter.route(from, to).flatMap((hop) => findPathFaults(hop, schemas)))
        log.warn({ crd: crd.metadata.name, path: anyItem(path), reason }, "a step's path does not fit the schema")
    }
  })

  const observe = (kind: string, ms: number): void => durations.observe({ kind }, ms / 1000)

  function convert(object: KubeObject, apiVersion: string): KubeObject | Promise<KubeObject> {
    const { kind } = object
    const converter = converterFor(converters, groupOf(object.apiVersion), kind)
    if (!converter || converter.conversion.group !== groupOf(apiVersion)) throw new CrdshiftError('no pack converts it')
    const to = versionOf(apiVersion)
    const calledFor = live.get(converter)?.crd
    if (calledFor) ledger.setReach(calledFor, 'reached')
    // Failing would break every list that holds this object. The remainder keeps whatever the step would have moved.
    const onStepError = (error: unknown): void => {
      stepErrors.inc({ kind })
      log.error(
        { kind, object: formatRef({ name: '', ...object.metadata }), to, error: messageOf(error) },
        'a function step threw, and was passed over',
      )
    }
    const run = (lookedUp: KubeObject | null): KubeObject => {
      const crd = live.get(converter)
      const startedAt = performance.now()
      const source = withEmptiedParents(object, converter, crd?.schemas)
      const converted = converter.convert(source, to, {
        schemas: crd?.schemas,
        storageVersion: recent.get(converter)?.mayStore(to) ? to : crd?.storageVersion,
        lookedUp,
        onStepError,
      })
      // The API server is waiting, so this is counted once it has its answer.
      process.nextTick(observe, kind, performance.now() - startedAt)
      return answerProbe(converted)
    }
    const wanted = converter.conversion.lookup?.(object, to)
    return wanted ? lookups.find(wanted).then(run) : run(null)
  }

  return conversionRoute(convert, (error) => {
    failures.inc()
    log.error({ error }, 'a conversion failed')
  })
}
