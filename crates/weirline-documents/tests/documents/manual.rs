use crate::{fate, load};

#[test]
fn the_examples_of_the_manual_give_the_output_it_shows() {
    let page = include_str!("../../../../docs/pipeline-file.md");
    let blocks: Vec<&str> = page.split("```").skip(1).step_by(2).collect();
    assert!(!blocks.is_empty());
    for example in blocks.chunks(3) {
        let [file, input, output] = example else { panic!("not three blocks: {example:?}") };
        let file = load(file.strip_prefix("yaml").unwrap());
        let fates = input.lines().skip(1).map(|line| fate(&file, line));
        let kept: Vec<_> = fates.filter(|fate| !fate.starts_with("discarded")).collect();
        assert_eq!(kept, output.lines().skip(1).collect::<Vec<_>>());
    }
}
