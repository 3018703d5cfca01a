//! A client connection's framing: decodes both streams, and finds the next frame after a late start or a gap.

mod replies;
mod requests;
mod state;

pub(super) use state::{Conversation, Tools};
