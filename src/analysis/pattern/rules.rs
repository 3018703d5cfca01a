//! All that decides a key's pattern.

use super::folds::Folds;
use super::shape::shape;
use super::structure::Divided;
use wildmatch::WildMatch;

/// Holds the keys whose patterns did not fit in the table.
pub const OTHER: &str = "(other)";

/// A glob over a key's text: `*` is any run of characters and `?` is one.
#[derive(Clone, Debug, PartialEq)]
pub struct Glob {
    text: String,
    matcher: WildMatch,
}

impl Glob {
    pub fn matches(&self, text: &str) -> bool {
        self.matcher.matches(text)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl From<String> for Glob {
    fn from(text: String) -> Self {
        let text = crate::printable::name(&text).into_owned();
        Glob { matcher: WildMatch::new(&text), text }
    }
}

/// All that decides a key's pattern.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    pub given: Vec<Glob>,
    pub folds: Folds,
}

impl Rules {
    pub fn new(given: Vec<Glob>) -> Self {
        Rules { given, folds: Folds::default() }
    }

    pub fn given_for(&self, key: &[u8]) -> Option<&str> {
        self.given.iter().find(|glob| glob.matches(&crate::printable::text(key))).map(Glob::as_str)
    }

    pub fn pattern(&self, key: &[u8]) -> String {
        let mut buffer = Vec::new();
        self.given_for(key)
            .map_or_else(|| self.folds.apply(&crate::printable::text(shape(key, &mut buffer))), str::to_owned)
    }

    /// What an earlier pattern has become.
    pub fn refold(&self, pattern: &str) -> String {
        if self.is_fixed(pattern) { pattern.to_owned() } else { self.folds.apply(pattern) }
    }

