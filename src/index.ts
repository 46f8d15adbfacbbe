// Clusters
export { connect, type Client } from './kube/client.js'
export type { ConnectOptions } from './kube/connection.js'
export { hasStatus } from './kube/errors.js'
export { CrdshiftError } from './object/errors.js'
export type { Json, JsonObject } from './object/json.js'
export type { KubeObject, LiveObject } from './object/types.js'

// The jobs of the commands
export { check, migrate, rescue, upgrade } from './library/clusters.js'
export { convert, type ConvertEvent, type ConvertOptions, type ConvertResult } from './library/convert.js'
export { loadPacks } from './library/load-packs.js'
export { verify, type VerifyEvent, type VerifyOptions } from './library/verify.js'
export { status, type CrdStatus } from './status/status.js'
export type { CheckEvent, CheckOptions } from './check/check.js'
export type { CheckReport } from './check/report.js'
export type { MigrationEvent, MigrationResult } from './migration/events.js'
export type { MigrateOptions } from './migration/options.js'
export type { RescueEvent, RescueOptions, RescueResult } from './rescue/rescue.js'
export type { UpgradeEvent, UpgradeOptions, UpgradeResult } from './upgrade/upgrade.js'
export type { VerifyReport } from './verify/report.js'

// Declaring a pack
export { definePack, type Pack } from './pack/pack.js'
export * from './conversion/builders.js'
export type { Conversion, FunctionStep, Step, StepContext } from './conversion/steps.js'
export type { AdmissionContext, AdmissionRule, RuleResult as Finding } from './admission/rule.js'
export type { UpgradeCheck } from './pack/upgrade-check.js'
export type { Referrer, RevisionFamily, RevisionUse } from './pack/revision-family.js'
export type { Succession } from './pack/succession.js'
export { nearest } from './object/text.js'

// Writing a pack's controllers
export type { Resource, ResourceType } from './kube/resource.js'
export type { Informer } from './runtime/informer.js'
export type { Manager } from './runtime/manager.js'
export type { WorkQueue } from './runtime/queue.js'
export { revisionStore, type RevisionStore } from './revisions/store.js'
export { successionStore, type SuccessionStore } from './succession/store.js'
