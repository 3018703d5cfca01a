//! Session ids and tokens in the names of keys. Whoever reads one can use it, so people are shown only its start.

use hashbrown::HashSet;
use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};

/// A name with one of these is taken to hold credentials. The short ones count only as whole words.
const PARTS_OF_WORDS: &str = "sess token secret passw credential apikey api_key api-key csrf xsrf cookie bearer oauth";
const WORDS: &str = "sid auth jwt otp reset";
/// Of a run of letters, and of what is left of it without the words at its ends.
const SHORTEST: [usize; 2] = [16, 11];
const WORD_LENGTHS: RangeInclusive<usize> = 3..=14;
const JOINTS: [char; 5] = ['-', '_', '.', '/', '='];
/// Stands for what is left out, and is followed by a short hash of the whole.
const MARK: &str = "…#";

/// The credentials in some names. They are masked wherever else they stand, as in a hash tag or a sentence.
#[derive(Default)]
pub struct Credentials(HashSet<String>);

impl Credentials {
    pub fn learn(&mut self, name: &str) {
        if is_named_as_secret(name) {
            self.0.extend(random_parts(name).map(|part| name[part].to_owned()));
        }
    }

    pub fn are_none(&self) -> bool {
        self.0.is_empty()
    }

    pub fn mask(&self, text: &mut String) {
        if let Cow::Owned(masked) = mask_if(text, |part| self.0.contains(part)) {
            *text = masked;
        }
    }
}

/// A name with the parts masked that are masked in a filter, so that the two can be compared.
pub fn masked_like<'a>(name: &'a str, filter: &str) -> Cow<'a, str> {
    if filter.contains(MARK) { mask_if(name, |part| filter.contains(&masked(part))) } else { name.into() }
}

fn mask_if(text: &str, is_credential: impl Fn(&str) -> bool) -> Cow<'_, str> {
    let mut result = String::new();
    let mut done = 0;
    for part in random_parts(text).filter(|part| is_credential(&text[part.clone()])) {
        result += &text[done..part.start];
        result += &masked(&text[part.clone()]);
        done = part.end;
    }
    if done == 0 { text.into() } else { (result + &text[done..]).into() }
}

fn masked(part: &str) -> String {
    let shown = (part.len() / 4).min(6);
    format!("{}{MARK}{:06x}", &part[..shown], xxhash_rust::xxh3::xxh3_64(part.as_bytes()) >> 40)
}

fn is_named_as_secret(name: &str) -> bool {
    let lower_case = name.to_ascii_lowercase();
    let mut words = name.split(|letter: char| !letter.is_ascii_alphanumeric()).flat_map(humps);
    PARTS_OF_WORDS.split(' ').any(|part| lower_case.contains(part))
        || words.any(|word| WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(word)))
}

/// The words of `camelCase`.
fn humps(text: &str) -> impl Iterator<Item = &str> {
    let humps = text.as_bytes().chunk_by(|before, after| !(before.is_ascii_lowercase() && after.is_ascii_uppercase()));
    humps.filter_map(|hump| str::from_utf8(hump).ok())
}

/// The long runs of hexadecimal, Base64, spelled-out bytes and the like, each without the words at its ends.
fn random_parts(text: &str) -> impl Iterator<Item = Range<usize>> {
    let runs = text.split(|letter: char| {
        !letter.is_ascii_alphanumeric() && !JOINTS.contains(&letter) && !"+%~\\".contains(letter)
    });
    // A sentence may end with it.
    let runs = runs.map(|run| run.trim_end_matches('.')).filter(|run| run.len() >= SHORTEST[0]);
    runs.map(without_words).filter(|part| is_random(part)).map(|part| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        start..start + part.len()
    })
}

fn without_words(mut run: &str) -> &str {
    while let Some((_, rest)) = run.split_once(JOINTS).filter(|(first, _)| is_word(first)) {
        run = rest;
    }
    while let Some((rest, _)) = run.rsplit_once(JOINTS).filter(|(_, last)| is_word(last)) {
        run = rest;
    }
    run
}

fn is_word(text: &str) -> bool {
    let is_in_one_case = text.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
        || text.bytes().all(|byte| byte.is_ascii_uppercase());
    let has_vowel = text.contains(|letter| "aeiouyAEIOUY".contains(letter));
    WORD_LENGTHS.contains(&text.len())
        && is_in_one_case
        && has_vowel
        && text.bytes().all(|byte| byte.is_ascii_alphabetic())
}

fn is_random(part: &str) -> bool {
    let is_plain = |word: &str| is_word(word) || ["By", "Id", "Of", "To", ""].contains(&word);
    part.len() >= SHORTEST[1] && !part.split('\\').flat_map(humps).all(is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Without the hashes.
    fn shown(name: &str) -> String {
        let mut credentials = Credentials::default();
        credentials.learn(name);
        let mut sentence = format!("It read {name}.");
        credentials.mask(&mut sentence);
        let masked = &sentence["It read ".len()..sentence.len() - 1];
        assert_eq!(masked_like(name, masked), masked);
        masked.split_once(MARK).map_or(masked.into(), |(start, end)| format!("{start}…{}", &end[6..]))
    }

    #[test]
    fn only_the_start_of_a_long_random_part_in_a_secret_s_name_is_shown() {
        for (name, expected) in [
            ("PHPREDIS_SESSION:9f86d081884c7d659a2feaa0c55ad015", "PHPREDIS_SESSION:9f86d0…"),
            ("spring:session:sessions:3f2504e0-4f89-41d3-9a0c-0305e82c3301", "spring:session:sessions:3f2504…"),
            ("sess:Xk3_q-Zr8PbT1uVw9yAcDeFgHiJkLmN0", "sess:Xk3_q-…"),
            (":1:django.contrib.sessions.cachek2j4h5g6f7d8s9a0q1w2e3r4t5y6u7i8", ":1:django.contrib.sessions.cachek…"),
            ("refresh_token_9f86d081884c7d65_lock", "refresh_token_9f86…_lock"),
            ("auth:{eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiI0MiJ9.c2lnbmF0dXJl}:user", "auth:{eyJhbG…}:user"),
            ("PHPSESSID:9f86d081884c7d65", "PHPSESSID:9f86…"),
            ("authKey:qzkxwvbnmplrtsdfghjc", "authKey:qzkxw…"),
            (r"token:\xc9X\x15\x80ab~\xffQ", r"token:\xc9X…"),
        ] {
            assert_eq!(shown(name), expected);
        }
        for name in ["session:4711", "author:9f86d081884c7d659a2feaa0c55ad015", "stats:activeSessionsByRegion"] {
            assert_eq!(shown(name), name);
        }
    }

    #[test]
    fn hardly_any_random_id_passes_for_words() {
        let mut random = fastrand::Rng::with_seed(1);
        let letters = b"abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ-_";
        for (alphabet, length, most) in [(26, 20, 0), (36, 16, 0), (64, 16, 10), (64, 22, 0)] {
            let mut name = || {
                (0..length).fold("sess:".to_owned(), |name, _| {
                    name + &char::from(letters[random.usize(..alphabet)]).to_string()
                })
            };
            let whole = (0..1000).map(|_| name()).filter(|name| shown(name) == *name).count();
            assert!(whole <= most, "{whole} of {length} letters out of {alphabet}");
        }
    }
}
