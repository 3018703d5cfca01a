//! Time on the capture's clock.

/// Nanoseconds: since the Unix epoch for a moment, or a plain length.
pub type Nanos = i64;

pub const MICROSECOND: Nanos = 1_000;
pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000_000_000;

pub fn seconds(length: Nanos) -> f64 {
    length as f64 / SECOND as f64
}

/// RFC 3339 in UTC, to the microsecond.
pub fn rfc3339(moment: Nanos) -> String {
    format!("{:.6}", jiff::Timestamp::from_nanosecond(moment.into()).unwrap_or_default())
}

/// A moment that is written as RFC 3339.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(pub Nanos);

impl serde::Serialize for Instant {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&rfc3339(self.0))
    }
}

/// The first and the last time that something happened. By default it has not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub start: Nanos,
    pub end: Nanos,
}

impl Default for Span {
    fn default() -> Self {
        Span { start: Nanos::MAX, end: Nanos::MIN }
    }
}

impl Span {
    #[inline]
    pub fn add(&mut self, time: Nanos) {
        self.join(Span { start: time, end: time });
    }

    #[inline]
    pub fn join(&mut self, other: Span) {
        *self = Span { start: self.start.min(other.start), end: self.end.max(other.end) };
    }

    pub fn seconds(self) -> f64 {
        seconds(self.end.saturating_sub(self.start).max(0))
    }
}
