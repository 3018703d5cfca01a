//! Masks the [credentials](crate::credentials) in what people read. It comes last, so it changes no figure or verdict.

use super::Report;
use super::diff::Diff;
use crate::analysis::detect::{Finding, Subject};
use crate::credentials::Credentials;
use serde_json::Value;

/// Whether a text is the name of a key or a channel, or only mentions such names.
#[derive(Clone, Copy, PartialEq)]
pub enum Text {
    Name,
    Other,
}

type Visitor<'a> = &'a mut dyn FnMut(Text, &mut String);

pub trait Maskable {
    /// All the texts that can hold a key, a tag or a channel.
    fn visit(&mut self, visitor: Visitor);

    fn mask_credentials(&mut self) {
        let mut credentials = Credentials::default();
        self.visit(&mut |kind, text| {
            if kind == Text::Name {
                credentials.learn(text);
            }
        });
        if !credentials.are_none() {
            self.visit(&mut |_, text| credentials.mask(text));
        }
    }
}

fn visit_all<'a>(kind: Text, texts: impl IntoIterator<Item = &'a mut String>, visitor: Visitor) {
    texts.into_iter().for_each(|text| visitor(kind, text));
}

impl Maskable for Report {
    fn visit(&mut self, visitor: Visitor) {
        self.findings.iter_mut().for_each(|finding| finding.visit(visitor));
        visit_all(Text::Name, &mut self.capture.selection, visitor);
        visit_all(Text::Other, &mut self.quality.notes, visitor);
        for row in self.keys.iter_mut().chain(&mut self.more_keys) {
            visit_all(Text::Name, [&mut row.key, &mut row.pattern], visitor);
        }
        for row in &mut self.patterns {
            visit_all(Text::Name, row.top_key.iter_mut().chain([&mut row.pattern]), visitor);
        }
        let channels = self.channels.iter_mut().chain(&mut self.channel_patterns);
        visit_all(Text::Name, channels.map(|row| &mut row.channel), visitor);
        visit_all(Text::Name, self.tags.iter_mut().map(|row| &mut row.tag), visitor);
        visit_all(Text::Name, self.slowest.iter_mut().flat_map(|row| &mut row.key), visitor);
        visit_all(Text::Name, self.scripts.iter_mut().flat_map(|row| &mut row.pattern), visitor);
        visit_all(Text::Name, self.flows.iter_mut().flat_map(|row| &mut row.pattern), visitor);
        let spenders = self.server_time.iter_mut().flat_map(|view| &mut view.costliest);
        visit_all(Text::Name, spenders.map(|spender| &mut spender.name), visitor);
        let nodes = self.cluster.iter_mut().flat_map(|cluster| &mut cluster.nodes);
        for slot in nodes.flat_map(|node| &mut node.slots) {
            visit_all(Text::Name, slot.keys.iter_mut().chain(&mut slot.tag).map(|(name, _)| name), visitor);
        }
    }
}

impl Maskable for Diff {
    fn visit(&mut self, visitor: Visitor) {
        let findings = &mut self.findings;
        for finding in [&mut findings.resolved, &mut findings.new, &mut findings.remaining, &mut findings.earlier]
            .into_iter()
            .flatten()
        {
            finding.visit(visitor);
        }
        visit_all(Text::Other, findings.resolved_figures.iter_mut().flatten(), visitor);
        visit_all(Text::Name, self.keys.iter_mut().chain(&mut self.patterns).map(|row| &mut row.name), visitor);
        visit_all(Text::Name, self.moves.iter_mut().flat_map(|it| [&mut it.from, &mut it.to_pattern]), visitor);
        visit_all(
            Text::Name,
            [&mut self.before, &mut self.after].into_iter().flat_map(|side| &mut side.capture.selection),
            visitor,
        );
        let verdict = &mut self.verdict;
        let sentences = [&mut verdict.better, &mut verdict.worse, &mut verdict.other, &mut verdict.cautions];
        visit_all(Text::Other, sentences.into_iter().flatten(), visitor);
    }
}

impl Maskable for Finding {
    fn visit(&mut self, visitor: Visitor) {
        for subject in self.related.iter_mut().chain(&mut self.involved).chain([&mut self.subject]) {
            subject.visit(visitor);
        }
        for brief in self.effects.iter_mut().chain(&mut self.caused_by) {
            brief.subject.visit(visitor);
            visitor(Text::Other, &mut brief.evidence);
        }
        // A finding may mention a key that no table lists.
        for text in [&mut self.evidence, &mut self.remedy, &mut self.drill_down] {
            text.split(' ').for_each(|word| visitor(Text::Name, &mut word.to_owned()));
            visitor(Text::Other, text);
        }
        self.figures.visit(visitor);
        self.prediction.visit(visitor);
    }
}

impl Maskable for Subject {
    fn visit(&mut self, visitor: Visitor) {
        if let Subject::Key(name) | Subject::Pattern(name) | Subject::Tag(name) | Subject::Channel(name) = self {
            visitor(Text::Name, name);
        }
    }
}

impl Maskable for Value {
    fn visit(&mut self, visitor: Visitor) {
        match self {
            Value::String(text) => visitor(Text::Name, text),
            Value::Array(values) => values.iter_mut().for_each(|value| value.visit(visitor)),
            Value::Object(fields) => {
                for (mut name, mut value) in std::mem::take(fields) {
                    visitor(Text::Name, &mut name);
                    value.visit(visitor);
                    fields.insert(name, value);
                }
            }
            _ => {}
        }
    }
}
