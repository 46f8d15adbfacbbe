import {
  celEnv,
  celFunc,
  celMethod,
  CelScalar,
  isCelError,
  isCelList,
  isCelMap,
  listType,
  type CelEnv,
  type CelFunc,
  type CelList,
  type CelValue,
} from '@bufbuild/cel'
import { strings } from '@bufbuild/cel/ext'
import { parseQuantity } from '../../object/units.js'
import { goRegex } from '../regex.js'
import { INT64 } from '../value-type.js'
import { unorderedLists } from './values.js'

const { BOOL, DOUBLE, DYN, INT, STRING } = CelScalar
const LIST = listType(DYN)
const standard = celEnv().funcs

/** Applies one of CEL's own operators. */
function operate(operator: string, left: CelValue, right: CelValue): CelValue {
  const result = standard.find(operator)?.call(0, undefined, [left, right])
  if (result === undefined || isCelError(result)) throw result ?? new Error(`no overload of ${operator} applies`)
  return result
}

function same(left: CelValue, right: CelValue | undefined): boolean {
  if (isCelList(left) && isCelList(right)) {
    if (left.size !== right.size) return false
    return unorderedLists.has(left)
      ? containsAll(left, right) && containsAll(right, left)
      : [...left].every((item, i) => same(item, right.get(i)))
  }
  if (isCelMap(left) && isCelMap(right))
    return left.size === right.size && [...left].every(([key, value]) => same(value, right.get(key)))
  if (typeof left === 'string') return left === right
  return right !== undefined && operate('_==_', left, right) === true
}

function contains(list: CelList, wanted: CelValue): boolean {
  return [...list].some((item) => same(item, wanted))
}

function containsAll(list: CelList, wanted: CelList): boolean {
  return [...wanted].every((item) => contains(list, item))
}

function extreme(list: CelList, operator: string): CelValue {
  if (list.size === 0) throw new Error('invalid argument: the list is empty')
  return [...list].reduce((best, item) => (operate(operator, item, best) === true ? item : best))
}

/** Standard functions that behave otherwise on a server. */
const corrections = [
  celFunc('_==_', [DYN, DYN], BOOL, same),
  celFunc('_!=_', [DYN, DYN], BOOL, (left, right) => !same(left, right)),
  celFunc('_+_', [LIST, LIST], LIST, (left, right) => {
    if (unorderedLists.has(left)) throw new Error('crdshift cannot merge sets or lists with keys')
    return [...left, ...right]
  }),
  // JavaScript would also read "", " 1" and "0x1".
  celFunc('int', [STRING], INT, (text) => {
    const value = /^[+-]?\d+$/.test(text) ? BigInt(text) : undefined
    if (value === undefined || value < INT64.least || value > INT64.most)
      throw new Error('invalid argument: not an integer')
    return value
  }),
]

function findAll(text: string, pattern: string, limit = -1n): string[] {
  const matcher = goRegex(pattern).matcher(text)
  const found: string[] = []
  while ((limit < 0n || found.length < limit) && matcher.find()) found.push(matcher.group() ?? '')
  return found
}

const regexes = [
  celMethod('find', STRING, [STRING], STRING, function (pattern) {
    return findAll(this, pattern, 1n)[0] ?? ''
  }),
  celMethod('findAll', STRING, [STRING], LIST, function (pattern) {
    return findAll(this, pattern)
  }),
  celMethod('findAll', STRING, [STRING, INT], LIST, function (pattern, limit) {
    return findAll(this, pattern, limit)
  }),
]

const lists = [
  celMethod('isSorted', LIST, [], BOOL, function () {
    return [...this].every((item, i) => i === 0 || operate('_<=_', this.get(i - 1) ?? null, item) === true)
  }),
  celMethod('sum', LIST, [], DYN, function () {
    return this.size === 0 ? 0n : [...this].reduce((total, item) => operate('_+_', total, item))
  }),
  celMethod('min', LIST, [], DYN, function () {
    return extreme(this, '_<_')
  }),
  celMethod('max', LIST, [], DYN, function () {
    return extreme(this, '_>_')
  }),
  celMethod('indexOf', LIST, [DYN], INT, function (wanted) {
    return BigInt([...this].findIndex((item) => same(item, wanted)))
  }),
  celMethod('lastIndexOf', LIST, [DYN], INT, function (wanted) {
    return BigInt([...this].findLastIndex((item) => same(item, wanted)))
  }),
  celFunc('sets.contains', [LIST, LIST], BOOL, containsAll),
  celFunc('sets.equivalent', [LIST, LIST], BOOL, (a, b) => containsAll(a, b) && containsAll(b, a)),
  celFunc('sets.intersects', [LIST, LIST], BOOL, (a, b) => [...b].some((item) => contains(a, item))),
]

// A quantity is a plain, very long int. The server has checked each rule's types, so none can mistake it for one.
const ONE = parseQuantity('1') ?? 1n

function isQuantity(text: string): boolean {
  if (parseQuantity(text) !== undefined) return true
  // The server also reads some odd spellings, such as a unit alone.
  if (text !== '' && /^[+-]?\d*\.?\d*([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$/.test(text.slice(0, 200)))
    throw new Error('crdshift cannot read this quantity')
  return false
}

function quantity(text: string): bigint {
  if (!isQuantity(text)) throw new Error('invalid argument: not a quantity')
  return parseQuantity(text) ?? 0n
}

const compare = (a: bigint, b: bigint): bigint => BigInt(a > b) - BigInt(a < b)

const quantities = [
  celFunc('quantity', [STRING], INT, quantity),
  celFunc('isQuantity', [STRING], BOOL, isQuantity),
  celMethod('compareTo', INT, [INT], INT, function (other) {
    return compare(this, other)
  }),
  celMethod('isGreaterThan', INT, [INT], BOOL, function (other) {
    return this > other
  }),
  celMethod('isLessThan', INT, [INT], BOOL, function (other) {
    return this < other
  }),
  celMethod('asApproximateFloat', INT, [], DOUBLE, function () {
    return Number(this) / Number(ONE)
  }),
]

/** Enough for `optionalOldSelf`, where we bind an absent `oldSelf` to null. */
const optionals = [
  celMethod('hasValue', DYN, [], BOOL, function () {
    return this !== null
  }),
  celMethod('value', DYN, [], DYN, function () {
    if (this === null) throw new Error('invalid argument: there is no old value')
    return this
  }),
  celMethod('orValue', DYN, [DYN], DYN, function (fallback) {
    return this ?? fallback
  }),
]

const funcs: CelFunc[] = [...strings, ...corrections, ...regexes, ...lists, ...quantities, ...optionals]

/** CEL with the commonly used parts of Kubernetes' libraries. A rule that calls anything else goes unchecked. */
export const kubernetesCel: CelEnv = celEnv({ funcs, re2: { compile: goRegex } })
