//! Tells the planner when a table that it takes for empty has filled.
//!
//! For an empty table all indexes cost the same, so a plan may read all of the wrong one for each
//! row. The database would only notice within a minute, which is long under the store's lock.

/// Those in which a look-up could use several indexes.
const TABLES: [&str; 2] = ["entries", "letters"];
const ROWS_BETWEEN_LOOKS: u64 = 1000;

/// For each table, the rows that this connection has added since it last looked.
#[derive(Default)]
pub(super) struct Growth([u64; TABLES.len()]);

impl Growth {
    pub fn note(&mut self, sql: &str, rows: u64) {
        let table = sql.strip_prefix("INSERT INTO ").and_then(|rest| rest.split(' ').next());
        if let Some(at) = TABLES.iter().position(|own| Some(*own) == table) {
            self.0[at] += rows;
        }
    }

    /// What to run after a commit, if anything.
    pub fn script(&mut self) -> Option<String> {
        let mut tables = TABLES.iter().zip(&mut self.0);
        let (table, rows) = tables.find(|(_, rows)| **rows >= ROWS_BETWEEN_LOOKS)?;
        *rows = 0;
        Some(format!(
            "DO $$ BEGIN
                IF (SELECT reltuples BETWEEN 0 AND 100 FROM pg_class WHERE oid = '{table}'::regclass) THEN
                    SET LOCAL default_statistics_target = 10; ANALYZE (SKIP_LOCKED) {table};
                END IF;
            END $$"
        ))
    }
}
