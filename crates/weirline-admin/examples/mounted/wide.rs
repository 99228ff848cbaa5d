//! A pipeline of any size: a source, then again and again three branches and their join.

use weirline::prelude::*;

use crate::pause;

// Each round has types of its own, so that its branches can read only the join before them.
struct Joined<const ROUND: usize>(usize);
struct Branch<const ROUND: usize>(usize);

fn round<const ROUND: usize, const NEXT: usize>() -> [Step; 4] {
    let branch = |millis: u64| {
        step_fn!(async move |before: &Joined<ROUND>| {
            pause(millis).await;
            Branch::<ROUND>(before.0 + 1)
        })
    };
    let join = step_fn!(|branches: Vec<&Branch<ROUND>>| {
        Joined::<NEXT>(branches.iter().map(|branch| branch.0).max().unwrap_or(0))
    });
    [branch(1), branch(3), branch(if ROUND == 2 { 40 } else { 2 }), join]
}

macro_rules! rounds {
    ($($round:literal)*) => { [$(round::<$round, { $round + 1 }> as fn() -> [Step; 4]),*] };
}

/// After 25 rounds the types start over, so later steps can also read those of earlier rounds.
pub fn pipeline(steps: usize) -> weirline::Result<Pipeline<usize>> {
    let rounds = rounds!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24);
    let source = step_fn!(|#[input] number: &usize| Joined::<0>(*number)).with_id("source");
    let later = rounds.iter().cycle().zip(1..).flat_map(|(round, number)| {
        let ids = ["fetch", "score", "check", "join"].map(|name| format!("{name}_{number}"));
        round().into_iter().zip(ids).map(|(step, id)| step.with_id(id))
    });
    let builder = Pipeline::builder("wide").step(source).overlap(3);
    later.take(steps.saturating_sub(1)).fold(builder, |builder, step| builder.step(step)).build()
}
