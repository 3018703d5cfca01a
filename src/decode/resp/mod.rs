//! RESP2 and RESP3 framing that resumes at any byte and skips values by their length.

mod framing;
mod inline;
mod reply;
mod request;
mod scan;
mod value;

pub(crate) use framing::{Malformed, SIGNS};
pub(crate) use reply::{Detail, ReplyDecoder};
pub(crate) use request::{Frame, RequestDecoder, Scratch, whole_request};
pub(crate) use scan::{find_request, first_argument, is_inline_request, may_start_reply, starts_request};
pub(crate) use value::{ErrorCode, Kind, Notice, Owner, Reply, Value};
