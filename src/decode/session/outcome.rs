//! How a request went.

use super::request::Request;
use crate::decode::command::Vain;
use crate::decode::resp::{ErrorCode, Kind, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Done,
    Hit,
    Miss,
    Vain(Vain),
    Error(ErrorCode),
}

impl Outcome {
    #[inline]
    pub(super) fn of(value: &Value, request: &Request) -> Outcome {
        match (value.error(), value.kind) {
            (Some(code), _) => Outcome::Error(code),
            (_, Kind::Null) if request.command.can_miss => Outcome::Miss,
            (_, Kind::String) if request.command.can_miss => Outcome::Hit,
            _ => request.if_nothing.filter(|_| value.is_nothing()).map_or(Outcome::Done, Outcome::Vain),
        }
    }

    #[inline]
    pub fn error(self) -> Option<ErrorCode> {
        match self {
            Outcome::Error(code) => Some(code),
            _ => None,
        }
    }

    #[inline]
    pub fn is_redirect(self) -> bool {
        self.error().is_some_and(ErrorCode::is_redirect)
    }
}
