//! Stages for the tests of workers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use weirline_documents::{
    AsyncStage, Attachment, Editor, FieldPath, Lasting, Needs, Outcome, ParameterError, Stage,
    StageError, Value,
};

/// Does what the field `do` says, and otherwise counts the words of `title`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Obedient {
    stamp: Option<Value<'static>>,
    limits: BTreeMap<String, Vec<u32>>,
    fans_out: bool,
}

impl Stage for Obedient {
    fn prepare(&mut self) -> Result<(), ParameterError> {
        match self.limits.values().any(Vec::is_empty) {
            true => Err(ParameterError::new("limits", "a list is empty")),
            false => Ok(()),
        }
    }

    fn needs(&self) -> Needs {
        Needs { fans_out: self.fans_out, ..Needs::default() }
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let order = document.get(&FieldPath::key("do"));
        match order.as_ref().and_then(Value::as_text).as_deref() {
            Some("discard") => return Ok(Outcome::Discard),
            Some("fail") => return Err("it may pass".into()),
            Some("last") => return Err(Lasting("it will not pass".into()).into()),
            Some("panic") => panic!("as ordered"),
            Some("spoil") => {
                document.set(&FieldPath::key(""), Value::text("no path leads here"))?
            }
            Some("shout") => shout(document)?,
            Some("time") => {
                let has_time = document.remaining().is_some_and(|left| !left.is_zero());
                document.set(&FieldPath::key("has_time"), Value::from_serialize(&has_time)?)?;
            }
            Some(order) => Gate::pass(order),
            None => {}
        }
        if let Some(title) = document.get(&FieldPath::key("title")) {
            let words = title.as_text().ok_or("not text")?.split_whitespace().count();
            document.set(&"count.words".parse()?, Value::from_serialize(&words)?)?;
        }
        if let Some(stamp) = &self.stamp {
            document.set(&FieldPath::key("stamp"), stamp.clone())?;
        }
        document.remove(&FieldPath::key("draft"));
        Ok(Outcome::Done)
    }
}

/// Attaches a copy of the first file in capitals.
fn shout(document: &mut Editor<'_>) -> Result<(), StageError> {
    let loud = document.attachments().first().ok_or("no file")?.read(1000)?.to_ascii_uppercase();
    document.attach(Attachment::bytes("loud.txt", Some("text/plain".into()), loud));
    Ok(())
}

/// Sets `files` to the names and texts of the files, after a wait that lasts if `do` is there.
#[derive(Deserialize, JsonSchema)]
pub struct Patient {
    #[serde(skip)]
    #[schemars(skip)]
    calls: AtomicUsize,
}

impl AsyncStage for Patient {
    fn needs(&self) -> Needs {
        Needs { timeout: Some(Duration::from_secs(1)), concurrency: Some(2), ..Needs::default() }
    }

    async fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        if document.get(&FieldPath::key("do")).is_some_and(|it| it == Value::text("wait")) {
            std::future::pending::<()>().await;
        }
        let calls = self.calls.fetch_add(1, SeqCst) + 1;
        tokio::time::sleep(Duration::from_millis(2)).await;
        self.calls.fetch_sub(1, SeqCst);
        if calls > 2 {
            return Err(Lasting(format!("{calls} calls at once")).into());
        }
        let mut files = BTreeMap::new();
        for file in document.attachments() {
            files.insert(file.name().into_owned(), String::from_utf8(file.read(1000)?.into())?);
        }
        document.set(&FieldPath::key("files"), Value::from_serialize(&files)?)?;
        Ok(Outcome::Done)
    }
}

/// Holds the calls whose `do` is its name, which each test chooses for itself, until it is dropped.
pub struct Gate(pub &'static str);

struct Gates {
    open: BTreeSet<&'static str>,
    arrivals: Vec<String>,
}

static GATES: Mutex<Gates> = Mutex::new(Gates { open: BTreeSet::new(), arrivals: Vec::new() });
static OPENED: Condvar = Condvar::new();

impl Gate {
    fn pass(name: &str) {
        let mut gates = GATES.lock().unwrap();
        gates.arrivals.push(name.into());
        drop(OPENED.wait_while(gates, |gates| !gates.open.contains(name)));
    }

    pub fn arrivals(&self) -> usize {
        GATES.lock().unwrap().arrivals.iter().filter(|name| *name == self.0).count()
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        GATES.lock().unwrap().open.insert(self.0);
        OPENED.notify_all();
    }
}
