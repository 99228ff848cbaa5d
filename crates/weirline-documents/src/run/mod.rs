//! Runs a pipeline over files of documents, on all cores and in input order.
//!
//! A [`Job`] joins three parts. The inputs cut their bytes into blocks of records. The driver gives
//! each block to a core, and hands the fates of its documents on in order. The destination writes
//! them to the outputs and the rejects file.

mod block;
mod documents;
mod driver;
mod error;
mod fates;
mod guard;
mod input;
mod job;
mod ledger;
mod lineage;
mod output;
mod record;
mod records;
mod reject;
mod routes;
mod spec;
mod state;
mod summary;
mod table;

pub use documents::{Documents, Read};
pub use driver::Stopper;
pub(crate) use driver::{Control, Destination, Driver, Settled, Source, Work};
pub use error::{RunError, Unfinished};
pub use job::{Job, Progress};
pub(crate) use output::Appender;
pub(crate) use output::{send_all, start_couriers};
pub use records::{Rejects, WholeRecord};
pub(crate) use routes::{Routed, Routes, takes};
pub use spec::{
    Delimiter, Encoding, InputFormat, InputSpec, OutputFormat, OutputSpec, ReadSettings,
};
pub use summary::{Counts, StateCounts, Summary};
pub(crate) use table::read_table;

/// The most bytes that one line of input may hold. A longer line is rejected, and kept whole.
pub const MAX_LINE_BYTES: usize = 128 << 20;

/// The most columns of a table that is read or written: as many as a spreadsheet has.
const MAX_COLUMNS: usize = 16_384;
