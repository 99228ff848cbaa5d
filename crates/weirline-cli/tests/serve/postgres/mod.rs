//! Servers on a real PostgreSQL, and a real OpenSearch behind them. To run these:
//!
//! ```sh
//! export WEIRLINE_POSTGRES_URL=$(.ci/postgres start) WEIRLINE_OPENSEARCH_URL=$(.ci/opensearch start)
//! cargo test --workspace --all-features --test serve -- --ignored postgres::
//! ```

mod connecting;
mod database;
mod fencing;
mod index;
mod load;
mod mishaps;
mod mistakes;
mod moving;
mod relay;
mod together;
