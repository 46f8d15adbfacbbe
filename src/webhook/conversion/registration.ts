import { X509Certificate } from 'node:crypto'
import type { Resource } from '../../kube/resource.js'
import { usesWebhook, type Crd, type CrdSpec, type WebhookClientConfig } from '../../object/crd.js'
import { equal, type Json, type JsonObject } from '../../object/json.js'

/** A registration is crdshift's if its path ends like this. */
export const CONVERSION_PATH = '/crdshift/convert'

/** The webhook that a CRD names, if any. */
export function registeredIn(crd: { spec: CrdSpec }): WebhookClientConfig | undefined {
  return usesWebhook(crd) ? crd.spec.conversion?.webhook?.clientConfig : undefined
}

export function isOurs({ url, service }: WebhookClientConfig): boolean {
  return (url ?? service?.path ?? '').endsWith(CONVERSION_PATH)
}

/** Sets our webhook in the CRD's `spec.conversion`. Gets 409 if the CRD has changed since it was read. */
export async function register(crds: Resource<Crd>, crd: Crd, clientConfig: WebhookClientConfig): Promise<void> {
  const { name, resourceVersion } = crd.metadata
  const conversion = (config: JsonObject): JsonObject => ({
    strategy: 'Webhook',
    webhook: { conversionReviewVersions: ['v1', 'v1beta1'], clientConfig: config },
  })
  // Only a patch can remove a `url` or `service` that another manager owns.
  const patched = await crds.patch(
    { name },
    { metadata: { resourceVersion }, spec: { conversion: conversion({ url: null, service: null, ...clientConfig }) } },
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
