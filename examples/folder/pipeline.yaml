name: handbook
stages:
  - extract: { to: text, metadata: meta }
  - copy: { from: meta.title, to: title }
  - remove: { fields: [meta] }
  - chunk: { from: text, size: 100, overlap: 0 }
outputs:
  - opensearch: { url: '${OPENSEARCH}', index: handbook, mapping: mapping.json }
