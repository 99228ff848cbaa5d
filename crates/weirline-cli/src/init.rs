//! `weirline init`.

use std::fs::{self, File};
use std::io::Write;

use tracing::Level;
use weirline_documents::starter::Starter;

use crate::arguments::InitArguments;
use crate::messages::say;
use crate::report::print_text;
use crate::{Status, fail};

pub(crate) fn init(
    InitArguments { sample, output, reading }: InitArguments,
) -> Result<Status, Status> {
    let name = output.display();
    if output.symlink_metadata().is_ok() {
        return Err(fail(format_args!(
            "{name} exists, and was left as it is; name a new file with --output"
        )));
    }
    let starter = match &sample {
        Some(sample) => Starter::for_sample(sample, &reading.into()).map_err(fail)?,
        None => Starter::plain(),
    };
    if output.as_os_str() == "-" {
        print_text(&starter.yaml)?;
    } else {
        let written = File::create_new(&output).and_then(|mut file| {
            file.write_all(starter.yaml.as_bytes()).inspect_err(|_| _ = fs::remove_file(&output))
        });
        written.map_err(|error| fail(format_args!("cannot write {name}: {error}")))?;
        let input = match (starter.has_input, sample) {
            (true, _) => "",
            (false, Some(_)) => " INPUT, with the same options for reading",
            (false, None) => " INPUT",
        };
        say(
            Level::INFO,
            format_args!(
                "wrote {name}; next:\n  weirline test {name}\n  weirline run {name}{input}"
            ),
        );
    }
    starter.notes.iter().for_each(|note| say(Level::WARN, format_args!("note: {note}")));
    Ok(Status::Done)
}
