//! Divides a name into structure, which may be shown, and the rest, which may be private.
//!
//! The answer depends on the name alone, so it is the same on a stream as on a file, and on every host. How rare a
//! part is, or how many keys lie under it, says nothing: a user's name can be either.

use super::shape::{is_joiner, is_separator, starts_with_uuid};
use super::vocabulary::{introduces_person, look_up};
use std::ops::Range;

/// No token holds one of these, so what follows is judged afresh.
const FIELD_ENDS: [char; 4] = [':', '{', '}', '|'];
/// Base64 holds `/id/` or `-app-` by chance, but hardly a longer word.
const LONG_WORD: usize = 4;

/// A name with the ranges that are not structure, in order and apart.
pub struct Divided<'a> {
    name: &'a str,
    hidden: Vec<Range<usize>>,
}

impl<'a> Divided<'a> {
    /// Only words of the vocabulary are structure.
    pub fn by_vocabulary(name: &'a str) -> Self {
        let mut divided = Divided { name, hidden: Vec::new() };
        let mut start = 0;
        let mut awaits_name = false;
        for field in name.split(FIELD_ENDS) {
            divided.read_field(start, field, &mut awaits_name);
            start += field.len() + 1;
        }
        divided
    }

    /// Only what a glob that matches the name spells out is structure.
    pub fn by_glob(name: &'a str, glob: &str) -> Self {
        let literals: Vec<_> = glob.split(['*', '?']).collect();
        let mut hidden = Vec::new();
        if let [first, middle @ .., last] = &literals[..] {
            let mut at = first.len();
            let end = name.len() - last.len();
            for literal in middle.iter().filter(|literal| !literal.is_empty()) {
                let Some(skipped) = name[at..end].find(literal) else { break };
                hidden.push(at..at + skipped);
                at += skipped + literal.len();
            }
            hidden.push(at..end);
        }
        hidden.retain(|range| !range.is_empty());
        Divided { name, hidden }
    }

    pub fn is_all_structure(&self) -> bool {
        self.hidden.is_empty()
    }

    /// The name with `*` for each hidden part.
    pub fn outline(&self) -> String {
        self.replace(|_, _| "*".into())
    }

    /// The name with another text for each hidden part. `substitute` gets the outline before the part, and the part.
    pub fn replace(&self, substitute: impl Fn(&str, &str) -> String) -> String {
        let mut replaced = String::new();
        let mut outline = String::new();
        let mut at = 0;
        for range in &self.hidden {
            outline += &self.name[at..range.start];
            replaced += &self.name[at..range.start];
            replaced += &substitute(&outline, &self.name[range.clone()]);
            outline.push('*');
            at = range.end;
        }
        replaced + &self.name[at..]
    }

    fn read_field(&mut self, start: usize, field: &str, awaits_name: &mut bool) {
        // A letter, as in `u:42`, is nobody's secret, unless it is a digit of an IPv6 address.
        let is_letter = matches!(field.as_bytes(), &[letter @ b'a'..=b'z'] if letter > b'f' || self.hidden.is_empty());
        if is_letter && !*awaits_name {
            return;
        }
        let words = words(field);
        let mut hidden_from = None;
        for (index, &(at, word)) in words.iter().enumerate() {
            let neighbour = |index: Option<usize>| words.get(index?).map(|&(_, word)| word);
            let place = Place {
                awaits_name: *awaits_name,
                hidden_before: hidden_from.map(|from| &field[from..at - 1]),
                has_unknown_neighbour: [index.checked_sub(1), Some(index + 1)]
                    .into_iter()
                    .filter_map(neighbour)
                    .any(is_unknown),
            };
            let shown = place.shown_length(word);
            if shown > 0 {
                self.hidden.extend(hidden_from.take().map(|from| start + from..start + at - 1));
            }
            if shown < word.len() {
                hidden_from.get_or_insert(at + shown);
            }
            // In `user:id:alice` the name is yet to come.
            *awaits_name = shown == word.len() && (introduces_person(word) || *awaits_name && word == "id");
        }
        // Padding goes with a token, but a closing bracket does not.
        let end = field.trim_end_matches([')', ']', '#']).len();
        self.hidden.extend(hidden_from.map(|from| start + from..start + end));
    }
}

/// Where a word stands.
struct Place<'a> {
    awaits_name: bool,
    /// What is hidden right before it.
    hidden_before: Option<&'a str>,
    has_unknown_neighbour: bool,
}

impl Place<'_> {
    /// All of a known word, the `room` of `room13`, or nothing.
    fn shown_length(&self, word: &str) -> usize {
        let stem = stem(word);
        if self.admits(word) {
            word.len()
        } else if !is_identifier(word) && stem.len() >= 3 && self.admits(stem) {
            stem.len()
        } else {
            0
        }
    }

    fn admits(&self, word: &str) -> bool {
        let Some(known) = look_up(word) else { return false };
        let shortest = match self.hidden_before {
            None => 1,
            Some(hidden) if hidden.bytes().all(|byte| byte.is_ascii_digit() || byte == b'*') => LONG_WORD - 1,
            Some(_) => LONG_WORD,
        };
        word.len() >= shortest
            && (known.may_follow_person || !self.awaits_name)
            && !(known.is_also_surname && self.has_unknown_neighbour)
    }
}

