//! Grouping dead letters, and finding them.

use weirline_documents::serve::End;

use super::*;

/// Makes a letter of each id, stage and cause, and gives the sequence number of the first.
fn bury_all(bench: &Bench, deaths: &[(&str, &str, &str)]) -> i64 {
    let first = bench.send_ids(&Vec::from_iter(deaths.iter().map(|it| it.0)));
    let taker = bench.runner(1, Shape::Local);
    let mut load = Shape::Local.run(bench.next(taker).unwrap());
    for (passage, &(_, stage, cause)) in load.passages.iter_mut().zip(deaths) {
        passage.end = End::Dead { stage: stage.into(), cause: cause.into() };
    }
    bench.finish(taker, load);
    first
}

#[test]
fn past_200_groups_new_causes_share_one_until_there_is_room_again() {
    let bench = fresh();
    let causes = Vec::from_iter((1..=200).map(|length| "x".repeat(length)));
    let first = bury_all(&bench, &Vec::from_iter(causes.iter().map(|it| ("a", "s", &**it))));
    let late = [("b", "s", "new"), ("b", "s", "newer"), ("b", "s", "newest"), ("b", "s", "x")];
    bury_all(&bench, &late);
    let groups = || {
        let groups = block_on(bench.groups(bench.pipeline)).unwrap();
        Vec::from_iter(groups.into_iter().map(|it| (it.cause, it.letters)))
    };
    assert_eq!(groups()[..2], [("other causes".into(), 3), ("x".into(), 2)]);
    assert_eq!(groups().len(), 201);

    block_on(bench.remove(bench.pipeline, vec![first + 1, first + 2])).unwrap();
    bury_all(&bench, &[("c", "s", "fresh")]);
    assert!(groups().contains(&("fresh".into(), 1)));
}

#[test]
fn the_pages_of_a_search_give_each_letter_that_meets_all_its_conditions_once() {
    let bench = fresh();
    let deaths =
        Vec::from_iter((0..12).map(|at| {
            (["a", "b"][at % 2], ["s", "t"][at / 2 % 2], ["Late", "lost", "lost"][at / 4])
        }));
    let first = bury_all(&bench, &deaths);
    let group = bench.letters()[4].group;
    let some = [9, 2, 7, 2, 3, 0, 11].map(|at| first + at);
    for (selection, wanted) in [
        (json!({}), &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11][..]),
        (json!({ "id": "b" }), &[1, 3, 5, 7, 9, 11]),
        (json!({ "stage": "t" }), &[2, 3, 6, 7, 10, 11]),
        (json!({ "group": group }), &[4, 5, 8, 9]),
        (json!({ "text": "LATE" }), &[0, 1, 2, 3]),
        (json!({ "id": "a", "stage": "t" }), &[2, 6, 10]),
        (json!({ "id": "a", "group": group }), &[4, 8]),
        (json!({ "sequences": some }), &[0, 2, 3, 7, 9, 11]),
        (json!({ "sequences": some, "id": "a" }), &[0, 2]),
    ] {
        for most in [1, 2, 9] {
            let (mut found, mut after) = (Vec::new(), Some(0));
            while after.is_some() {
                let own = serde_json::from_str(&selection.to_string()).unwrap();
                let filter = Filter { selection: Selection { after, ..own }, query: None, most };
                let page = block_on(bench.search(bench.pipeline, Arc::new(filter))).unwrap();
                assert!(page.letters.len() <= most && page.next != after, "{selection}");
                found.extend(page.letters.iter().map(|it| it.sequence - first));
                after = page.next;
            }
            assert_eq!(found, wanted, "{selection}");
        }
    }
}
