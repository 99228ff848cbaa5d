//! The little that the store asks of a database. Its statements are written once, for all of them.

use super::{Result, StoreError};

/// A connection. Parameters are written `$1`, and all whole numbers have 64 bits.
pub(super) trait Sql: Send {
    fn begin(&mut self, access: Access) -> Result<()>;

    /// `signals` are for other servers, once it is committed.
    fn commit(&mut self, signals: &[super::Signal]) -> Result<()>;

    fn roll_back(&mut self);

    /// Runs `sql` once for each `width` parameters, and gives how many rows that changed. `found`
    /// gets each row with the number of its run.
    fn call(
        &mut self,
        sql: &'static str,
        parameters: &[Parameter<'_>],
        width: usize,
        found: &mut dyn FnMut(usize, Row),
    ) -> Result<u64>;

    /// Runs statements that make or change tables.
    fn define(&mut self, script: &str) -> Result<()>;

    /// The time that all servers on the database share, in milliseconds since 1970.
    fn now(&mut self) -> Result<i64>;
}

/// What a transaction does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    Read,
    /// It changes only leases, in rows that it locks itself, and uses no number and no count.
    Claim,
    /// A power cut may undo it, with all that came after it. That only repeats work.
    Write,
    /// It is on disk when it is committed, since someone will be told so.
    Durable,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Parameter<'a> {
    Null,
    Number(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

/// Makes an array of [`Parameter`]s.
macro_rules! with {
    ($($value:expr),* $(,)?) => { [$($crate::store::sql::Parameter::from($value)),*] };
}
pub(super) use with;

macro_rules! parameters_from {
    ($($type:ty => $make:expr;)*) => {$(
        impl<'a> From<$type> for Parameter<'a> {
            fn from(value: $type) -> Self {
                $make(value)
            }
        }
    )*};
}

parameters_from! {
    i64 => Self::Number;
    u32 => |number: u32| Self::Number(number.into());
    usize => |number| Self::Number(number as i64);
    bool => |flag: bool| Self::Number(flag.into());
    &'a str => Self::Text;
    &'a String => |text: &'a String| Self::Text(text);
    &'a [u8] => Self::Bytes;
    &'a Vec<u8> => |bytes: &'a Vec<u8>| Self::Bytes(bytes);
}

impl<T: Into<Self>> From<Option<T>> for Parameter<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

pub(super) enum Cell {
    Null,
    Number(i64),
    Text(String),
    Bytes(Vec<u8>),
}

/// Its cells are taken one after another, in the order of the statement's columns.
pub(super) struct Row(pub std::vec::IntoIter<Cell>);

impl Row {
    /// Without taking it.
    pub fn first_number(&self) -> Option<i64> {
        if let Cell::Number(number) = self.0.as_slice().first()? { Some(*number) } else { None }
    }

    pub fn maybe_number(&mut self) -> Option<i64> {
        if let Cell::Number(number) = self.0.next()? { Some(number) } else { None }
    }

    pub fn number(&mut self) -> i64 {
        self.maybe_number().unwrap_or_default()
    }

    pub fn small(&mut self) -> u32 {
        self.number().try_into().unwrap_or_default()
    }

    pub fn size(&mut self) -> usize {
        self.number().try_into().unwrap_or_default()
    }

    pub fn flag(&mut self) -> bool {
        self.number() != 0
    }

    pub fn maybe_text(&mut self) -> Option<String> {
        if let Cell::Text(text) = self.0.next()? { Some(text) } else { None }
    }

    pub fn text(&mut self) -> String {
        self.maybe_text().unwrap_or_default()
    }

    pub fn bytes(&mut self) -> Vec<u8> {
        if let Some(Cell::Bytes(bytes)) = self.0.next() { bytes } else { Vec::new() }
    }

    pub fn decoded<T: serde::de::DeserializeOwned>(&mut self) -> Result<T> {
        decode(&self.bytes())
    }
}

pub(super) fn encode<T: serde::Serialize + ?Sized>(value: &T) -> Vec<u8> {
    let size = postcard::serialize_with_flavor(value, postcard::ser_flavors::Size::default());
    postcard::to_extend(value, Vec::with_capacity(size.unwrap_or_default()))
        .expect("what is stored has only fields that postcard can write")
}

pub(super) fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(StoreError::damaged)
}

impl dyn Sql + '_ {
    /// Gives how many rows it changed.
    pub fn run<const N: usize>(
        &mut self,
        sql: &'static str,
        with: [Parameter<'_>; N],
    ) -> Result<u64> {
        self.call(sql, &with, N, &mut |_, _| {})
    }

    pub fn run_each<'a, const N: usize>(
        &mut self,
        sql: &'static str,
        sets: impl IntoIterator<Item = [Parameter<'a>; N]>,
    ) -> Result<u64> {
        match &Vec::from_iter(sets)[..] {
            [] => Ok(0),
            sets => self.call(sql, sets.as_flattened(), N, &mut |_, _| {}),
        }
    }

    pub fn rows<const N: usize>(
        &mut self,
        sql: &'static str,
        with: [Parameter<'_>; N],
    ) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.call(sql, &with, N, &mut |_, row| rows.push(row))?;
        Ok(rows)
    }

    pub fn row<const N: usize>(
        &mut self,
        sql: &'static str,
        with: [Parameter<'_>; N],
    ) -> Result<Option<Row>> {
        Ok(self.rows(sql, with)?.pop())
    }

    /// Gives each row with the position of its set.
    pub fn rows_each<'a, const N: usize>(
        &mut self,
        sql: &'static str,
        sets: impl IntoIterator<Item = [Parameter<'a>; N]>,
    ) -> Result<Vec<(usize, Row)>> {
        let (sets, mut rows) = (Vec::from_iter(sets), Vec::new());
        if !sets.is_empty() {
            self.call(sql, sets.as_flattened(), N, &mut |at, row| rows.push((at, row)))?;
        }
        Ok(rows)
    }
}
