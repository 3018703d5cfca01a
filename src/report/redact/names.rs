//! Keyed hashes in place of what may be private in each kind of name.

use super::secret::{HASH_DIGITS, Secret};
use crate::analysis::pattern::{Divided, Glob, Rules, is_public_code};
use crate::decode::{Endpoint, key};
use crate::printable;

#[derive(Clone)]
pub struct Pseudonyms {
    secret: Secret,
    rules: Rules,
    /// The names come from a summary that release 0.1.0 redacted, and hold its hashes.
    are_half_redacted: bool,
}

impl Pseudonyms {
    pub fn new(secret: Secret, given: Vec<Glob>) -> Self {
        Pseudonyms { secret, rules: Rules::new(given), are_half_redacted: false }
    }

    pub(super) fn for_half_redacted(self) -> Self {
        Pseudonyms { are_half_redacted: true, ..self }
    }

    /// A key or a channel.
    pub fn key(&self, name: &str) -> String {
        self.hashed(&self.rules.divide(name))
    }

    /// The same with `*` for each hash, as in a metric's label.
    pub fn outline(&self, name: &str) -> String {
        self.rules
            .given_for(&printable::bytes(name))
            .map_or_else(|| Divided::by_vocabulary(name).outline(), str::to_owned)
    }

    /// An unknown word gets the hash that it has in the pattern's keys, so that patterns stay apart.
    pub(super) fn pattern(&self, pattern: &str) -> String {
        if self.rules.is_fixed(pattern) {
            return pattern.to_owned();
        }
        Divided::by_vocabulary(pattern).replace(|before, part| match part.contains('*') {
            true if !part.contains(char::is_alphanumeric) => "*".into(),
            true => self.hash(before, part) + "*",
            false => self.hash(before, part),
        })
    }

    /// As it stands in its keys. A glob counts if it has braces.
    pub(super) fn tag(&self, tag: &str) -> String {
        let braced = format!("{{{tag}}}");
        let globs = self.rules.given.iter().filter_map(|glob| key::tag(glob.as_str().as_bytes()));
        let rules = Rules::new(globs.map(|inner| format!("{{{}}}", String::from_utf8_lossy(inner)).into()).collect());
        let hashed = self.hashed(&rules.divide(&braced));
        hashed[1..hashed.len() - 1].to_owned()
    }

    /// A script's SHA-1 gives away a key or a value that is written into its text.
    pub fn script(&self, name: &str) -> String {
        self.hashed(&Divided::by_vocabulary(name))
    }

    /// An application may add its own name to its library's.
    pub(super) fn library(&self, name: &str) -> String {
        self.hashed(&Divided::by_vocabulary(name))
    }

    pub(super) fn library_version(&self, version: &str) -> String {
        let is_small_number = |part: &str| part.len() <= 2 && part.parse::<u8>().is_ok();
        let is_plain = version.split('.').count() <= 3 && version.split('.').all(is_small_number);
        if is_plain { version.to_owned() } else { self.hash("version ", version) }
    }

    pub fn command(&self, name: &str) -> String {
        if crate::decode::command::is_public(name) { name.to_owned() } else { self.script(name) }
    }

    pub fn error_code(&self, code: &str) -> String {
        if is_public_code(code) { code.to_owned() } else { self.hash("error ", code) }
    }

    pub fn host(&self, host: &str) -> String {
        self.whole("host-", host)
    }

    /// An address with its port.
    pub fn client(&self, client: &str) -> String {
        Endpoint::parse(client)
            .map_or_else(|| self.host(client), |it| format!("{}:{}", self.host(&it.host.to_string()), it.port))
    }

    pub(super) fn client_name(&self, name: &str) -> String {
        self.whole("~", name)
    }

    pub(super) fn filter(&self, value: &str) -> String {
        self.whole("~", value)
    }

    /// It is made from a packet's addresses. The empty name stands for no capture.
    pub(super) fn reading(&self, name: &str) -> String {
        if name.is_empty() { String::new() } else { self.secret.hash(name.as_bytes()) }
    }

    fn whole(&self, prefix: &str, name: &str) -> String {
        if self.are_half_redacted { name.to_owned() } else { format!("{prefix}{}", self.secret.hash(name.as_bytes())) }
    }

    fn hashed(&self, name: &Divided) -> String {
        // A subscription's own wildcard hides nothing.
        name.replace(|before, part| if part == "*" { part.into() } else { self.hash(before, part) })
    }

    /// The hash depends on the part's place. Otherwise job ids, which count up, would be a dictionary for user ids.
    fn hash(&self, before: &str, part: &str) -> String {
        // A tag is the same in all its keys.
        let place =
            before.rfind('{').filter(|&open| !before[open..].contains('}')).map_or(before, |open| &before[open..]);
        let inner = match part.strip_prefix('~').filter(|hash| self.are_half_redacted && hash.len() == HASH_DIGITS) {
            Some(hash) => hash.to_owned(),
            None => self.secret.hash(&printable::bytes(part)),
        };
        format!("~{}", self.secret.hash(&[b"\xff", place.as_bytes(), inner.as_bytes()].concat()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pseudonyms(globs: &[&str]) -> Pseudonyms {
        Pseudonyms::new(Secret::new(b"a long secret").unwrap(), globs.iter().map(|it| it.to_string().into()).collect())
    }

    fn hash_in(name: &str) -> &str {
        &name[name.find('~').unwrap()..][..=HASH_DIGITS]
    }

    #[test]
    fn a_part_has_one_hash_in_its_place_and_another_elsewhere() {
        let names = pseudonyms(&[]);
        let [profile, cart, job] = ["user:42:profile", "user:42:cart", "job:42"].map(|key| names.key(key));
        assert!(hash_in(&profile) == hash_in(&cart) && hash_in(&profile) != hash_in(&job));
        assert_eq!(names.key("cart:{shop:42}"), format!("cart:{{{}}}", names.tag("shop:42")));
        assert_eq!(hash_in(&names.pattern("acme:*")), hash_in(&names.key("acme:42")));
        assert_ne!(names.pattern("acme_*"), names.pattern("globex_*"));
    }

    #[test]
    fn a_glob_shows_a_word_or_hides_one() {
        let names = pseudonyms(&["acme:{shop:*}:*"]);
        let key = names.key("acme:{shop:main}:queue");
        assert!(key.starts_with(&format!("acme:{{{}}}:~", names.tag("shop:main"))) && !key.contains("main"), "{key}");
    }
}
