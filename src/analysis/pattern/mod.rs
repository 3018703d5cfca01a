//! Key patterns such as `user:*:profile`: from the user's rules, from how a part looks, and from how it varies.

mod folds;
mod narrow;
mod rules;
mod shape;
mod structure;
mod vocabulary;

pub(crate) use folds::{Fold, Folds, selects};
pub(crate) use narrow::{NarrowerTag, narrowed_pattern};
pub(crate) use rules::{Glob, OTHER, Rules};
pub(crate) use shape::shape;
pub(crate) use structure::{Divided, is_public_code};
