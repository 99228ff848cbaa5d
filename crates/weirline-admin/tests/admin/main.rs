//! The page's routes, as a browser meets them.

mod access;
mod listing;
mod page;
mod runs;
mod serving;
mod support;
