//! Uids, and the generators that make them.

mod tsid;

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use smol_str::{SmolStr, ToSmolStr};
use svix_ksuid::KsuidLike;

pub use tsid::Tsid;

/// Identifies a run, a call or an object. A number equals its decimal text.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Uid(Form);

// A number stays one, so that indexing formats nothing.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Form {
    Number(u64),
    Text(SmolStr),
}

impl Uid {
    /// The uid of the only object of a pipeline without indexers.
    pub const PAYLOAD: Self = Self(Form::Text(SmolStr::new_inline("payload")));

    /// The uid as a number, if it is one.
    pub fn as_u64(&self) -> Option<u64> {
        match self.0 {
            Form::Number(number) => Some(number),
            Form::Text(_) => None,
        }
    }
}

impl From<&str> for Uid {
    fn from(text: &str) -> Self {
        let plain = text == "0" || matches!(text.as_bytes().first(), Some(b'1'..=b'9'));
        let number = plain.then(|| text.parse().ok()).flatten();
        Self(number.map_or_else(|| Form::Text(text.into()), Form::Number))
    }
}

impl From<&String> for Uid {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for Uid {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&Uid> for Uid {
    fn from(uid: &Uid) -> Self {
        uid.clone()
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Uid {
            #[inline]
            fn from(number: $integer) -> Self {
                Self(u64::try_from(number).map_or_else(|_| Form::Text(number.to_smolstr()), Form::Number))
            }
        }
    )*};
}
from_integers!(u16, u32, u64, u128, usize, i32, i64);

impl PartialEq<str> for Uid {
    fn eq(&self, text: &str) -> bool {
        match &self.0 {
            Form::Number(number) => number.to_smolstr() == text,
            Form::Text(own) => own == text,
        }
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Number(number) => number.fmt(f),
            Form::Text(text) => text.fmt(f),
        }
    }
}

impl fmt::Debug for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.to_smolstr())
    }
}

impl Serialize for Uid {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Makes uids. A closure from `SystemTime` to [`Uid`] is one too.
pub trait UidGenerator: Send + Sync + 'static {
    /// A new uid for something that began at `at`.
    fn generate(&self, at: SystemTime) -> Uid;
}

impl<F: Fn(SystemTime) -> Uid + Send + Sync + 'static> UidGenerator for F {
    fn generate(&self, at: SystemTime) -> Uid {
        self(at)
    }
}

/// A pipeline's uid generator, as its components get it.
pub struct Uids(pub(crate) Box<dyn UidGenerator>);

impl Uids {
    /// A new uid.
    pub fn generate(&self) -> Uid {
        self.generate_at(SystemTime::now())
    }

    pub(crate) fn generate_at(&self, at: SystemTime) -> Uid {
        self.0.generate(at)
    }
}

fn unix_time(at: SystemTime) -> Duration {
    at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

/// KSUIDs, the default: 27 characters of base 62 that sort by the second.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ksuid;

impl UidGenerator for Ksuid {
    fn generate(&self, at: SystemTime) -> Uid {
        const EPOCH: u64 = 1_400_000_000;
        let seconds = unix_time(at).as_secs().saturating_sub(EPOCH);
        svix_ksuid::Ksuid::new_raw(seconds.try_into().unwrap_or(u32::MAX), None).to_base62().into()
    }
}

/// ULIDs: 26 characters of base 32 that sort by the millisecond.
#[cfg(feature = "ulid")]
#[derive(Clone, Copy, Debug, Default)]
pub struct Ulid;

#[cfg(feature = "ulid")]
impl UidGenerator for Ulid {
    fn generate(&self, at: SystemTime) -> Uid {
        ulid::Ulid::from_datetime(at).to_string().into()
    }
}

/// Random UUIDs.
#[cfg(feature = "uuid")]
#[derive(Clone, Copy, Debug, Default)]
pub struct UuidV4;

#[cfg(feature = "uuid")]
impl UidGenerator for UuidV4 {
    fn generate(&self, _: SystemTime) -> Uid {
        uuid::Uuid::new_v4().to_string().into()
    }
}

/// UUIDs that sort by the millisecond.
#[cfg(feature = "uuid")]
#[derive(Clone, Copy, Debug, Default)]
pub struct UuidV7;

#[cfg(feature = "uuid")]
impl UidGenerator for UuidV7 {
    fn generate(&self, at: SystemTime) -> Uid {
        let time = unix_time(at);
        let time = uuid::Timestamp::from_unix(uuid::NoContext, time.as_secs(), time.subsec_nanos());
        uuid::Uuid::new_v7(time).to_string().into()
    }
}
