//! Replaces the varying parts of keys, and all that names a client, with keyed hashes.

use crate::analysis::Analysis;
use crate::diagnose::{Incident, Kind};
use crate::endpoint::Endpoint;
use crate::key;
use crate::pattern::{OTHER, Rules, is_separator};
use crate::summary::Summary;
use std::collections::{BTreeMap, BTreeSet};

/// 48 bits: among a million values, two collide once in 500 captures.
const HASH_DIGITS: usize = 12;

#[derive(Clone)]
pub struct Secret([u8; 32]);

impl Secret {
    pub fn new(text: &str) -> Secret {
        Secret(blake3::derive_key("resptap redaction", text.as_bytes()))
    }

    /// Tells whether two summaries were redacted alike.
    pub fn fingerprint(&self) -> String {
        self.hash(b"\xffsecret")
    }

    fn hash(&self, bytes: &[u8]) -> String {
        blake3::keyed_hash(&self.0, bytes).to_hex()[..HASH_DIGITS].to_owned()
    }
}

#[derive(Clone)]
pub struct Redactor {
    secret: Secret,
    rules: Rules,
    /// The patterns whose fixed parts are known to be fixed. Of any other name, only the first part stays.
    patterns: BTreeSet<String>,
}

impl Redactor {
    /// For traffic that nothing is known about yet.
    pub fn blind(secret: Secret) -> Self {
        Redactor { secret, rules: Rules::default(), patterns: BTreeSet::new() }
    }

    /// Learns from a summary what varies, erring on the side of hiding.
    pub fn new(secret: Secret, summary: &Summary) -> Self {
        let mut rules = summary.rules.clone();
        let channels = summary.channels.ranked().into_iter().map(|(name, ..)| (rules.pattern(&key::bytes(name)), 1));
        let patterns: Vec<_> = summary
            .patterns
            .iter()
            .map(|(name, pattern)| (name.clone(), pattern.keys.count()))
            .chain(channels)
            .collect();
        rules.learn_warily(patterns.iter().map(|(name, keys)| (name.as_str(), *keys)));
        Redactor {
            secret,
            patterns: patterns.iter().map(|(name, _)| rules.refold(name)).filter(|name| name != OTHER).collect(),
            rules,
        }
    }

    pub fn key(&self, name: &[u8]) -> String {
        let pattern = self.rules.pattern(name);
        if let Some(glob) = self.rules.given_for(name) {
            let fixed: Vec<_> = parts(glob.as_bytes()).map(|(word, _)| word).collect();
            return self.join(name, |_, word| fixed.contains(&key::text(word).as_bytes()).then_some("="));
        }
        let (is_known, shapes): (_, Vec<_>) =
            (self.patterns.contains(&pattern), parts(pattern.as_bytes()).map(|(word, _)| word).collect());
        self.join(name, |index, word| {
            let shape =
                str::from_utf8(shapes.get(index).filter(|_| is_known || index == 0 && shapes.len() > 1)?).ok()?;
            Some(if shape == key::text(word) { "=" } else { shape })
        })
    }

