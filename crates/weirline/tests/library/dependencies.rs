//! What a user's program compiles.

use std::collections::BTreeSet;
use std::process::Command;

#[test]
fn default_features_bring_at_most_forty_other_crates() {
    let tree = Command::new(env!("CARGO"))
        .args(["tree", "--offline", "--package", "weirline", "--edges", "normal,build"])
        .args(["--prefix", "none"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(tree.status.success(), "{}", String::from_utf8_lossy(&tree.stderr));
    let tree = String::from_utf8(tree.stdout).unwrap();
    let crates = BTreeSet::from_iter(tree.lines().skip(1).filter_map(|l| l.split(" (").next()));
    assert!((1..=40).contains(&crates.len()), "{} crates: {crates:#?}", crates.len());
}
