//! The child process of the `extract` stage, for programs that cannot start themselves as one.

use std::process::ExitCode;

fn main() -> ExitCode {
    weirline_documents::serve_extraction();
    eprintln!("this program is started by the `extract` stage; name it with `set_extractor`");
    ExitCode::from(2)
}
