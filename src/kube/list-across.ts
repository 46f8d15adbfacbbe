import type { LiveObject } from '../object/types.js'
import { hasStatus } from './errors.js'
import type { Page, Resource } from './resource.js'

/**
 * Pages through the metadata of a resource's objects, given that resource at one or more versions. One object that
 * cannot be converted fails its whole page, so a page that one version cannot list is asked of the next.
 */
export async function* metadataPages(versions: readonly Resource[]): AsyncGenerator<Page<LiveObject>> {
  let next: Promise<Page<LiveObject>> | undefined = firstToAnswer(versions, undefined)
  while (next) {
    const page: Page<LiveObject> = await next
    // The next page loads while this one is worked on. Its failure is met when it is awaited.
    next = page.cursor ? firstToAnswer(versions, page.cursor) : undefined
    next?.catch(() => undefined)
    yield page
  }
}

async function firstToAnswer(versions: readonly Resource[], cursor: string | undefined): Promise<Page<LiveObject>> {
  const errors: unknown[] = []
  for (const version of versions) {
    try {
      return await version.page({ cursor, metadataOnly: true })
    } catch (error) {
      if (!hasStatus(error, 500)) throw error
      errors.push(error)
    }
  }
  throw errors[0]
}
