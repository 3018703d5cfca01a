//! The options of `SET`, and of the newer commands that follow its example.

use super::args::{Args, MOST_OPTIONS};

#[derive(Clone, Copy)]
pub enum SetOption {
    /// Its operand is a time to live, or with `absolute` a Unix time, in units of `millis`.
    Ttl {
        millis: i64,
        absolute: bool,
    },
    KeepTtl,
    IfAbsent,
    /// The operand of these two is a value, or a value's digest.
    IfEqual,
    IfUnequal,
    Get,
    /// The options end here, and a hash's fields follow.
    Fields,
    Other,
}

const OPTIONS: [(&str, SetOption); 13] = [
    ("EX", SetOption::Ttl { millis: 1000, absolute: false }),
    ("PX", SetOption::Ttl { millis: 1, absolute: false }),
    ("NX", SetOption::IfAbsent),
    ("EXAT", SetOption::Ttl { millis: 1000, absolute: true }),
    ("PXAT", SetOption::Ttl { millis: 1, absolute: true }),
    ("KEEPTTL", SetOption::KeepTtl),
    ("GET", SetOption::Get),
    ("FNX", SetOption::IfAbsent),
    ("FIELDS", SetOption::Fields),
    ("IFEQ", SetOption::IfEqual),
    ("IFDEQ", SetOption::IfEqual),
    ("IFNE", SetOption::IfUnequal),
    ("IFDNE", SetOption::IfUnequal),
];

impl SetOption {
    pub fn at(args: &Args, index: usize) -> SetOption {
        OPTIONS.iter().find(|(word, _)| args.is(index, word)).map_or(SetOption::Other, |&(_, option)| option)
    }

    /// Whether an option or a time to live can follow the arguments that were `seen`. Anything else is a value.
    pub fn may_stand_at(seen: &Args, first: usize, index: usize) -> bool {
        (first..first + MOST_OPTIONS).contains(&index)
            && !(first..index).any(|at| matches!(SetOption::at(seen, at), SetOption::Fields))
            && !(index > first && matches!(SetOption::at(seen, index - 1), SetOption::IfEqual | SetOption::IfUnequal))
    }
}
