import { X509Certificate } from 'node:crypto'
import type { Resource } from '../../kube/resource.js'
import { usesWebhook, type Crd, type CrdSpec, type WebhookClientConfig } from '../../object/crd.js'
import { equal, type Json, type JsonObject } from '../../object/json.js'

/** A registration is crdshift's if its path ends like this. */
export const CONVERSION_PATH = '/crdshift/convert'

/** Holds the time at which a registration was withdrawn, so that other replicas do not make it again. */
export const WITHDRAWN_ANNOTATION = 'crdshift.dev/conversion-withdrawn'

/** The webhook that a CRD names, if any. */
export function registeredIn(crd: { spec: CrdSpec }): WebhookClientConfig | undefined {
  return usesWebhook(crd) ? crd.spec.conversion?.webhook?.clientConfig : undefined
}

export function isOurs({ url, service }: WebhookClientConfig): boolean {
  return (url ?? service?.path ?? '').endsWith(CONVERSION_PATH)
}

/** Whether two registrations lead to the same place, whichever CA they trust. */
export function isSameAddress(a: WebhookClientConfig | undefined, b: WebhookClientConfig): boolean {
  return a !== undefined && a.url === b.url && equal(a.service, b.service)
}

export function withdrawalIn({ metadata }: Crd): string | undefined {
  return metadata.annotations?.[WITHDRAWN_ANNOTATION]
}

/** Sets our webhook in the CRD's `spec.conversion`. Gets 409 if the CRD has changed since it was read. */
export async function register(crds: Resource<Crd>, crd: Crd, clientConfig: WebhookClientConfig): Promise<void> {
  const { name, resourceVersion } = crd.metadata
  const conversion = (config: JsonObject): JsonObject => ({
    strategy: 'Webhook',
    webhook: { conversionReviewVersions: ['v1', 'v1beta1'], clientConfig: config },
  })
  const annotations = withdrawalIn(crd) === undefined ? undefined : { [WITHDRAWN_ANNOTATION]: null }
  // Only a patch can remove a `url` or `service` that another manager owns.
  const patched = await crds.patch(
    { name },
    {
      metadata: { resourceVersion, annotations },
      spec: { conversion: conversion({ url: null, service: null, ...clientConfig }) },
    },
    { metadataOnly: true },
  )
  // A patch owns only what it changed, so apply too. If another manager kept `strategy`, its next apply without
  // a webhook would remove `strategy`, leave our `webhook`, and be refused as invalid.
  const manifest = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name, uid: patched.metadata.uid },
    spec: { conversion: conversion(clientConfig) },
  }
  await crds.apply(manifest, { manager: 'crdshift', force: true, metadataOnly: true })
}

/** Resets `strategy` and removes `webhook` in one write, because either change alone is invalid. */
export async function unregister(crds: Resource<Crd>, crd: Crd): Promise<void> {
  const { resourceVersion } = crd.metadata
  const spec = { conversion: { strategy: 'None', webhook: null } }
  await crds.patch(crd.metadata, { metadata: { resourceVersion }, spec }, { metadataOnly: true })
}

/** Puts an earlier `spec.conversion` back, and marks the CRD. Gets 409 if the CRD has changed since it was read. */
export async function withdraw(crds: Resource<Crd>, crd: Crd, earlier: CrdSpec['conversion']): Promise<void> {
  const { resourceVersion, annotations } = crd.metadata
  // A merge patch would leave parts of our webhook in the earlier one.
  const patch = [
    { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion },
    {
      op: 'add',
      path: '/metadata/annotations',
      value: { ...annotations, [WITHDRAWN_ANNOTATION]: new Date().toISOString() },
    },
    { op: 'add', path: '/spec/conversion', value: earlier ?? { strategy: 'None' } },
  ]
  await crds.patch(crd.metadata, patch, { type: 'json', metadataOnly: true })
}

/** The name that a webhook's certificate must carry. */
export function hostNameOf({ url, service }: WebhookClientConfig): string {
  return url && URL.canParse(url) ? new URL(url).hostname : `${service?.name}.${service?.namespace}.svc`
}

/** Whether a CRD already calls the webhook that a manifest names. A manifest with no caBundle takes any. */
export function isSameWebhook(crd: { spec: CrdSpec }, manifest: { spec: CrdSpec }): boolean {
  const describe = (each: { spec: CrdSpec }): Json => {
    const { url, service, caBundle } = registeredIn(each) ?? {}
    const reviews = each.spec.conversion?.webhook?.conversionReviewVersions
    return {
      url,
      service: service && { port: 443, ...service },
      reviews,
      caBundle: registeredIn(manifest)?.caBundle && caBundle,
    }
  }
  return equal(describe(crd), describe(manifest))
}

/** Whether a webhook's caBundle is there but holds no certificate, like the `Cg==` that many manifests ship. */
export function hasPlaceholderCa(crd: { spec: CrdSpec }): boolean {
  const bundle = registeredIn(crd)?.caBundle
  try {
    return bundle ? !new X509Certificate(Buffer.from(bundle, 'base64').toString()) : false
  } catch {
    return true
  }
}
