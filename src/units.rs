//! Numbers as people read them.

use crate::time::Nanos;

/// Three significant digits, without trailing zeros.
fn rounded(value: f64) -> String {
    let decimals = if value >= 99.95 {
        0
    } else if value >= 9.995 {
        1
    } else {
        2
    };
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_owned() }
}

fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    rounded(value) + units[unit]
}

/// `1,234,567`
pub fn count(count: u64) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 key`, `1,200 keys`
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `12.3k`
pub fn compact(value: f64) -> String {
    if value > 0.0 && value < 0.005 { "<0.01".into() } else { scaled(value, &["", "k", "M", "G"]) }
}

pub fn rate(per_second: f64) -> String {
    compact(per_second) + "/s"
}

pub fn bytes(bytes: u64) -> String {
    scaled(bytes as f64, &[" B", " kB", " MB", " GB", " TB"])
}

pub fn bandwidth(bytes_per_second: f64) -> String {
    bytes(bytes_per_second.round() as u64) + "/s"
}

pub fn micros(micros: u64) -> String {
    match micros as f64 / 1e6 {
        ..120.0 => scaled(micros as f64, &[" µs", " ms", " s"]),
        seconds @ ..7200.0 => rounded(seconds / 60.0) + " min",
        seconds @ ..172_800.0 => rounded(seconds / 3600.0) + " h",
        seconds => rounded(seconds / 86_400.0) + " d",
    }
}

/// With the fractions of a microsecond.
pub fn fine_micros(value: f64) -> String {
    if value < 10.0 { format!("{value:.1} µs") } else { micros(value.round() as u64) }
}

pub fn seconds(seconds: f64) -> String {
    micros((seconds * 1e6).round() as u64)
}

/// Never rounds a part to none or to all.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        0.0 => "0%".into(),
        ..0.05 => "<0.1%".into(),
        percent @ ..9.95 => format!("{percent:.1}%"),
        percent @ ..99.0 | percent @ 100.0.. => format!("{percent:.0}%"),
        percent => format!("{:.1}%", percent.min(99.9)),
    }
}

/// `70% / 15% / 15%`
pub fn share_list(shares: &[f64]) -> String {
    some_of(shares.iter().map(|&share| percent(share)), 8).replace(", ", " / ")
}

/// `08:12:37.023`, in UTC.
pub fn clock(moment: Nanos) -> String {
    crate::time::rfc3339(moment)[11..23].to_owned()
}

/// `a, b and 3 more`
pub fn some_of<Name: std::fmt::Display>(names: impl IntoIterator<Item = Name>, most: usize) -> String {
    let mut names = names.into_iter();
    let listed = names.by_ref().take(most).map(|name| name.to_string()).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => listed,
        more => format!("{listed} and {} more", count(more as u64)),
    }
}

/// An option with its value, quoted for a shell.
pub fn option(name: &str, value: impl ToString) -> String {
    let value = value.to_string();
    format!("--{name}{}{}", if value.starts_with('-') { '=' } else { ' ' }, shell_word(&value))
}

/// Quotes a word for a shell, unless it needs none.
pub fn shell_word(word: &str) -> String {
    let is_plain =
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.,:/@%+".contains(&byte));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// A part of a whole; zero of nothing.
pub fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readable() {
        assert_eq!(
            [count(1_234_567), counted(1, "key"), rate(12_345.0), rate(0.5)],
            ["1,234,567", "1 key", "12.3k/s", "0.5/s"]
        );
        assert_eq!([bytes(999), bytes(999_600), bytes(100_000)], ["999 B", "1 MB", "100 kB"]);
        assert_eq!([micros(87), micros(1500), micros(3_600_000_000)], ["87 µs", "1.5 ms", "60 min"]);
        assert_eq!([0.0, 1e-5, 0.031, 0.5, 0.9999, 1.0].map(percent), ["0%", "<0.1%", "3.1%", "50%", "99.9%", "100%"]);
    }
}