    /// Learns from patterns and their numbers of distinct keys.
    pub fn learn<'a>(&mut self, patterns: impl Iterator<Item = (&'a str, u64)>) {
        self.folds.learn(patterns.filter(|(pattern, _)| !self.is_fixed(pattern)).collect());
    }

    /// Divides a key or a channel: by the user's glob if one matches, else by the vocabulary.
    pub fn divide<'a>(&self, name: &'a str) -> Divided<'a> {
        match self.given.iter().find(|glob| glob.matches(name)) {
            Some(glob) => Divided::by_glob(name, glob.as_str()),
            None => Divided::by_vocabulary(name),
        }
    }

    /// A pattern with `*` for all that may be private.
    pub fn outline(&self, pattern: &str) -> String {
        if self.is_fixed(pattern) { pattern.to_owned() } else { Divided::by_vocabulary(pattern).outline() }
    }

    pub fn absorb(&mut self, other: &Rules) {
        // The first glob that matches decides what is hidden, so their order stays.
        for glob in &other.given {
            if !self.given.contains(glob) {
                self.given.push(glob.clone());
            }
        }
        self.folds.absorb(&other.folds);
    }

    pub fn is_fixed(&self, pattern: &str) -> bool {
        pattern == OTHER || self.given.iter().any(|glob| glob.text == pattern)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    fn patterns(keys: impl IntoIterator<Item = String>) -> Vec<String> {
        let mut rules = Rules::default();
        let mut shapes = BTreeMap::<String, u64>::new();
        keys.into_iter().for_each(|key| *shapes.entry(rules.pattern(key.as_bytes())).or_default() += 1);
        rules.learn(shapes.iter().map(|(shape, &keys)| (shape.as_str(), keys)));
        shapes.keys().map(|shape| rules.refold(shape)).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    fn names(count: usize) -> impl Iterator<Item = String> + Clone {
        let mut random = fastrand::Rng::with_seed(1);
        (0..count).map(move |_| (0..6).map(|_| random.char('g'..='z')).collect())
    }

    #[test]
    fn parts_that_look_variable_fold_at_once() {
        for (key, pattern) in [
            ("user:42:profile", "user:*:profile"),
            ("session:123e4567-e89b-12d3-abcd-426614174000", "session:*"),
            ("job_123e4567-abcd-abcd-abcd-abcdefabcdef_state", "job_*_state"),
            ("blob:d41d8cd98f00b204e9800998ecf8427e", "blob:*"),
            ("stats:2026-12-31:views", "stats:*:views"),
            ("at:2026-12-31T10:30:00Z", "at:*:*:*"),
            ("rate:10.0.0.7", "rate:*"),
            ("login:jo@example.com", "login:*"),
            ("token:eyJhbGciOi-JIUzI1Ni_IsInR5cCI6", "token:*"),
            ("{user:7}:cart", "{user:*}:cart"),
            (":1:factorial_50", ":1:factorial_*"),
            (":1:django.contrib.sessions.cacheqwzrtyuioplkjhgfdsazxcvbnm7qwert", ":1:django.contrib.sessions.*"),
            ("celery\x06\x163", "celery*"),
            ("celeryev.123e4567-e89b-12d3-abcd-426614174000\x06\x163", "celeryev.*"),
            ("celery@vm.celery.pidbox", "*.celery.pidbox"),
            ("order123456", "order*"),
            ("api:v2:oauth2:s3:sha256", "api:v2:oauth2:s3:sha256"),
            ("사용자:42:피드", "사용자:*:피드"),
            ("feed:home", "feed:home"),
        ] {
            assert_eq!(Rules::default().pattern(key.as_bytes()), pattern);
        }
        assert_eq!(Rules::default().pattern(b"id:\x00\xff:\x01z"), "id:*:*");
    }

    #[test]
    fn a_part_with_many_values_folds() {
        let users = names(40).flat_map(|name| [format!("user:{name}:profile"), format!("user:{name}.x:cart")]);
        assert_eq!(patterns(users.chain(["feed:home".into()])), ["feed:home", "user:*:cart", "user:*:profile"]);
        assert_eq!(
            patterns(names(40).zip(names(80).skip(40)).map(|(a, b)| format!("follows:{a}:{b}"))),
            ["follows:*:*"]
        );
        assert_eq!(patterns(names(40).map(|name| format!("lock_{name}"))), ["lock_*"]);
        assert_eq!(patterns((0..30).map(|n| format!("shard{n}:queue"))), ["shard*:queue"]);
    }

    #[test]
    fn a_few_ids_that_look_like_words_join_their_many_siblings() {
        let keys = (0..40)
            .map(|id| format!("app:session-{id}"))
            .chain(["app:session-xk3pqw", "app:session-index"].map(String::from));
        assert_eq!(patterns(keys), ["app:session-*", "app:session-index"]);
        assert!(super::super::selects("app:session-*", "app:session-xk3pqw"));
    }

    #[test]
    fn django_s_version_joins_the_form_of_older_summaries() {
        let mut rules = Rules::default();
        rules.learn([(":*:page:*", 3), (":1:page:*", 3)].into_iter());
        assert!(rules.refold(":1:page:*") == ":*:page:*" && super::super::selects(":*:page:*", ":1:page:*"));
    }

    #[test]
    fn namespaces_stay_apart() {
        let tables = names(30).flat_map(|table| (0..50).map(move |id| format!("cache:{table}:{id}")));
        assert_eq!(patterns(tables).len(), 30);
        let strays = names(200).map(|name| format!("{name}:x"));
        assert_eq!(patterns(strays.chain((0..50).map(|id| format!("user:{id}")))), ["*:x", "user:*"]);
    }

    #[test]
    fn the_fixed_keys_of_a_queue_stay_apart() {
        let fixed = "active completed delayed events failed id limiter marker meta paused pc prioritized repeat stalled \
                     stalled-check wait waiting-children";
        assert_eq!(patterns(fixed.split(' ').map(|word| format!("bull:email:{word}"))).len(), 17);
    }

    #[test]
    fn a_pattern_s_selector_takes_its_own_keys_and_no_others() {
        let numbered = (0..30).flat_map(|id| [format!("user:{id}"), format!("user:{id}:cart"), format!("shard{id}:q")]);
        let named = names(40).map(|name| format!("team:{name}"));
        let keys: Vec<_> = numbered.chain(named).chain(["user:all", "team:7", "shard:q"].map(String::from)).collect();
        let shapes: Vec<_> = keys.iter().map(|key| Rules::default().pattern(key.as_bytes())).collect();
        let mut rules = Rules::default();
        rules.learn(shapes.iter().map(|shape| (shape.as_str(), 1)));
        for pattern in patterns(keys) {
            for shape in &shapes {
                let is_selected = super::super::selects(&rules.folds.selector(&pattern), shape);
                assert_eq!(is_selected, rules.refold(shape) == pattern, "{pattern} {shape}");
            }
        }
    }

    #[test]
    fn given_rules_come_first() {
        let rules = Rules::new(vec!["user:1*".to_owned().into()]);
        assert_eq!(rules.pattern(b"user:17:cart"), "user:1*");
        assert_eq!(rules.pattern(b"user:27:cart"), "user:*:cart");
    }
}
