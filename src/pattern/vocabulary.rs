//! The technical and framework words that count as a name's structure.

use hashbrown::HashMap;
use std::sync::LazyLock;

/// What follows one of these is somebody's name.
const BEFORE_A_NAME: [&str; 14] = [
    "account", "author", "customer", "login", "member", "name", "owner", "password", "player", "profile", "tenant",
    "user", "username", "users",
];

/// Each word, with whether people are called that too.
static WORDS: LazyLock<HashMap<&str, bool>> = LazyLock::new(|| {
    let lines = include_str!("vocabulary.txt").lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(str::split_whitespace).map(|word| (word.trim_end_matches('?'), word.ends_with('?'))).collect()
});

/// Whether `word` is made of the vocabulary, as `queue`, `QUEUES` and `userProfile` are. `before` is the word before it.
pub fn is_structure(word: &str, before: &str) -> bool {
    let is_in_place_of_name = || BEFORE_A_NAME.iter().any(|it| it.eq_ignore_ascii_case(before));
    if !word.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return false;
    }
    if !word.bytes().any(|byte| byte.is_ascii_lowercase()) || !word.bytes().skip(1).any(|it| it.is_ascii_uppercase()) {
        return look_up(word.as_bytes()).is_some_and(|is_also_name| !(is_also_name && is_in_place_of_name()));
    }
    // Short humps turn up in tokens by chance.
    let mut humps = word.as_bytes().chunk_by(|_, next| !next.is_ascii_uppercase());
    humps.all(|hump| (hump.len() >= 3 || hump == b"Id") && look_up(hump).is_some())
}

fn look_up(word: &[u8]) -> Option<bool> {
    let word = String::from_utf8_lossy(word).to_ascii_lowercase();
    let singular = || WORDS.get(word.strip_suffix('s').filter(|singular| singular.len() >= 3 || *singular == "id")?);
    WORDS.get(&*word).or_else(singular).copied()
}
