//! Made-up articles for the demo.

use jiff::Timestamp;
use serde_json::{Value, json};

const SECTIONS: [&str; 5] = ["local", "travel", "science", "business", "nature"];
const SUBJECTS: [&str; 6] = [
    "The river weir",
    "A new footbridge",
    "The harbour ferry",
    "The salmon ladder",
    "The old paper mill",
    "A floating library",
];
const EVENTS: [&str; 6] = [
    "reopens after repairs",
    "draws record crowds",
    "gets a new owner",
    "closes for the winter",
    "wins a design prize",
    "turns one hundred",
];
const SENTENCES: [&str; 8] = [
    "Engineers measured the <b>water level</b> every morning for a month.",
    "The council approved the budget after a long debate.",
    "Neighbours have collected signatures since the spring.",
    "Visitors can book a <a href='/tours'>guided tour</a> on weekends.",
    "Biologists counted more <em>salmon</em> than in any earlier season.",
    "The timetable changes on the first of next month.",
    "Volunteers cleared the embankment before the autumn floods.",
    "A decision on further funding is expected shortly.",
];
const DESKS: [&str; 4] = ["city desk", "night desk", "features", "wire"];

/// About 3% come from a wire service, whose dates the pipeline cannot read, and 5% are drafts.
pub(super) fn article(number: u64) -> Value {
    let is_wire = number % 33 == 7;
    let (host, format) = match is_wire {
        true => ("wire.example.org", "%Y-%m-%d"),
        false => ("news.example.org", "%d/%m/%Y %H:%M"),
    };
    let paragraphs = (0..fastrand::u8(2..6)).map(|_| format!("<p>{}</p>", any(&SENTENCES)));
    json!({
        "id": format!("article-{number}"),
        "title": format!("  {} {} ", any(&SUBJECTS), any(&EVENTS)),
        "origin": { "desk": any(&DESKS) },
        "url": format!("https://{host}/{}/{number}", any(&SECTIONS)),
        "published": Timestamp::now().strftime(format).to_string(),
        "status": if !is_wire && fastrand::u8(..20) == 0 { "draft" } else { "final" },
        "html": String::from_iter(paragraphs),
    })
}

fn any(all: &[&'static str]) -> &'static str {
    all[fastrand::usize(..all.len())]
}