    /// `shape` gives `=` for a part that stays, a shape such as `lock_*` for one whose ends stay, or none.
    fn join<'a>(&self, name: &[u8], shape: impl Fn(usize, &[u8]) -> Option<&'a str>) -> String {
        let part = |(index, (word, separator)): (usize, (&[u8], &[u8]))| {
            let word = match shape(index, word).unwrap_or("*") {
                shape if shape == "=" || word.is_empty() => key::text(word).into_owned(),
                shape => {
                    let (start, end) =
                        (shape.split_once('*').map_or("", |it| it.0), shape.rsplit_once('*').map_or("", |it| it.1));
                    format!("{start}~{}{end}", self.secret.hash(word))
                }
            };
            word + &key::text(separator)
        };
        parts(name).enumerate().map(part).collect()
    }

    pub fn pattern(&self, name: &[u8]) -> String {
        let pattern = self.rules.pattern(name);
        if self.patterns.contains(&pattern) {
            return pattern;
        }
        // Of an unknown pattern, as of its keys, only the first part stays.
        let part = |(index, (word, separator))| {
            key::text(if index == 0 && !<[u8]>::is_empty(separator) { word } else { b"*" }) + key::text(separator)
        };
        parts(pattern.as_bytes()).enumerate().map(part).collect()
    }

    pub fn host(&self, host: &str) -> String {
        format!("host-{}", self.secret.hash(host.as_bytes()))
    }

    pub fn client(&self, client: Endpoint) -> String {
        format!("{}:{}", self.host(&client.host.to_string()), client.port)
    }

    fn key_text(&self, name: &str) -> String {
        self.key(&key::bytes(name))
    }

    /// A tag keeps what the patterns around it keep.
    fn tag(&self, tag: &str) -> String {
        let (name, mut buffer) = (key::bytes(tag), Vec::new());
        let shape = key::text(crate::pattern::shape(&name, &mut buffer)).into_owned();
        let (braced, shapes): (_, Vec<_>) =
            (format!("{{{shape}}}"), shape.split(|it: char| it.is_ascii() && is_separator(it as u8)).collect());
        let is_known = self.patterns.iter().any(|pattern| pattern.contains(&braced));
        self.join(&name, |index, word| {
            shapes.get(index).filter(|_| is_known).map(|&shape| if shape == key::text(word) { "=" } else { shape })
        })
    }

    pub fn redact(&self, analysis: &mut Analysis) {
        analysis.summaries().for_each(|summary| self.summary(summary));
        analysis.incidents = analysis.incidents.iter().map(|incident| self.incident(incident)).collect();
        (analysis.origin, analysis.redacted_with) = (None, Some(self.secret.fingerprint()));
    }

    fn summary(&self, summary: &mut Summary) {
        summary.rules = self.rules.clone();
        summary.refold();
        // What was learned holds parts of keys.
        summary.rules = Rules::new(self.rules.given.clone());
        summary.selection =
            summary.selection.as_ref().map(|options| format!("filters ~{}", self.secret.hash(options.as_bytes())));
        summary.keys.rows = renamed(std::mem::take(&mut summary.keys.rows), |name| self.key_text(name));
        for key in summary.keys.rows.values_mut() {
            key.clients = renamed(std::mem::take(&mut key.clients), |host| self.host(host));
        }
        summary
            .patterns
            .values_mut()
            .filter_map(|pattern| pattern.top.as_mut())
            .for_each(|(_, name)| *name = self.key_text(name));
        summary.clients = summary.clients.map(|host, client| {
            let names = client.names.iter().map(|name| format!("~{}", self.secret.hash(name.as_bytes()))).collect();
            (self.host(host), crate::summary::Client { names, ..client.clone() })
        });
        summary.tags = summary.tags.renamed(|tag| self.tag(tag));
        summary.channels = summary.channels.renamed(|name| self.key_text(name));
        for slow in &mut summary.slowest {
            slow.client =
                Endpoint::parse(&slow.client).map_or_else(|| self.host(&slow.client), |client| self.client(client));
            slow.key = slow.key.as_deref().map(|name| self.key_text(name));
        }
    }

    fn incident(&self, incident: &Incident) -> Incident {
        let subject = match incident.kind {
            kind if kind.is_about_a_key() => self.key_text(&incident.subject),
            Kind::SynchronizedExpiry | Kind::WriteBurst => self.rules.refold(&incident.subject),
            Kind::ConnectionChurn | Kind::Redirects => self.host(&incident.subject),
            Kind::HotHashTag => self.tag(&incident.subject),
            _ => incident.subject.clone(),
        };
        Incident {
            subject,
            clients: renamed(incident.clients.clone(), |host| self.host(host)),
            keys: renamed(incident.keys.clone(), |name| self.key_text(name)),
            patterns: renamed(incident.patterns.clone(), |name| self.rules.refold(name)),
            ..incident.clone()
        }
    }
}

/// Each part with the separator after it.
fn parts(name: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let parts = name.split_inclusive(|&byte| is_separator(byte));
    parts.map(|part| part.split_at(part.len() - usize::from(part.last().is_some_and(|&last| is_separator(last)))))
}

fn renamed<Row>(rows: BTreeMap<String, Row>, rename: impl Fn(&str) -> String) -> BTreeMap<String, Row> {
    rows.into_iter().map(|(name, row)| (rename(&name), row)).collect()
}
