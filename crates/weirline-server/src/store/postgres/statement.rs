//! Runs a statement for many sets of parameters in one round trip.

use bytes::BytesMut;
use futures_util::stream::{self, StreamExt, TryStreamExt};
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Statement};

use crate::store::Result;
use crate::store::sql::{Cell, Parameter, Row};

/// Statements that are on their way before the first has been answered.
const IN_FLIGHT: usize = 512;
/// The database copies an array several times, which then costs more than a statement does.
const LARGE_BYTES: usize = 32 << 10;

pub(super) struct Prepared {
    single: Statement,
    /// The same over arrays of parameters.
    joined: Option<Statement>,
}

impl Prepared {
    pub async fn new(client: &Client, sql: &str) -> Result<Self> {
        let sql = ["$2", "$3"].iter().fold(sql.to_owned(), |sql, it| {
            sql.replace(&format!("instr(keys, {it})"), &format!("position({it} IN keys)"))
        });
        let single = client.prepare(&sql).await?;
        let joined = match joined(&sql, single.params()) {
            Some(sql) => Some(client.prepare(&sql).await?),
            None => None,
        };
        Ok(Self { single, joined })
    }

    pub async fn call(
        &self,
        client: &Client,
        parameters: &[Parameter<'_>],
        width: usize,
        found: &mut dyn FnMut(usize, Row),
    ) -> Result<u64> {
        let runs = parameters.len().checked_div(width).unwrap_or(1);
        let is_large =
            |it: &Parameter<'_>| matches!(it, Parameter::Bytes(it) if it.len() > LARGE_BYTES);
        let joins = runs > 1 && !parameters.iter().any(is_large);
        if let Some(joined) = self.joined.as_ref().filter(|_| joins) {
            let columns =
                (0..width).map(|at| Vec::from_iter(parameters[at..].iter().step_by(width)));
            let (mut rows, changed) = run(client, joined, columns).await?;
            let mut numbered = Vec::from_iter(rows.drain(..).map(|mut row| (row.size() - 1, row)));
            numbered.sort_by_key(|(run, _)| *run);
            numbered.into_iter().for_each(|(run, row)| found(run, row));
            return Ok(changed);
        }
        let calls =
            (0..runs).map(|at| run(client, &self.single, parameters[at * width..][..width].iter()));
        let (mut replies, mut changed) = (stream::iter(calls).buffered(IN_FLIGHT).enumerate(), 0);
        while let Some((run, reply)) = replies.next().await {
            let (rows, count) = reply?;
            rows.into_iter().for_each(|row| found(run, row));
            changed += count;
        }
        Ok(changed)
    }
}

async fn run(
    client: &Client,
    statement: &Statement,
    parameters: impl ExactSizeIterator<Item: ToSql>,
) -> Result<(Vec<Row>, u64)> {
    let mut reply = std::pin::pin!(client.query_raw(statement, parameters).await?);
    let mut rows = Vec::new();
    while let Some(row) = reply.try_next().await? {
        let cells = row.columns().iter().enumerate().map(|(at, column)| match *column.type_() {
            Type::INT4 => {
                row.try_get(at).map(|it: Option<i32>| it.map(|it| Cell::Number(it.into())))
            }
            Type::TEXT => row.try_get(at).map(|it: Option<_>| it.map(Cell::Text)),
            Type::BYTEA => row.try_get(at).map(|it: Option<_>| it.map(Cell::Bytes)),
            _ => row.try_get(at).map(|it: Option<_>| it.map(Cell::Number)),
        });
        let cells = cells.map(|cell| Ok(cell?.unwrap_or(Cell::Null)));
        rows.push(Row(cells.collect::<Result<Vec<_>>>()?.into_iter()));
    }
    Ok((rows, reply.rows_affected().unwrap_or_default()))
}

/// The statement with an array for each parameter. A query's rows start with the number of their
/// set, from 1.
fn joined(sql: &str, types: &[Type]) -> Option<String> {
    let list = |item: &dyn Fn(usize, &Type) -> String| {
        Vec::from_iter((1..).zip(types).map(|(at, it)| item(at, it))).join(", ")
    };
    let (arrays, names) =
        (list(&|at, it| format!("${at}::{it}[]")), list(&|at, _| format!("p{at}")));
    let sets = format!("unnest({arrays}) WITH ORDINALITY AS sets({names}, run)");
    let sql = sql.replace('$', "sets.p");
    // A limit cannot come from an array.
    if types.is_empty() || sql.contains("RETURNING") || sql.contains("LIMIT sets.") {
        return None;
    }
    if sql.starts_with("SELECT") {
        // `OFFSET` keeps it a look-up for each set, as a lock on its rows does.
        let fence = if sql.contains("FOR UPDATE") { "" } else { "OFFSET 0" };
        return Some(format!("SELECT sets.run, own.* FROM {sets}, LATERAL ({sql} {fence}) AS own"));
    }
    if !sql.starts_with("INSERT") {
        let (start, condition) = sql.split_once("WHERE ")?;
        let with = if start.starts_with("UPDATE") { "FROM" } else { "USING" };
        return Some(format!("{start} {with} {sets} WHERE {}", as_range(condition)?));
    }
    let (start, (values, end)) = sql
        .split_once("VALUES (")
        .and_then(|(start, rest)| Some((start, rest.split_once(')')?)))?;
    Some(format!("{start} SELECT {values} FROM {sets} {end}"))
}

/// A condition on one key or on a range of keys, as a range. The only plan for that is a look-up for
/// each set, while for an equality the statistics of an empty table can lead to a scan of all of it.
fn as_range(condition: &str) -> Option<String> {
    match condition.split_once(' ')? {
        (key, "= sets.p1") => Some(format!("{key} BETWEEN sets.p1 AND sets.p1")),
        (_, rest) => rest.starts_with(">= sets.p1 AND").then(|| condition.to_owned()),
    }
}

impl ToSql for Parameter<'_> {
    fn to_sql(
        &self,
        ty: &Type,
        out: &mut BytesMut,
    ) -> std::result::Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match *self {
            Self::Null => Ok(IsNull::Yes),
            Self::Number(number) => number.to_sql_checked(ty, out),
            Self::Bytes(bytes) => bytes.to_sql_checked(ty, out),
            // Only names are text, and PostgreSQL's text has no room for this one character.
            Self::Text(text) if text.contains('\0') => {
                text.replace('\0', "\u{FFFD}").to_sql_checked(ty, out)
            }
            Self::Text(text) => text.to_sql_checked(ty, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
