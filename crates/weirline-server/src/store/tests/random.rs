//! Random steps on a store and on its model. `WEIRLINE_SEEDS` says how many runs there are.

use serde_json::json;
use weirline_documents::serve::End;

use super::model::{Model, Place};
use super::visits::Verdict;
use super::*;

const STEPS: usize = 300;
const SHAPES: [Shape; 3] = [Shape::Local, Shape::Remote, Shape::Both];
/// The last comes only at the end, for what the others have left in the pool.
const WORKERS: [&str; 4] = ["w", "x", "y", "z"];

#[test]
fn random_steps_agree_with_the_model_and_all_drains() {
    for seed in 0..std::env::var("WEIRLINE_SEEDS").map_or(15, |it| it.parse().unwrap()) {
        println!("seed {seed}");
        let mut run = Run::new(seed);
        for _ in 0..STEPS {
            run.step();
            run.model.assert_is(&run.bench);
        }
        run.drain();
    }
}

struct Run {
    bench: Bench,
    model: Model,
    random: fastrand::Rng,
    ids: u32,
    runners: Vec<Taker>,
    /// Also those of runners that are gone.
    loads: Vec<(Taker, Load<Taken>)>,
    /// Also those that are over.
    leases: Vec<(usize, Handle)>,
    /// How far each worker has searched.
    seen: [i64; 4],
}

impl Run {
    fn new(seed: u64) -> Self {
        let (mut model, mut random) = (Model::default(), fastrand::Rng::with_seed(seed));
        model.shapes.push(SHAPES[seed as usize % 3]);
        let (ids, (runners, loads, leases, seen)) = (random.u32(2..8), Default::default());
        Self { bench: fresh(), model, random, ids, runners, loads, leases, seen }
    }

    fn step(&mut self) {
        let (pipeline, newest) = (self.bench.pipeline, self.model.shapes.len() as u32);
        let (roll, any) = (self.random.u32(..100), self.random.usize(..1000));
        match roll {
            0..9 => self.accept(),
            9..21 => drop(self.take(newest)),
            21..29 => drop(self.take(any as u32 % newest + 1)),
            29..46 if !self.loads.is_empty() => self.settle(any % self.loads.len(), true),
            46..60 => self.claim(any % 3),
            60..80 if !self.leases.is_empty() => {
                let verdict = Verdict::ALL[self.random.usize(..13).saturating_sub(2) % 9];
                let at = self.leases.len() - 1 - any % self.leases.len().min(4);
                let lease = if any % 5 < 3 { self.leases.remove(at) } else { self.leases[at] };
                self.answer(lease, verdict);
            }
            80..82 if !self.leases.is_empty() => {
                self.answer(self.leases[any % self.leases.len()], Verdict::Processed);
            }
            82..85 => self.bench.pass([1, legs::REST_MS, LEASE_MS - 1, LEASE_MS][any % 4]),
            85..88 => self.lapse(),
            88..93 => self.replay(),
            93 => {
                let dead = self.model.at(&Place::Dead);
                self.remove(dead.into_iter().skip(any % 3).take(2).collect());
            }
            94 if !self.runners.is_empty() => {
                let gone = self.runners.remove(any % self.runners.len());
                block_on(self.bench.release_runner(gone.runner)).unwrap();
                self.forget(gone);
            }
            95 => {
                self.bench.reopen().unwrap();
                std::mem::take(&mut self.runners).into_iter().for_each(|it| self.forget(it));
            }
            96 | 97 => {
                let applied = self.bench.apply(pipeline, newest, "api".into(), String::new());
                assert!(block_on(applied).unwrap());
                self.model.shapes.push(SHAPES[any % 3]);
            }
            98 => self.pause(true),
            99 => self.expire(),
            _ => self.pause(false),
        }
    }

    fn accept(&mut self) {
        let documents = Vec::from_iter((0..self.random.u32(1..4)).map(|_| {
            let id = self.random.u32(..self.ids).to_string();
            match self.random.u32(..10) {
                0 => json!({ "id": id, "drop": true }),
                1 => json!({ "id": id, "items": ["a", "skip", "b"] }),
                2 => json!({ "id": id, "items": ["skip", "skip"] }),
                _ => json!({ "id": id }),
            }
        }));
        let first = self.bench.send(&documents, self.random.bool().then_some(b"file"));
        for (sequence, document) in (first..).zip(&documents) {
            self.model.accept(sequence, document["id"].as_str().unwrap());
        }
    }

    /// Whether there was anything.
    fn take(&mut self, version: u32) -> bool {
        let known = self.runners.iter().copied().find(|it| it.version == version);
        let shape = self.model.shapes[version as usize - 1];
        let taker = known.unwrap_or_else(|| self.bench.runner(version, shape));
        self.runners.extend(known.is_none().then_some(taker));
        let load = self.bench.next(Taker { most: self.random.usize(1..8), ..taker });
        self.model.take(version, load.as_ref().map_or(&[], |it| &it.passages));
        load.map(|load| self.loads.push((taker, load))).is_some()
    }

