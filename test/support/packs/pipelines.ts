import { definePack, successionStore, type LiveObject, type Manager, type Succession } from 'crdshift'

interface Pipeline extends LiveObject {
  spec: { steps: number }
}

/** A controller that gives a Pipeline an object for each step: once a Task, and now a Run. */
export function pipelines(group: string) {
  const runs: Succession = {
    from: { group, kind: 'Task', plural: 'tasks', versions: ['v1'] },
    to: { group, kind: 'Run', plural: 'runs', versions: ['v1', 'v1beta1'] },
    gate: 'Runs',
    ownerLabels: { name: `${group}/pipeline`, namespace: `${group}/pipeline-namespace` },
  }
  return definePack({ name: 'pipelines', successions: [runs], controllers: (manager) => control(manager, runs) })
}

function control(manager: Manager, runs: Succession) {
  const type = { group: runs.to.group, version: 'v1', plural: 'pipelines' }
  const [api, informer] = [manager.resource<Pipeline>(type), manager.informer<Pipeline>(type)]
  const store = successionStore(manager, runs)

  async function reconcile(key: string, signal: AbortSignal) {
    const [namespace, name] = key.split('/')
    const pipeline = informer.get({ namespace, name })
    if (!pipeline) return
    const { metadata, spec } = pipeline
    if (metadata.deletionTimestamp) {
      const remaining = await store.deleteAll(pipeline, signal)
      if (remaining.length === 0) await api.patch(metadata, { metadata: { finalizers: null } }, { signal })
      else await api.patch(metadata, { status: { awaited: remaining.length } }, { signal, subresource: 'status' })
      return
    }
    const { kind, apiVersion } = await store.active(signal)
    if (!apiVersion) {
      await api.patch(metadata, { status: { unserved: kind } }, { signal, subresource: 'status' })
      return
    }
    for (let step = (await store.list(pipeline, signal)).length; step < spec.steps; step++)
      await store.create(pipeline, { apiVersion, kind, metadata: { name: `${name}-${step}` } }, signal)
  }

  const queue = manager.controller('pipelines', { reconcile })
  informer.onChange((pipeline) => pipeline && queue.add(`${pipeline.metadata.namespace}/${pipeline.metadata.name}`))
  store.onChange((owner) => queue.add(owner))
}
