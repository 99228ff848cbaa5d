//! Which values a record may show, and their text.

use std::any::{Any, TypeId};
use std::fmt::{self, Debug, Write};
use std::sync::Arc;

use crate::Error;
use crate::error::guarded;
use crate::value::{Type, Value};

const MOST_CHARACTERS: usize = 2_000;

type Formatter = Arc<dyn Fn(&dyn Any, &mut Cut) -> fmt::Result + Send + Sync>;

/// The types of inputs and results whose values are recorded. No other value is ever formatted.
///
/// A value's text is cut at 2,000 characters. If its formatter panics, it is left out.
#[derive(Clone, Default)]
pub struct Shown(Vec<(Type, Formatter)>);

impl Shown {
    /// Also shows each `T`, as `Debug` formats it. Formatting stops where the text is cut.
    #[must_use]
    pub fn with<T: Debug + Any>(self) -> Self {
        self.with_formatter(|value: &T, text| write!(text, "{value:?}"))
    }

    /// Also shows each `T`, as `text` gives it.
    #[must_use]
    pub fn with_text<T: Any>(self, text: impl Fn(&T) -> String + Send + Sync + 'static) -> Self {
        self.with_formatter(move |value: &T, cut| cut.write_str(&text(value)))
    }

    fn with_formatter<T: Any>(
        mut self,
        write: impl Fn(&T, &mut Cut) -> fmt::Result + Send + Sync + 'static,
    ) -> Self {
        let formatter: Formatter =
            Arc::new(move |value, text| write(value.downcast_ref().ok_or(fmt::Error)?, text));
        self.0.retain(|(ty, _)| ty.id != TypeId::of::<T>());
        self.0.push((Type::of::<T>(), formatter));
        self
    }

    pub(super) fn text(&self, value: &Value) -> Option<String> {
        let (_, formatter) = self.0.iter().find(|(ty, _)| ty.id == value.type_id())?;
        Cut::of(|text| formatter(value.as_any(), text))
    }
}

impl Debug for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.iter().map(|(ty, _)| ty.path)).finish()
    }
}

pub(super) fn message(error: &Error) -> String {
    Cut::of(|text| text.write_str(&error.cause()))
        .unwrap_or_else(|| "an error that cannot be displayed".into())
}

/// Text that refuses more once it is full, which ends the formatting.
#[derive(Default)]
struct Cut {
    text: String,
    characters: usize,
    overflowed: bool,
}

impl Cut {
    fn of(write: impl FnOnce(&mut Self) -> fmt::Result) -> Option<String> {
        let mut cut = Self::default();
        let written = guarded(|| write(&mut cut));
        // A formatter that unwraps its writes panics at the cut, with all that is wanted written.
        if cut.overflowed {
            cut.text.pop();
            cut.text.push('…');
        }
        (cut.overflowed || matches!(written, Ok(Ok(())))).then_some(cut.text)
    }
}

impl Write for Cut {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        for character in more.chars() {
            if self.characters == MOST_CHARACTERS {
                self.overflowed = true;
                return Err(fmt::Error);
            }
            self.text.push(character);
            self.characters += 1;
        }
        Ok(())
    }
}
