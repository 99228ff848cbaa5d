//! The spellings of dates that a sample is tried against, each by the real `date` stage.

use crate::file::quoting::scalar;
use crate::json::quote;
use crate::{Document, Fate, LoadError, PipelineFile, Registry};

const DAY_FIRST: [&str; 7] =
    ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%Y/%m/%d", "%d %B %Y", "%d %b %Y", "%d-%b-%Y"];
const MONTH_FIRST: [&str; 5] = ["%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y", "%B %d, %Y", "%b %d, %Y"];
const TIMES: [&str; 5] = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"];
const OF_MAIL: [&str; 2] = ["%a, %d %b %Y %H:%M:%S %z", "%a, %d %b %Y %H:%M:%S GMT"];

pub(super) struct DateFormat {
    /// None for ISO 8601.
    pub text: Option<String>,
    pub is_month_first: bool,
    stage: PipelineFile,
}

pub(super) struct DateFormats(Vec<DateFormat>);

impl DateFormats {
    pub fn new(registry: &Registry) -> Result<Self, LoadError> {
        let timed = |days: &'static [&str], is_month_first| {
            days.iter().flat_map(move |day| {
                TIMES.map(|time| (Some(format!("{day}{time}")), is_month_first))
            })
        };
        let whole = OF_MAIL.map(|text| (Some(text.to_owned()), false));
        let all = [(None, false)].into_iter().chain(whole);
        let all = all.chain(timed(&DAY_FIRST, false)).chain(timed(&MONTH_FIRST, true));
        let formats = all.map(|(text, is_month_first)| {
            let yaml = format!("stages: [date: {{ from: value{} }}]", parameter(text.as_deref()));
            Ok(DateFormat {
                stage: PipelineFile::parse(&yaml, "date", registry)?,
                text,
                is_month_first,
            })
        });
        formats.collect::<Result<_, _>>().map(Self)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, at: usize) -> &DateFormat {
        &self.0[at]
    }
}

/// What follows `from` in the stage's parameters.
pub(super) fn parameter(format: Option<&str>) -> String {
    format.map(|text| format!(", format: {}", scalar(text))).unwrap_or_default()
}

impl DateFormat {
    pub fn reads(&self, text: &str) -> bool {
        // ISO 8601 also has `20250101`, which is as likely a number.
        let may_fit = (8..=64).contains(&text.len())
            && (self.text.is_some() || text.trim().as_bytes().get(4) == Some(&b'-'));
        let process = |document| matches!(self.stage.pipeline().process(document), Fate::Kept(_));
        may_fit
            && Document::parse(format!("{{\"value\":{}}}", quote(text)).as_bytes())
                .is_ok_and(process)
    }
}
