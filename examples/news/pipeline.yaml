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
