//! Private things of many shapes, and the places in names where applications put them.

use fastrand::Rng;

const GIVEN_NAMES: [&str; 8] =
    ["amelia", "Bartholomew", "oluwaseun", "JOANNA", "Søren", "дмитрий", "さくらんぼ", "mohammed"];
const ALPHABETS: [&str; 8] = [
    "abcdefghijklmnopqrstuvwxyz",
    "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567",
    "abcdefghijklmnopqrstuvwxyz0123456789",
    "0123456789abcdef",
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ!$%&()*,;<>?@[]^",
    "абвгдежзиклмноп日本語中文한글",
];
/// `@` is the secret, and `#` a number.
const PLACES: [&str; 16] = [
    "@",
    "@:post:#",
    "user:@",
    "user:@:post:#",
    "cache:v2:page:@",
    "{@}:cart",
    "cart:{user:@}:#",
    "lock_@",
    "@_lock",
    "queue.@.wait",
    "users/@/posts/#",
    ":1:django.contrib.sessions.cache@",
    "celery-task-meta-@",
    "search:q=@&page=#",
    "@:@",
    "socket.io#/#@#",
];

pub struct Secrets {
    random: Rng,
    /// What no output may hold, in lower case.
    needles: Vec<String>,
}

impl Secrets {
    pub fn new(seed: u64) -> Self {
        Secrets { random: Rng::with_seed(seed), needles: vec!["10.9.8.".into(), "amelia".into()] }
    }

    fn drawn(&mut self, alphabet: &str, length: usize) -> String {
        let alphabet: Vec<_> = alphabet.chars().collect();
        (0..length).map(|_| alphabet[self.random.usize(..alphabet.len())]).collect()
    }

    pub fn next(&mut self) -> String {
        let given = GIVEN_NAMES[self.random.usize(..GIVEN_NAMES.len())];
        let (family, digits) = (self.drawn("ghijklmnopqrstuvwxyz", 7), self.drawn("123456789", 10));
        let (alphabet, length) = (ALPHABETS[self.random.usize(..ALPHABETS.len())], self.random.usize(12..44));
        let secret = match self.random.u8(..12) {
            0 => given.to_owned(),
            1 => family,
            2 => format!("{given} {family}"),
            3 => format!("{given}.{family}@example.com"),
            4 => format!("{family}%40example.com"),
            5 => format!("+44 ({}) {}", &digits[..2], &digits[2..]),
            6 => format!("{} {family} Road, Flat 3", &digits[..2]),
            7 => digits,
            _ => self.drawn(alphabet, length),
        };
        // A piece of a secret is a leak too. Shorter ones turn up in hashes and figures by chance.
        let is_telling =
            |piece: &&str| piece.len() >= if piece.bytes().all(|it| it.is_ascii_hexdigit()) { 10 } else { 6 };
        let pieces = secret.split(|it: char| !it.is_alphanumeric()).filter(is_telling).filter(|it| *it != "example");
        self.needles.extend(pieces.chain([secret.as_str()]).map(str::to_lowercase));
        secret
    }

    /// Names with a secret in each place: one that is alone there, a few, and a crowd; with one key under each, or many.
    pub fn names(&mut self) -> Vec<String> {
        let mut names = Vec::new();
        for place in PLACES {
            let siblings = [1, 3, 20][self.random.usize(..3)];
            for _ in 0..siblings {
                let secret = self.next();
                let keys = if place.contains('#') { [1, 12][self.random.usize(..2)] } else { 1 };
                names.extend((0..keys).map(|id| place.replace('#', &id.to_string()).replace('@', &secret)));
            }
        }
        names
    }

    pub fn found_in(&self, output: &str) -> Option<&str> {
        let output = output.to_lowercase();
        self.needles.iter().find(|needle| output.contains(*needle)).map(String::as_str)
    }

    pub fn assert_absent(&self, output: &str, what: &str) {
        assert!(output.len() > 200, "{what} is nearly empty: {output}");
        assert_eq!(self.found_in(output), None, "in {what}");
    }
}
