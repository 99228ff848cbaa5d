//! What every listener needs: limits on clients, and a guard against web pages.

mod body;
mod guard;
mod listener;

pub(crate) use body::{Body, Json, json};
pub(crate) use guard::refuse_web_pages;
pub(crate) use listener::{Listening, serve};
