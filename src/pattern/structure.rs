//! Divides a name into structure, which may be shown, and the rest, which may be private.
//!
//! The answer depends on the name alone, so it is the same on a stream as on a file, and on every host. How rare a
//! part is, or how many keys lie under it, says nothing: a user's name can be either.

use super::shape::{is_joiner, is_separator, starts_with_uuid};
use super::vocabulary::is_structure;
use std::ops::Range;

/// No token holds one of these, so what follows is judged afresh.
const FIELD_ENDS: [char; 4] = [':', '{', '}', '|'];
/// Base64 holds `/id/` by chance, but hardly a longer word.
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
        let mut word_before = "";
        for field in name.split(FIELD_ENDS) {
            divided.read_field(start, field, &mut word_before);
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

    fn read_field(&mut self, start: usize, field: &'a str, word_before: &mut &'a str) {
        // A single letter, as in `u:42`, is nobody's secret.
        if matches!(field.as_bytes(), [] | [b'a'..=b'z']) {
            return;
        }
        let mut is_after_hidden = false;
        let mut at = 0;
        while at < field.len() {
            let rest = &field[at..];
            let mut word = first_word(rest);
            let before = std::mem::replace(word_before, word);
            let shown = match word {
                "" if !is_after_hidden => 0,
                _ if is_after_hidden && word.len() < LONG_WORD && !is_identifier(word) => {
                    word = first_part(rest);
                    0
                }
                _ if is_structure(word, before) => word.len(),
                _ if is_identifier(word) => 0,
                _ => numbered_stem(word, before).unwrap_or_else(|| {
                    // What is joined to an unknown word belongs to it, as in `jo.page`.
                    word = first_part(rest);
                    0
                }),
            };
            let hidden = start + at + shown..start + at + word.len();
            match self.hidden.last_mut().filter(|_| is_after_hidden && shown == 0) {
                Some(run) => run.end = hidden.end,
                None if hidden.is_empty() => {}
                None => self.hidden.push(hidden),
            }
            is_after_hidden = shown < word.len() || is_after_hidden && shown == 0;
            at += word.len() + 1;
        }
        // Such as the padding of base64.
        if let Some(run) = self.hidden.last_mut().filter(|_| is_after_hidden) {
            run.end = start + field.len();
        }
    }
}

/// Up to the first separator. Spaces divide nothing, because text with spaces is somebody's.
fn first_part(text: &str) -> &str {
    &text[..text.bytes().position(|byte| is_separator(byte) && byte != b' ').unwrap_or(text.len())]
}

/// Up to the first separator or joiner, but a UUID or an e-mail address is one word.
fn first_word(text: &str) -> &str {
    let part = first_part(text);
    if part.contains(['@', '%', ' ']) {
        return part;
    }
    let skipped = if starts_with_uuid(part.as_bytes()) { 36 } else { 0 };
    &part[..part.bytes().skip(skipped).position(is_joiner).map_or(part.len(), |end| skipped + end)]
}

/// A number, a hash or a UUID, or the `*` that stands for one in a pattern.
fn is_identifier(word: &str) -> bool {
    let is_hex = word.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    word == "*" || is_hex && (word.len() >= 8 || word.bytes().any(|byte| byte.is_ascii_digit()))
}

/// The length of `room` in `room13`.
fn numbered_stem(word: &str, before: &str) -> Option<usize> {
    let stem = word.trim_end_matches(|character: char| character.is_ascii_digit() || character == '*');
    (stem.len() >= 3 && is_structure(stem, before)).then_some(stem.len())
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
            ("socket.io#/#room13#", "socket.io#/#room*"),
            ("acme/users/42/posts", "*/users/*/posts"),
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
            ("user:admin:profile", "user:*:profile"),
            ("user:{page}:post:7", "user:{*}:post:*"),
            ("admin:page:7", "admin:page:*"),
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
