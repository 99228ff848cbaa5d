//! JSON as text: checked once, then read and changed in place without building a tree.

mod build;
mod equal;
mod scan;
mod string;
mod value;
mod walk;

pub use scan::{MAX_DEPTH, ParseError};
pub use value::Value;

pub(crate) use build::{List, pieces, push_canonical, push_quoted};
pub(crate) use scan::{is_number, scan_object, scan_value};
pub(crate) use value::{RAW_JSON, quote, unquote};
pub(crate) use walk::{Key, Member, Tags, WideTags, find, items, members};
