apiVersion: v2
name: crdshift
description: Conversion and admission webhooks, and storage migration, for custom resources
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.29.0-0'
keywords: [crd, conversion-webhook, storage-version, migration]
