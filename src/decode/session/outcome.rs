//! How a request went.

use crate::decode::resp::{ErrorCode, Kind, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Done,
    Hit,
    Miss,
    Error(ErrorCode),
}

impl Outcome {
    #[inline]
    pub(super) fn of(value: &Value, can_miss: bool) -> Outcome {
        match (value.error(), value.kind) {
            (Some(code), _) => Outcome::Error(code),
            (_, Kind::Null) if can_miss => Outcome::Miss,
            (_, Kind::String) if can_miss => Outcome::Hit,
            _ => Outcome::Done,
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
