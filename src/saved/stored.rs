//! How a value is stored, and what is checked when it comes back. A file may hold anything.

use crate::decode::key;
use crate::printable;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Above any real count, and low enough for sums of them to stay in range.
const LARGEST_COUNT: u64 = 1 << 53;
/// In nanoseconds. A capture's clock ends before this, and the difference of any two stays in range.
const TIMES: std::ops::Range<i64> = -(1 << 61)..1 << 62;

/// The saved form of a working type.
pub trait Stored<Working> {
    fn store(working: &Working) -> Self;
    fn restore(self) -> Result<Working>;
}

/// Declares the saved form of a struct, field for field. A field that the working type gains fails to compile here.
macro_rules! table {
    ($name:ident for $working:ty { $($field:ident: $stored:ty,)* } $(where $is_sound:expr)?) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name { $(pub $field: $stored,)* }

        impl Stored<$working> for $name {
            fn store(working: &$working) -> Self {
                $name { $($field: Stored::store(&working.$field),)* }
            }

            fn restore(self) -> anyhow::Result<$working> {
                type Working = $working;
                let working = Working { $($field: self.$field.restore()?,)* };
                $(
                    let is_sound: fn(&Working) -> bool = $is_sound;
                    anyhow::ensure!(is_sound(&working), "its {} cannot be", stringify!($name));
                )?
                Ok(working)
            }
        }
    };
}
pub(super) use table;

macro_rules! number {
    ($($number:ty, $what:literal, $range:expr;)*) => {$(
        impl Stored<$number> for $number {
            fn store(working: &$number) -> Self {
                *working
            }

            fn restore(self) -> Result<$number> {
                ensure!($range.contains(&self), "{self} cannot be {}", $what);
                Ok(self)
            }
        }
    )*};
}

number! {
    bool, "a flag", false..=true;
    u8, "a register", 0..=64;
    u16, "a port", 0..=u16::MAX;
    u32, "a number", 0..=u32::MAX;
    u64, "a count", 0..=LARGEST_COUNT;
    i64, "a time", TIMES;
    f64, "an amount", 0.0..=1e36;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SlotNumber(pub u16);

impl Stored<u16> for SlotNumber {
    fn store(slot: &u16) -> Self {
        SlotNumber(*slot)
    }

    fn restore(self) -> Result<u16> {
        ensure!(usize::from(self.0) < key::SLOTS, "{} cannot be a slot", self.0);
        Ok(self.0)
    }
}

/// Nanoseconds, which pass any count in a few months of a fleet's work.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ServerTime(u64);

/// Older files have none, and say so by having metered no command.
impl Stored<u64> for Option<ServerTime> {
    fn store(nanos: &u64) -> Self {
        Some(ServerTime(*nanos))
    }

    fn restore(self) -> Result<u64> {
        let nanos = self.map_or(0, |time| time.0);
        ensure!(nanos <= 16 * LARGEST_COUNT, "{nanos} cannot be a server's time");
        Ok(nanos)
    }
}

/// Declares that a field which older files lack is empty in them.
macro_rules! or_empty {
    ($($working:ty: $stored:ty),*) => {$(
        impl Stored<$working> for Option<$stored> {
            fn store(working: &$working) -> Self {
                Some(Stored::store(working))
            }

            fn restore(self) -> anyhow::Result<$working> {
                self.map_or(Ok(Default::default()), Stored::restore)
            }
        }
    )*};
}
pub(super) use or_empty;

or_empty!(u64: u64, bool: bool, BTreeSet<String>: Vec<String>);

impl Stored<String> for String {
    fn store(text: &String) -> Self {
        text.clone()
    }

    /// Reports print it as it is, so it must not steer a terminal. Release 0.1.0 spelled out fewer characters.
    fn restore(self) -> Result<String> {
        Ok(printable::name(&self).into_owned())
    }
}

impl<W, S: Stored<W>> Stored<Option<W>> for Option<S> {
    fn store(working: &Option<W>) -> Self {
        working.as_ref().map(S::store)
    }

    fn restore(self) -> Result<Option<W>> {
        self.map(S::restore).transpose()
    }
}

impl<W, S: Stored<W>> Stored<Vec<W>> for Vec<S> {
    fn store(working: &Vec<W>) -> Self {
        working.iter().map(S::store).collect()
    }

    fn restore(self) -> Result<Vec<W>> {
        self.into_iter().map(S::restore).collect()
    }
}

impl<W: Ord, S: Stored<W>> Stored<BTreeSet<W>> for Vec<S> {
    fn store(working: &BTreeSet<W>) -> Self {
        working.iter().map(S::store).collect()
    }

    fn restore(self) -> Result<BTreeSet<W>> {
        self.into_iter().map(S::restore).collect()
    }
}

impl<WA, WB, A: Stored<WA>, B: Stored<WB>> Stored<(WA, WB)> for (A, B) {
    fn store((first, second): &(WA, WB)) -> Self {
        (A::store(first), B::store(second))
    }

    fn restore(self) -> Result<(WA, WB)> {
        Ok((self.0.restore()?, self.1.restore()?))
    }
}

impl<WK: Ord, WV, K: Stored<WK> + Ord, V: Stored<WV>> Stored<BTreeMap<WK, WV>> for BTreeMap<K, V> {
    fn store(working: &BTreeMap<WK, WV>) -> Self {
        working.iter().map(|(key, value)| (K::store(key), V::store(value))).collect()
    }

    fn restore(self) -> Result<BTreeMap<WK, WV>> {
        self.into_iter().map(Stored::restore).collect()
    }
}
