//! Moves a store from SQLite into PostgreSQL.

use std::fs;
use std::path::Path;

use super::postgres::{Address, Postgres};
use super::sql::{Access, Cell, Parameter, Sql, with};
use super::sqlite::{self, DATABASE, MOVED, Sqlite};
use super::{Result, StoreError, format};

/// Rows go over when they hold this much.
const BATCH_BYTES: usize = 8 << 20;

/// Copies all of the store in `folder` in one transaction, and gives how many documents it has
/// received. The folder then keeps the old file under another name, and cannot be served.
pub(crate) fn move_store(folder: &Path, url: &str) -> Result<u64> {
    if !folder.join(DATABASE).exists() && !folder.join(MOVED).exists() {
        return Err(StoreError(format!(
            "{} holds no store; name the folder that --data names",
            folder.display()
        )));
    }
    let _locked = sqlite::lock_folder(folder)?;
    let (mut from, mut to) = (Sqlite::open(folder, 8)?, Postgres::open(&Address::parse(url)?, 0)?);
    format::migrate(&mut from, &format::MIGRATIONS)?;
    format::migrate(&mut to, &format::MIGRATIONS)?;
    to.begin(Access::Durable)?;
    let received = copy(&mut from, &mut to)?;
    // Closing the last connection folds the log into the file.
    drop(from);

    // Before the commit, so that no crash leaves two stores that would both deliver.
    let rename = |old, new| fs::rename(folder.join(old), folder.join(new));
    rename(DATABASE, MOVED)
        .map_err(|why| StoreError(format!("cannot rename {DATABASE}: {why}")))?;
    to.commit(&[]).map(|()| received).map_err(|why| {
        StoreError(format!(
            "{why}; if the database is still empty, rename {MOVED} to {DATABASE} and try again"
        ))
    })
}

fn copy(from: &mut dyn Sql, to: &mut dyn Sql) -> Result<u64> {
    if to.row("SELECT pipeline FROM pipelines LIMIT 1", with![])?.is_some() {
        let why = "the database holds a store already, and two cannot be merged; name an empty one";
        return Err(StoreError(why.into()));
    }
    to.run("DELETE FROM store", with![])?;
    let tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
    for table in from.rows(tables, with![])?.into_iter().map(|mut row| row.text()) {
        let copied = copy_table(from, to, &table)?;
        let count = to.row(format!("SELECT count(*) FROM {table}").leak(), with![])?;
        if count.map(|mut row| row.size()) != Some(copied) {
            return Err(StoreError(format!(
                "the rows of `{table}` did not all arrive, so nothing was moved"
            )));
        }
    }
    // No server has what its runners had taken, and their time may lie ahead on another clock.
    to.run("UPDATE runners SET until = 0", with![])?;
    let received = from.row("SELECT sum(amount) FROM counts WHERE name = 'received'", with![])?;
    Ok(received.map_or(0, |mut row| row.number().unsigned_abs()))
}

/// Gives how many rows it has. The statements are leaked, which a command can afford.
fn copy_table(from: &mut dyn Sql, to: &mut dyn Sql, table: &str) -> Result<usize> {
    let columns = from.rows("SELECT name FROM pragma_table_info($1)", with![table])?.len();
    let values = Vec::from_iter((1..=columns).map(|at| format!("${at}"))).join(", ");
    let insert = &*format!("INSERT INTO {table} VALUES ({values})").leak();
    let mut flush = |cells: &mut Vec<Cell>| {
        let parameters = Vec::from_iter(cells.iter().map(|cell| match cell {
            Cell::Null => Parameter::Null,
            Cell::Number(number) => Parameter::Number(*number),
            Cell::Text(text) => Parameter::Text(text),
            Cell::Bytes(bytes) => Parameter::Bytes(bytes),
        }));
        let sent = to.call(insert, &parameters, columns, &mut |_, _| {});
        cells.clear();
        sent.map(drop)
    };
    let (mut cells, mut bytes, mut rows, mut sent) = (Vec::new(), 0, 0, Ok(()));
    from.call(format!("SELECT * FROM {table}").leak(), &[], 0, &mut |_, row| {
        if sent.is_ok() {
            let size = |cell: &Cell| 32 + if let Cell::Bytes(it) = cell { it.len() } else { 0 };
            (rows, bytes) = (rows + 1, bytes + row.0.as_slice().iter().map(size).sum::<usize>());
            cells.extend(row.0);
            if bytes >= BATCH_BYTES {
                (sent, bytes) = (flush(&mut cells), 0);
            }
        }
    })?;
    sent.and_then(|()| flush(&mut cells)).map(|()| rows)
}
