//! A narrower hash tag for a pattern: its first varying part.

use super::shape::is_separator;

/// The number of the first part of a pattern that varies and lies outside its tag.
fn varying_part(pattern: &[u8]) -> Option<usize> {
    let mut is_in_tag = false;
    pattern.split_inclusive(|&byte| is_separator(byte)).position(|part| {
        let varies = part.contains(&b'*') && !is_in_tag;
        is_in_tag = part.ends_with(b"{") || is_in_tag && !part.ends_with(b"}");
        varies
    })
}

fn without_braces(name: &[u8]) -> Vec<u8> {
    name.iter().copied().filter(|byte| !b"{}".contains(byte)).collect()
}

/// The narrower tag of one pattern's keys: their first varying part or, if they have none, no tag.
#[derive(Clone, Copy)]
pub struct NarrowerTag(Option<usize>);

impl NarrowerTag {
    pub fn of(pattern: &str) -> Self {
        NarrowerTag(varying_part(pattern.as_bytes()))
    }

    pub fn slot(self, name: &[u8]) -> u16 {
        match self.0.and_then(|part| name.split(|&byte| is_separator(byte)).nth(part)) {
            Some(part) => crate::decode::key::slot_of_whole(part),
            None => crate::decode::key::slot_of_whole(&without_braces(name)),
        }
    }
}

/// `session:{global}:user:*` becomes `session:global:user:{*}`.
pub fn narrowed_pattern(pattern: &str) -> String {
    let varying = varying_part(pattern.as_bytes());
    let parts = pattern.as_bytes().split_inclusive(|&byte| is_separator(byte)).enumerate().map(|(number, part)| {
        let (word, separator) =
            part.split_at(part.len() - usize::from(part.last().is_some_and(|&last| is_separator(last))));
        let (open, close): (&[u8], &[u8]) = if Some(number) == varying { (b"{", b"}") } else { (b"", b"") };
        [open, word, close, &without_braces(separator)].concat()
    });
    String::from_utf8_lossy(&parts.collect::<Vec<_>>().concat()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advised_name_has_the_predicted_slot() {
        for (key, pattern, advice, renamed) in [
            (
                "session:{global}:user:7",
                "session:{global}:user:*",
                "session:global:user:{*}",
                "session:global:user:{7}",
            ),
            ("{shop:1}:cart:42:items", "{shop:*}:cart:*:items", "shop:*:cart:{*}:items", "shop:1:cart:{42}:items"),
            ("{app}:settings", "{app}:settings", "app:settings", "app:settings"),
        ] {
            assert_eq!(narrowed_pattern(pattern), advice);
            assert_eq!(NarrowerTag::of(pattern).slot(key.as_bytes()), crate::decode::key::slot(renamed.as_bytes()));
        }
    }
}
