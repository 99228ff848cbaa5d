# Articles from a newsroom and a wire service, made ready for a search index.
name: news
stages:
  - id: drop-drafts
    discard: {}
    when: { equals: { status: draft } }
  - id: tidy-title
    trim: { from: title }
  - id: read-body
    html: { from: html, to: text }
  - id: find-section
    regex: { from: url, to: section, pattern: '^https://[^/]+/([a-z]+)/' }
  - id: parse-date
    date: { from: published, format: ['%d/%m/%Y %H:%M'] }
  - id: keywords
    remote: { from: text, to: keywords }
  - id: summarize
    script:
      source: |
        doc.words = doc.text.split(" ").len();
        doc.label = doc.section + ": " + doc.title;
  - id: fingerprint
    hash: { from: text, to: fingerprint }
  - id: clean-up
    remove: { fields: [html, status] }
outputs:
  - jsonl: { path: out.jsonl }