    fn settle(&mut self, at: usize, may_die: bool) {
        let (taker, load) = self.loads.remove(at);
        let mut load = self.model.shapes[taker.version as usize - 1].run(load);
        for passage in &mut load.passages {
            if may_die && !passage.is_left_out && self.random.u32(..5) == 0 {
                passage.end = End::at_outputs("refused".into());
            }
            if self.runners.iter().any(|it| it.runner == taker.runner) {
                self.model.settle(taker.version, passage);
            }
        }
        // A runner repeats a settlement whose commit may have failed.
        let settlements: Arc<[_]> = Arc::new([Settlement::new(taker, load)]);
        for _ in 0..self.random.u32(1..3) {
            block_on(self.bench.settle(taker, Arc::clone(&settlements))).unwrap();
        }
    }

    fn forget(&mut self, gone: Taker) {
        let own = self.loads.iter().filter(|(taker, _)| taker.runner == gone.runner);
        for passage in own.flat_map(|(_, load)| &load.passages) {
            self.model.known(passage.sequence).is_taken = false;
        }
    }

    fn claim(&mut self, at: usize) {
        let (worker, most) = (WORKERS[at], self.random.usize(1..4));
        let (line, stage) =
            if at == 0 { (Line::Remote("w".into()), "w") } else { (Line::Pool, "p") };
        let tasks = self.bench.lease(worker, &line, most, &mut self.seen[at]);
        assert!(tasks.len() <= if self.model.is_paused { 0 } else { most });
        if tasks.is_empty() && !self.model.is_paused {
            let mut offered = self.model.visits().filter(|it| it.1 == stage && it.2.is_for(worker));
            let missed = offered.find(|it| self.model.is_alone(it.0));
            assert!(missed.is_none(), "{missed:?} was not offered to `{worker}`");
        }
        for task in &tasks {
            self.model.assert_turn(task.sequence);
            let known = self.model.known(task.sequence);
            let Place::Station { version, parts, .. } = &mut known.place else {
                panic!("{known:?} was leased");
            };
            assert_eq!((task.version, &*task.stage), (*version, stage));
            parts[(task.number - task.siblings.0) as usize].lease(worker, task, tasks.len() > 1);
            self.leases.push((at, task.handle()));
        }
    }

    fn answer(&mut self, (at, handle): (usize, Handle), verdict: Verdict) {
        let now = self.bench.now();
        let visit = self.model.visits_mut().find(|it| it.answers_to(handle, now));
        assert_eq!(verdict.give(&self.bench, WORKERS[at], handle), visit.is_some(), "{visit:?}");
        visit.into_iter().for_each(|it| it.answer(WORKERS[at], verdict, now));
    }

    fn lapse(&mut self) {
        while block_on(self.bench.lapse()).unwrap() {}
        self.model.visits_mut().for_each(|it| it.lapse(self.bench.now()));
    }

    fn replay(&mut self) {
        let mut chosen = self.model.at(&Place::Dead);
        chosen.retain(|_| self.random.bool());
        let (stale, due): (Vec<i64>, Vec<_>) =
            chosen.iter().partition(|it| self.model.is_superseded(**it));
        let replayed = block_on(self.bench.replay(self.bench.pipeline, chosen)).unwrap();
        assert_eq!(replayed, (due.len() as u64, stale.len() as u64));
        for sequence in due {
            let known = self.model.known(sequence);
            (known.place, known.is_replay) = (Place::Unstarted, true);
        }
    }

    fn remove(&mut self, dead: Vec<i64>) {
        dead.iter().for_each(|&it| self.model.known(it).place = Place::Discarded);
        let count = dead.len() as u64;
        assert_eq!(block_on(self.bench.remove(self.bench.pipeline, dead)).unwrap(), count);
    }

    fn pause(&mut self, is_paused: bool) {
        block_on(self.bench.pause(self.bench.pipeline, is_paused)).unwrap();
        self.model.is_paused = is_paused;
    }

    fn expire(&mut self) {
        self.bench.pass(RETENTION.time.as_millis() as i64 + 1);
        while block_on(self.bench.expire()).unwrap() {}
        assert_eq!(self.bench.number("SELECT count(*) FROM finished"), 0);
    }

    fn drain(mut self) {
        self.pause(false);
        self.bench.pass(LEASE_MS);
        self.lapse();
        self.leases.clear();
        while self.model.documents.values().any(|it| it.is_pending()) {
            (1..=self.model.shapes.len() as u32).for_each(|version| while self.take(version) {});
            (0..WORKERS.len()).for_each(|at| self.claim(at));
            assert!(
                !self.loads.is_empty() || !self.leases.is_empty(),
                "something is held for ever"
            );
            (0..self.loads.len()).for_each(|_| self.settle(0, false));
            for lease in std::mem::take(&mut self.leases) {
                self.answer(lease, Verdict::Processed);
            }
        }
        self.remove(self.model.at(&Place::Dead));
        self.expire();
        self.model.assert_is(&self.bench);
        for sql in [
            "SELECT count(*) FROM batches",
            "SELECT count(*) FROM contents",
            "SELECT count(*) FROM outcomes",
            "SELECT count(*) FROM entries",
            "SELECT count(*) FROM tasks",
            "SELECT count(*) FROM parts",
            "SELECT count(*) FROM files",
            "SELECT count(*) FROM cause_groups",
            "SELECT count(*) FROM counts WHERE amount <> 0
             AND name NOT IN ('received', 'delivered', 'discarded')",
        ] {
            assert_eq!(self.bench.number(sql), 0, "{sql}");
        }
    }
}
