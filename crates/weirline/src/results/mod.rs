//! Where results are kept, and how they are read and traced.

pub(crate) mod ledger;
pub(crate) mod lineage;
pub(crate) mod output;
pub(crate) mod store;
pub(crate) mod view;
