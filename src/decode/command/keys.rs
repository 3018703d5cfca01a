//! Which arguments are keys, by Redis's key specifications.

use super::args::Args;

#[derive(Debug)]
pub enum KeySpec {
    Declared {
        begin: Begin,
        find: Find,
        writes: bool,
    },
    /// `SORT`'s destination, which a pattern could imitate.
    SortStore,
    /// `GEORADIUS`'s destination, among the options from this argument on.
    GeoStore(usize),
    /// `MIGRATE`'s keys, which a password could imitate.
    Migrate,
}

#[derive(Debug)]
pub enum Begin {
    Index(usize),
    /// After the keyword, searching from an argument on, or back from the end if negative.
    Keyword(String, i64),
}

#[derive(Debug)]
pub enum Find {
    /// `last` is relative to the first key, or to the end if negative. A `limit` of 2 takes half of what remains.
    Range {
        last: i64,
        step: usize,
        limit: usize,
    },
    AfterCount {
        count_at: usize,
        first: usize,
        step: usize,
    },
}

/// Keys at `first`, `first + step` and so on, before `end`.
#[derive(Default)]
struct Run {
    first: usize,
    end: usize,
    step: usize,
    writes: bool,
}

impl KeySpec {
    /// Whether it names the first argument alone, and if so whether that is written.
    #[inline(always)]
    pub fn first_argument_writes(&self) -> Option<bool> {
        match *self {
            KeySpec::Declared { begin: Begin::Index(1), find: Find::Range { last: 0, .. }, writes } => Some(writes),
            _ => None,
        }
    }

    #[inline]
    pub fn visit(&self, args: &Args, visit: &mut impl FnMut(usize, bool) -> Option<()>) -> Option<()> {
        let Run { mut first, end, step, writes } = self.locate(args)?;
        while first < end {
            visit(first, writes)?;
            first += step;
        }
        Some(())
    }

    pub fn may_need(&self, seen: &Args, index: usize) -> bool {
        match *self {
            KeySpec::Declared { begin: Begin::Index(begin), find: Find::AfterCount { count_at, .. }, .. }
                if index <= begin + count_at =>
            {
                index == begin + count_at
            }
            KeySpec::Declared { begin: Begin::Index(_), .. } => self.locate(seen).is_some_and(|run| {
                (run.first..run.end).contains(&index) && (index - run.first).is_multiple_of(run.step)
            }),
            _ => true,
        }
    }

    #[inline]
    fn locate(&self, args: &Args) -> Option<Run> {
        let (begin, find, writes) = match self {
            KeySpec::Declared { begin, find, writes } => (begin, find, writes),
            KeySpec::SortStore => return last_store(args, 2, &[("BY", 1), ("GET", 1), ("LIMIT", 2)]),
            KeySpec::GeoStore(start) => return last_store(args, *start, &[]),
            KeySpec::Migrate => return migrated_keys(args),
        };
        let begin = match *begin {
            Begin::Index(index) => index,
            Begin::Keyword(ref keyword, from) => find_keyword(args, keyword, from)?,
        };
        let (first, end, step) = match *find {
            Find::Range { last: last @ 0.., step, .. } => (begin, begin + last as usize + 1, step),
            // With a key or a value left over, as in `MSET a two words`, nothing says which arguments are the keys.
            Find::Range { last: -1, step, limit: ..=1 } if !args.count.saturating_sub(begin).is_multiple_of(step) => {
                return Some(Run::default());
            }
            Find::Range { last, step, limit } => {
                let end = begin + args.count.saturating_sub(begin) / limit.max(1);
                (begin, end.saturating_add_signed(last as isize + 1), step)
            }
            Find::AfterCount { count_at, .. } if begin + count_at >= args.count => return Some(Run::default()),
            Find::AfterCount { count_at, first, step } => {
                args.get(begin + count_at)?;
                let count = args.integer(begin + count_at).map_or(0, |count| count.clamp(0, args.count as i64));
                (begin + first, (begin + first + count as usize * step + 1).saturating_sub(step), step)
            }
        };
        Some(if end <= args.count { Run { first, end, step, writes: *writes } } else { Run::default() })
    }
}

impl Run {
    fn written(first: usize, end: usize) -> Run {
        Run { first, end, step: 1, writes: true }
    }
}

/// The operand of the last `STORE` among the options from `at` on. `others` are the options that take operands.
#[cold]
fn last_store(args: &Args, mut at: usize, others: &[(&str, usize)]) -> Option<Run> {
    let mut found = Run::default();
    while at + 1 < args.count {
        args.get(at)?;
        if args.is(at, "STORE") || args.is(at, "STOREDIST") {
            found = Run::written(at + 1, at + 2);
            at += 2;
        } else {
            at += 1 + others.iter().find(|(option, _)| args.is(at, option)).map_or(0, |(_, operands)| *operands);
        }
    }
    Some(found)
}

/// `MIGRATE host port key db timeout [options] [KEYS key...]`. Where that form is broken, any argument may be a password.
#[cold]
fn migrated_keys(args: &Args) -> Option<Run> {
    for at in [2, 4, 5] {
        args.get(at)?;
        if args.integer(at).is_none() {
            return Some(Run::default());
        }
    }
    if !args.get(3)?.is_empty() {
        return Some(Run::written(3, 4));
    }
    let options = [("COPY", 0), ("REPLACE", 0), ("AUTH", 1), ("AUTH2", 2)];
    let mut at = 6;
    while let Some((_, operands)) = options.iter().find(|(option, _)| args.is(at, option)) {
        at += 1 + operands;
    }
    if at >= args.count || !args.get(at)?.eq_ignore_ascii_case(b"KEYS") {
        return Some(Run::default());
    }
    // The server takes a misplaced `AUTH password` for two more keys.
    let end = (at + 1..args.count).find(|&at| args.is(at, "AUTH") || args.is(at, "AUTH2"));
    Some(Run::written(at + 1, end.unwrap_or(args.count)))
}

/// The position after the keyword; beyond the end if it is absent.
fn find_keyword(args: &Args, keyword: &str, from: i64) -> Option<usize> {
    let mut at = if from < 0 { args.count as i64 + from } else { from };
    while (1..args.count as i64).contains(&at) {
        if args.get(at as usize)?.eq_ignore_ascii_case(keyword.as_bytes()) {
            return Some(at as usize + 1);
        }
        at += from.signum();
    }
    Some(args.count)
}
