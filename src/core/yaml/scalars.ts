export type ScalarValue = null | boolean | number | bigint | string

/** No keyword is longer than five letters, or starts with one of these. */
const SURELY_TEXT = /^(?:[a-eg-mp-su-xz]|[a-z].{5})/i
const NULL = /^(?:~|null|Null|NULL|)$/
const TRUE = /^(?:y|Y|yes|Yes|YES|on|On|ON|true|True|TRUE)$/
const FALSE = /^(?:n|N|no|No|NO|off|Off|OFF|false|False|FALSE)$/
const NOT_FINITE = /^(?:[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/
const INTEGER = /^[-+]?(?:0x[\da-f]+|0o?[0-7]+|0b[01]+|0|[1-9]\d*)$/i
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i

/**
 * What kubectl makes of text without quotes. That is neither YAML 1.1 nor 1.2: `yes` and `0644` are read as in the
 * first, and `1:30`, dates and `0o644` as in the second.
 */
export function readPlain(text: string): ScalarValue {
  if (SURELY_TEXT.test(text)) return text
  if (NULL.test(text)) return null
  if (TRUE.test(text)) return true
  if (FALSE.test(text)) return false
  if (NOT_FINITE.test(text)) return NaN
  if (!/^(?:[-+\d]|\.\d)/.test(text)) return text
  const digits = text.replaceAll('_', '')
  if (!INTEGER.test(digits) && !FLOAT.test(digits)) return text
  const unsigned = digits.replace(/^[-+]/, '').replace(/^0(?=[0-7]+$)/, '0o')
  const magnitude = Number(unsigned)
  if (!Number.isFinite(magnitude)) return text
  const negative = digits.startsWith('-') && magnitude !== 0
  if (INTEGER.test(digits) && !Number.isSafeInteger(magnitude)) return negative ? -BigInt(unsigned) : BigInt(unsigned)
  return negative ? -magnitude : magnitude
}
