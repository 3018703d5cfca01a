//! Key patterns such as `user:*:profile`: from the user's rules, from how a part looks, and from how it varies.

mod folds;
mod rules;
mod shape;
mod structure;
mod vocabulary;

pub(crate) use rules::{Glob, OTHER, Rules};
pub(crate) use shape::{is_separator, shape};
pub(crate) use structure::Divided;
