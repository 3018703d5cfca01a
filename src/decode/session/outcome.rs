//! How a request went.

use crate::decode::command::Vain;
use crate::decode::resp::ErrorCode;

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
