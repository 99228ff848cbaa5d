# Tidies a news export for a search index.
name: news
stages:
  - id: drop-drafts
    discard: {}
    when: { equals: { status: draft } }
  - set: { fields: { source: newsroom } }
  - copy: { from: desk.name, to: section }
  - regex: { from: url, to: host, pattern: '^https?://([^/]+)' }
  - date: { from: published, format: '%d/%m/%Y %H:%M', zone: Europe/Stockholm }
  - hash: { from: url, to: fingerprint, algorithm: md5 }
  - remove: { fields: [status, desk] }
tests:
  - name: an article is tidied
    input: { id: n1, url: 'https://news.example.org/weir', desk: { name: local }, status: live }
    expect:
      fields: { host: news.example.org, section: local, source: newsroom }
      absent: [status, desk]
  - name: summer time is two hours ahead of UTC
    input: { published: '02/07/2026 18:05' }
    expect:
      document: { published: '2026-07-02T16:05:00Z', source: newsroom }
  - name: a draft is dropped
    input: { status: draft }
    expect:
      discarded: { by: drop-drafts }
  - name: a date in words is rejected
    input: { published: yesterday }
    expect:
      rejected: { by: date, cause: not a date }
