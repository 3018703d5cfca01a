//! A request's arguments, as far as they were kept.

/// No command takes more arguments in a row as options, with their operands.
pub const MOST_OPTIONS: usize = 12;

/// Where an argument lies in [`Args::bytes`].
#[derive(Clone, Copy, Debug)]
pub struct Arg {
    pub start: u32,
    pub length: u32,
    /// Where its header lies in the request.
    pub wire_offset: u32,
}

impl Arg {
    /// An argument that was skipped or lost.
    pub const UNSEEN: Arg = Arg { start: u32::MAX, length: 0, wire_offset: 0 };
}

#[derive(Clone, Copy)]
pub struct Args<'a> {
    /// How many the request has, its name included. `list` may be shorter.
    pub count: usize,
    pub list: &'a [Arg],
    pub bytes: &'a [u8],
}

impl<'a> Args<'a> {
    #[inline]
    pub fn get(&self, index: usize) -> Option<&'a [u8]> {
        let arg = self.list.get(index)?;
        self.bytes.get(arg.start as usize..arg.start as usize + arg.length as usize)
    }

    #[inline]
    pub fn is(&self, index: usize, word: &str) -> bool {
        self.get(index).is_some_and(|arg| arg.eq_ignore_ascii_case(word.as_bytes()))
    }

    /// Whether it starts with a letter, as an option does.
    pub fn is_word(&self, index: usize) -> bool {
        self.get(index).and_then(<[u8]>::first).is_some_and(u8::is_ascii_alphabetic)
    }

    pub fn integer(&self, index: usize) -> Option<i64> {
        str::from_utf8(self.get(index)?).ok()?.parse().ok()
    }
}
