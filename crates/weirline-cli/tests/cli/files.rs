//! Where a run writes, and what it refuses to destroy.

use crate::support::{A, Folder, PASS_THROUGH};

const OLD: &str = "{\"old\":true}\n";

fn folder() -> Folder {
    Folder::new(PASS_THROUGH).with("in.jsonl", A).with("out.jsonl", OLD)
}

#[test]
fn the_command_line_replaces_the_files_inputs_and_outputs() {
    let lists = "inputs:\n  - jsonl: { path: in.jsonl }\n\
                 outputs:\n  - jsonl: { path: one.jsonl }\n  - jsonl: { path: two.jsonl }\n";
    let folder = folder().with("p.yaml", [PASS_THROUGH, lists].concat());
    assert_eq!(folder.run("run p.yaml").exits(0).stdout, "");
    assert_eq!(folder.run("run p.yaml out.jsonl -o -").exits(0).stdout, OLD);
    assert_eq!([folder.read("one.jsonl"), folder.read("two.jsonl")], [A, A]);
}

#[test]
fn a_run_that_fails_midway_leaves_the_old_output() {
    let folder = folder().with("later.jsonl", b"\x1f\x8b");
    folder.run("run p.yaml in.jsonl later.jsonl -o out.jsonl").exits(1);
    assert_eq!(folder.read("out.jsonl"), OLD);
    assert_eq!(folder.names(), ["in.jsonl", "later.jsonl", "out.jsonl", "p.yaml"]);
}

#[test]
fn what_cannot_be_read_or_written_is_named_before_any_document_goes_out() {
    for (arguments, message) in [
        ("in.jsonl absent.jsonl", "cannot read absent.jsonl"),
        ("in.jsonl . --format jsonl", "is a folder"),
        ("in.jsonl -o absent/out.jsonl", "cannot write absent/out.jsonl"),
        ("in.jsonl -o absent/", "cannot write absent/"),
        ("in.jsonl -o .", "cannot write ."),
        ("in.jsonl -o out.XLSX", ".xlsx is not supported"),
        ("in.jsonl --rejects absent/r.jsonl", "cannot write rejects to absent/r.jsonl"),
    ] {
        let ran = folder().run(&format!("run p.yaml {arguments}")).exits(1).says(message);
        assert_eq!(ran.stdout, "");
    }
}

#[test]
fn a_run_never_writes_over_what_it_reads_or_writes() {
    let folder = folder();
    std::fs::hard_link(folder.path("in.jsonl"), folder.path("hard.jsonl")).unwrap();
    for (arguments, message) in [
        ("-o ./in.jsonl", "same file as the input"),
        ("-o hard.jsonl", "same file as the input"),
        ("-o p.yaml", "same file as the pipeline"),
        ("-o new.jsonl --rejects ./new.jsonl", "same file as the output"),
        ("--rejects -", "same file as the output"),
        ("--rejects in.jsonl", "already exists"),
    ] {
        folder.run(&format!("run p.yaml in.jsonl {arguments}")).exits(1).says(message);
    }
    assert_eq!([folder.read("in.jsonl"), folder.read("p.yaml")], [A, PASS_THROUGH]);
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{FileTypeExt, PermissionsExt};

    use super::*;
    use crate::support::numbered;

    #[test]
    fn nor_by_way_of_a_link_or_a_redirection() {
        let folder = folder();
        for line in [
            "ln -s in.jsonl link && $W run p.yaml in.jsonl -o link",
            "$W run p.yaml -o in.jsonl < in.jsonl",
            "$W run p.yaml in.jsonl >> in.jsonl",
            "$W run p.yaml < in.jsonl >> in.jsonl",
            "$W run p.yaml out.jsonl > out.jsonl",
        ] {
            folder.shell(line).exits(1).says("same file as the input");
        }
        assert_eq!(folder.read("in.jsonl"), A);
    }

    #[test]
    fn a_replaced_file_keeps_its_permissions_and_a_new_one_follows_the_umask() {
        let folder = folder();
        let line = "chmod 660 out.jsonl; umask 027; $W run p.yaml in.jsonl -o out.jsonl && \
                    $W run p.yaml in.jsonl -o new.jsonl";
        folder.shell(line).exits(0);
        let mode = |name| folder.path(name).metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!([mode("out.jsonl"), mode("new.jsonl")], [0o660, 0o640]);
        assert_eq!(folder.read("out.jsonl"), A);
    }

    #[test]
    fn a_link_stays_a_link_even_if_its_file_is_new() {
        for file in ["out.jsonl", "new.jsonl"] {
            let folder = folder();
            let line = format!("mkdir d; ln -s ../{file} d/link; $W run p.yaml in.jsonl -o d/link");
            folder.shell(&line).exits(0);
            assert!(folder.path("d/link").is_symlink());
            assert_eq!(folder.read(file), A);
        }
    }

    #[test]
    fn named_pipes_are_read_and_written_in_place() {
        let folder = folder();
        let line = "mkfifo i o; cat in.jsonl > i & $W run p.yaml i -o o & cat o; wait";
        assert_eq!(folder.shell(line).stdout, A);
        assert!(folder.path("o").metadata().unwrap().file_type().is_fifo());
    }

    #[test]
    fn devices_and_inherited_descriptors_are_written_in_place() {
        let folder = folder().with("bad.jsonl", "x");
        folder.run("run p.yaml bad.jsonl -o /dev/null --rejects /dev/null").exits(3);
        folder.shell("$W run p.yaml in.jsonl -o /dev/stdout >> out.jsonl").exits(0);
        assert_eq!(folder.read("out.jsonl"), [OLD, A].concat());
    }

    /// A limit on file size fails a write just as a full disk does.
    #[test]
    fn running_out_of_space_leaves_the_old_output() {
        let all_broken = numbered(5000).replace('}', "");
        for (input, message) in [(numbered(5000), "write out.jsonl"), (all_broken, "write rejects")]
        {
            let folder = folder().with("in.jsonl", input);
            folder
                .shell("ulimit -f 64; $W run p.yaml in.jsonl -o out.jsonl")
                .exits(1)
                .says(message);
            assert_eq!(folder.read("out.jsonl"), OLD);
            assert!(!folder.names().iter().any(|name| name.starts_with('.')));
        }
    }
}
