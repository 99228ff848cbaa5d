//! The parents that were written since an index last made its writes searchable.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use tokio::sync::Mutex;

use super::{Failure, Family};

const MOST_REMEMBERED: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Unsearchable {
    hasher: RandomState,
    /// Hashes of their ids. None before the first refresh, when any parent may be one.
    known: Mutex<Option<HashSet<u64>>>,
}

impl Unsearchable {
    /// Awaits `refresh` if a search could miss earlier children of these families.
    pub async fn before_search(
        &self,
        families: &[Family<'_>],
        refresh: impl Future<Output = Result<(), Failure>>,
    ) -> Result<(), Failure> {
        let hashes = Vec::from_iter(families.iter().map(|it| self.hasher.hash_one(it.id)));
        let mut known = self.known.lock().await;
        if families.iter().any(|it| it.is_shared)
            || known.as_ref().is_none_or(|known| {
                known.len() > MOST_REMEMBERED || hashes.iter().any(|it| known.contains(it))
            })
        {
            refresh.await?;
            *known = None;
        }
        known.get_or_insert_default().extend(hashes);
        Ok(())
    }
}
