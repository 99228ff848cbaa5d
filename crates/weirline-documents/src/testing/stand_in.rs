//! Puts a test's stand-ins in place of stages.
//!
//! Only the body of a stage is replaced. Its `when` and `on_error` apply as in a run, and the stages
//! are built once for all tests.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};

use indexmap::{IndexMap, IndexSet};

use super::case::StandIn;
use crate::lock::lock;
use crate::pipeline::StageSpec;
use crate::registry::{AnyAsyncStage, Run};
use crate::{Editor, Lasting, Outcome, StageError};

/// The kinds of stage that would reach another machine.
const OUTSIDE: [&str; 3] = ["fetch", "pool", "remote"];

type Ended = Result<Outcome, StageError>;

/// The stand-ins of the test that is running.
#[derive(Clone, Default)]
pub(super) struct StandIns(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    by_id: IndexMap<String, StandIn>,
    lacking: IndexSet<String>,
}

impl StandIns {
    pub fn start(&self, by_id: &IndexMap<String, StandIn>) {
        *self.state() = State { by_id: by_id.clone(), lacking: IndexSet::new() };
    }

    /// The stages that were reached since the start, and need a stand-in that they do not have.
    pub fn lacking(&self) -> IndexSet<String> {
        self.state().lacking.clone()
    }

    /// The same stage, giving way to a stand-in whenever there is one.
    pub fn fit(&self, stage: StageSpec) -> StageSpec {
        let is_outside = OUTSIDE.contains(&stage.kind.as_str());
        let switch = Switch { stand_ins: self.clone(), id: stage.id.clone(), is_outside };
        let run = match stage.run {
            Run::Blocking(real) => Run::Blocking(Box::new(move |document| {
                switch.stand_in(document).unwrap_or_else(|| real(document))
            })),
            Run::Async(real) => Run::Async(Box::new((switch, real))),
        };
        StageSpec { run, ..stage }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }
}

struct Switch {
    stand_ins: StandIns,
    id: String,
    is_outside: bool,
}

impl Switch {
    /// `None` if the real stage is to run.
    fn stand_in(&self, document: &mut Editor<'_>) -> Option<Ended> {
        let mut state = self.stand_ins.state();
        let ended = match state.by_id.get(&self.id) {
            Some(stand_in) => stand_in.run(document),
            None if self.is_outside => {
                state.lacking.insert(self.id.clone());
                Err("it has no stand-in".into())
            }
            None => return None,
        };
        // Another attempt would end the same way, after a wait.
        Some(ended.map_err(|error| Lasting(error.to_string()).into()))
    }
}

impl AnyAsyncStage for (Switch, Box<dyn AnyAsyncStage>) {
    fn run<'a>(
        &'a self,
        document: &'a mut Editor<'_>,
    ) -> Pin<Box<dyn Future<Output = Ended> + Send + 'a>> {
        match self.0.stand_in(document) {
            Some(ended) => Box::pin(std::future::ready(ended)),
            None => self.1.run(document),
        }
    }
}

impl StandIn {
    fn run(&self, document: &mut Editor<'_>) -> Ended {
        if let Some(cause) = &self.fail {
            return Err(cause.as_str().into());
        }
        self.remove.as_deref().unwrap_or_default().iter().for_each(|path| document.remove(path));
        self.set.iter().try_for_each(|(path, value)| document.set(path, value.clone()))?;
        self.attach.iter().for_each(|file| document.attach(file.attachment()));
        Ok(if self.discard { Outcome::Discard } else { Outcome::Done })
    }
}
