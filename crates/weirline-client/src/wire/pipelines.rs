//! Pipelines, their counts and their versions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Json, Problem};

/// The pipelines of a server.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Pipelines {
    /// In the order in which the server was given them.
    pub pipelines: Vec<Stats>,
}

/// A pipeline's counts, over all servers on the store.
/// `received` = `delivered` + `discarded` + `dead` + `pending`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Stats {
    /// The pipeline's name.
    pub name: String,
    /// The version on which documents now start.
    pub version: u32,
    /// Whether it is paused: it accepts documents and answers, and starts and hands out nothing.
    pub paused: bool,
    /// Documents that were accepted.
    pub received: u64,
    /// Those that every output has accepted.
    pub delivered: u64,
    /// Those dropped on purpose, with the dead letters that were removed.
    pub discarded: u64,
    /// The dead letters.
    pub dead: u64,
    /// Those that have not finished.
    pub pending: u64,
    /// Of the pending, those that no stage has seen.
    pub unstarted: u64,
    /// The `remote` and `pool` stages.
    pub stages: Vec<Backlog>,
    /// The workers that hold leases, or that this server has heard from in the last five minutes.
    pub workers: Vec<Worker>,
    /// What keeps this server from delivering, if anything does.
    pub problem: Option<String>,
}

/// What waits at a `remote` or `pool` stage.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Backlog {
    /// The stage's id.
    pub stage: String,
    /// The documents and children that are there.
    pub waiting: u64,
    /// How many of them a worker has.
    pub leased: u64,
}

/// All workers of one name.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Worker {
    /// The name.
    pub name: String,
    /// How many leases they hold.
    pub leases: u64,
    /// When the first of those runs out.
    pub first_lease_ends_at: Option<i64>,
    /// When this server last heard from one.
    pub seen_at: Option<i64>,
}

/// A pipeline file to check or apply.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Draft {
    /// The YAML.
    pub text: String,
    /// The version that it was edited from. It is refused if another has been applied since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub based_on: Option<u32>,
}

/// A pipeline file that is valid.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Checked {
    /// The version that it is, once applied.
    pub version: Option<u32>,
    /// Whether it differs from the version that was running.
    pub changed: bool,
    /// What is allowed, but surely a mistake.
    pub warnings: Vec<Problem>,
}

/// Makes an earlier version's file the next version.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rollback {
    /// That version. Default: the one before the newest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<u32>,
}

/// The versions of a pipeline.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Versions {
    /// Newest first.
    pub versions: Vec<Version>,
}

/// One version of a pipeline.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Version {
    /// Its number, from 1.
    pub version: u32,
    /// When it took over.
    pub applied_at: i64,
    /// `file`, `api` or `rollback to N`.
    pub source: String,
    /// Its YAML, with any password that is written out hidden. A list of versions has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// Runs a pipeline file's stages on one document, without a worker or an output.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    /// The YAML. Default: that of the newest version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The document.
    pub document: Json,
    /// A field's path. The reply is then where its value came from, in place of the trace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// With `field`, the id of the child that is meant. Default: the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child: Option<String>,
}
