-- For the documents that finished last.
CREATE INDEX finished_by_time ON finished (pipeline, finished_at, batch);
CREATE INDEX letters_by_time ON letters (pipeline, died_at, sequence);
