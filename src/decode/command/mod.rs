//! What each command is: its name, where its keys are, and what it does to a connection.

mod args;
mod definition;
mod describe;
mod keys;
mod purpose;
mod roles;
mod set_options;
mod table;

pub(crate) use args::{Arg, Args, MOST_OPTIONS};
pub(crate) use definition::Command;
pub(crate) use purpose::{Purpose, Vain, Variant};
pub(crate) use roles::{Replies, Role, Topic, can_use_module_threads};
pub(crate) use set_options::SetOption;
pub(crate) use table::{CommandTable, digest, is_like_module_command, is_public};