/// Each word with its offset. A UUID is one word, and so is an e-mail address, or text with spaces.
fn words(field: &str) -> Vec<(usize, &str)> {
    let mut words = Vec::new();
    let mut at = 0;
    for part in field.as_bytes().split(|&byte| is_separator(byte) && byte != b' ') {
        let part = &field[at..at + part.len()];
        let is_whole =
            part.contains(['%', ' ']) || part.split_once('@').is_some_and(|(_, domain)| domain.contains('.'));
        let mut offset = 0;
        while offset < part.len() {
            let rest = &part.as_bytes()[offset..];
            let skipped = if is_whole { rest.len() } else { 36 * usize::from(starts_with_uuid(rest)) };
            let length = rest[skipped..]
                .iter()
                .position(|&byte| is_joiner(byte) || byte == b'@')
                .map_or(rest.len(), |end| skipped + end);
            words.extend((length > 0).then(|| (at + offset, &part[offset..offset + length])));
            offset += length + 1;
        }
        at += part.len() + 1;
    }
    words
}

/// A number, a hash or a UUID, or the `*` that stands for one in a pattern.
fn is_identifier(word: &str) -> bool {
    let is_hex = word.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    word == "*" || is_hex && (word.len() >= 8 || word.bytes().any(|byte| byte.is_ascii_digit()))
}

fn is_unknown(word: &str) -> bool {
    !is_identifier(word) && look_up(word).or_else(|| look_up(stem(word))).is_none()
}

fn stem(word: &str) -> &str {
    word.trim_end_matches(|character: char| character.is_ascii_digit() || character == '*')
}

/// Whether an error code can be shown to anyone.
pub fn is_public_code(code: &str) -> bool {
    crate::decode::resp::ErrorCode::is_a_server_s(code) || Divided::by_vocabulary(code).is_all_structure()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_outlines(cases: &[(&str, &str)]) {
        for (name, outline) in cases {
            assert_eq!(Divided::by_vocabulary(name).outline(), *outline, "{name}");
            assert_eq!(Divided::by_vocabulary(outline).outline(), *outline, "{name} again");
        }
    }

    #[test]
    fn the_structure_of_real_applications_stays() {
        for name in ["bull:{email}:stalled-check", "unacked_index", "_kombu.binding.celery", "queue:mailers", "", "::"]
        {
            assert!(Divided::by_vocabulary(name).is_all_structure(), "{name}");
        }
        assert_outlines(&[
            ("bull:frobnicate:wait", "bull:*:wait"),
            ("celery-task-meta-00922ed6-feed-4a82-b199-7e5ca69acf81", "celery-task-meta-*"),
            ("00922ed6-3892-4a82-b199-7e5ca69acf81.reply.celery.pidbox", "*.reply.celery.pidbox"),
            (":1:django.contrib.sessions.cachek2jh3kjh", ":*:django.contrib.sessions.*"),
            ("LIMITS:LIMITER/api/10.0.0.7/100/1/minute", "LIMITS:LIMITER/api/*/minute"),
            ("socket.io#/#room13#", "socket.io#/#room*#"),
            ("acme/users/42/otp", "*/users/*/otp"),
            ("myapp_cache_user_42", "*_cache_user_*"),
            ("myapp_database_queues:default", "*_database_queues:default"),
            ("__keyevent@0__:expired", "__keyevent@*:expired"),
            ("bull:user:wait", "bull:user:wait"),
            ("processes:entries", "processes:entries"),
            ("job_42_state", "job_*_state"),
            ("api:v2:userProfile:7", "api:v2:userProfile:*"),
            ("u:1:2", "u:*:*"),
        ]);
    }

    #[test]
    fn a_known_word_inside_something_private_is_hidden_with_it() {
        assert_outlines(&[
            ("inbox:jo.page", "inbox:*"),
            ("inbox:support.team@example.com", "inbox:*"),
            ("inbox:info.team%40example.com", "inbox:*"),
            ("geo:12 Spring Street, Main", "geo:*"),
            ("sess:x9Qz/id/Lk+3=", "sess:*"),
            ("page.smith:post:1", "*:post:*"),
            ("user:worker:profile", "user:*:profile"),
            ("user:id:worker", "user:id:*"),
            ("user:j", "user:*"),
            ("user:SpringPage", "user:*"),
            ("ip:2001:db8:a:b", "ip:*:*:*:*"),
            ("user:{page}:post:7", "user:{*}:post:*"),
            ("admin:page:7", "*:page:*"),
            ("사용자:42:feed", "*:*:feed"),
        ]);
    }

    #[test]
    fn a_glob_shows_what_it_spells_and_nothing_else() {
        for (name, glob, outline) in [
            ("acme:queue:orders:7", "acme:*:orders:*", "acme:*:orders:*"),
            ("acme:é:x", "acme:?:x", "acme:*:x"),
            ("aaa", "a*a*a", "aaa"),
            ("fixed", "fixed", "fixed"),
        ] {
            assert_eq!(Divided::by_glob(name, glob).outline(), outline);
        }
    }
}
