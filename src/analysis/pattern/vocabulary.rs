//! The technical and framework words that count as a name's structure.

use hashbrown::HashMap;
use std::sync::LazyLock;

/// What follows one of these is mostly somebody's name.
const BEFORE_A_NAME: [&str; 14] = [
    "account", "author", "customer", "login", "member", "name", "owner", "password", "player", "profile", "tenant",
    "user", "username", "users",
];

#[derive(Clone, Copy)]
pub struct Word {
    pub is_also_surname: bool,
    /// It may stand where a name would, as `session` does in `user:session:42`.
    pub may_follow_person: bool,
}

static WORDS: LazyLock<HashMap<&str, Word>> = LazyLock::new(|| {
    let lines = include_str!("vocabulary.txt").lines().filter(|line| !line.starts_with('#'));
    let entry = |text: &'static str| {
        let word = Word { is_also_surname: text.contains('?'), may_follow_person: text.contains('+') };
        (text.trim_end_matches(['?', '+']), word)
    };
    lines.flat_map(str::split_whitespace).map(entry).collect()
});

pub fn introduces_person(word: &str) -> bool {
    BEFORE_A_NAME.iter().any(|it| it.eq_ignore_ascii_case(word))
}

/// Finds `queue`, `QUEUES` and `userProfile`.
pub fn look_up(text: &str) -> Option<Word> {
    let has_humps = text.bytes().any(|byte| byte.is_ascii_lowercase())
        && text.bytes().skip(1).any(|byte| byte.is_ascii_uppercase());
    if !has_humps {
        return look_up_plain(text.as_bytes());
    }
    let humps = text.as_bytes().chunk_by(|_, next| !next.is_ascii_uppercase());
    // Short humps turn up in tokens by chance.
    let words: Option<Vec<_>> =
        humps.map(|hump| look_up_plain(hump).filter(|_| hump.len() >= 3 || hump == b"Id")).collect();
    let is_also_surname = words?.iter().all(|word| word.is_also_surname);
    Some(Word { is_also_surname, may_follow_person: false })
}

fn look_up_plain(text: &[u8]) -> Option<Word> {
    let text = String::from_utf8_lossy(text).to_ascii_lowercase();
    let singular = |(plural, singular): (&str, &str)| {
        let word = text.strip_suffix(plural)?.to_owned() + singular;
        let is_regular = plural != "es" || word.ends_with(['s', 'x', 'h']);
        WORDS.get(&*word).filter(|_| is_regular && (word.len() >= 3 || word == "id"))
    };
    WORDS.get(&*text).or_else(|| [("s", ""), ("es", ""), ("ies", "y")].into_iter().find_map(singular)).copied()
}
