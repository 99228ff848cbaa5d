//! The store's format, and the steps that lead to it.

use super::sql::{Access, Sql, with};
use super::{Result, StoreError};

/// The step at position N takes a store of format N to the next. A released step never changes.
pub(super) const MIGRATIONS: [&str; 2] =
    [include_str!("format-1.sql"), include_str!("format-2.sql")];

/// `next` is the counter that all sequence numbers, tasks and offers come from.
const ROOT: &str = "
    CREATE TABLE IF NOT EXISTS store (format INTEGER NOT NULL, next INTEGER NOT NULL);
    INSERT INTO store SELECT 0, 1 WHERE NOT EXISTS (SELECT 1 FROM store);";

/// Brings the store to the format of the last of `migrations`, in one transaction.
pub(super) fn migrate(sql: &mut dyn Sql, migrations: &[&str]) -> Result<()> {
    sql.begin(Access::Durable)?;
    let migrated = apply(sql, migrations).and_then(|()| sql.commit(&[]));
    migrated.inspect_err(|_| sql.roll_back())
}

fn apply(sql: &mut dyn Sql, migrations: &[&str]) -> Result<()> {
    sql.define(ROOT)?;
    let found = sql.row("SELECT format FROM store", with![])?.map_or(0, |mut row| row.size());
    check(found, migrations.len())?;
    for (format, script) in (1usize..).zip(migrations).skip(found) {
        sql.define(script)?;
        sql.run("UPDATE store SET format = $1", with![format])?;
    }
    Ok(())
}

pub(super) fn check(found: usize, known: usize) -> Result<()> {
    if found <= known {
        return Ok(());
    }
    Err(StoreError(format!(
        "the store has format {found}, and this build of Weirline knows only up to {known}; run a \
         newer one, or choose another store with --data"
    )))
}
