//! Values of options, as people type them.

use std::time::Duration;

/// `30s`, `1m30s`, `1.5ms`, or a number of seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let with_unit =
        if text.trim().parse::<f64>().is_ok() { format!("{}s", text.trim()) } else { text.trim().to_owned() };
    let span: Option<jiff::Span> = with_unit.parse().ok();
    let length =
        span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok());
    length
        .filter(|length: &Duration| length.as_secs() < 1 << 32)
        .ok_or_else(|| "expected a duration such as 30s, 5m or 1.5ms".into())
}

/// `256M`, `1.5GiB`, `512mb`. Every unit is a power of 1024.
pub fn size(text: &str) -> Result<usize, String> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) =
        lower.split_at(lower.find(|character: char| character.is_ascii_alphabetic()).unwrap_or(lower.len()));
    let power =
        ["k", "m", "g", "t"].iter().position(|prefix| matches!(unit.strip_prefix(prefix), Some("" | "b" | "i" | "ib")));
    match (number.trim().parse::<f64>(), power) {
        (Ok(number @ 0.0..), Some(power)) => Ok((number * 1024_f64.powi(power as i32 + 1)) as usize),
        _ => Err("expected a size with its unit, such as 256M or 1G".into()),
    }
}

pub fn top(text: &str) -> Result<usize, String> {
    match text.parse() {
        Ok(rows @ 1..) => Ok(rows),
        _ if text == "all" => Ok(usize::MAX),
        _ => Err("expected a number of rows, or 'all'".into()),
    }
}

/// `OLD=NEW`
pub fn renaming(text: &str) -> Result<(String, String), String> {
    text.split_once('=').map(|(old, new)| (old.into(), new.into())).ok_or_else(|| "expected COMMAND=NEW_NAME".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_and_sizes() {
        let millis = ["30", "30s", "1m30s", "1.5 s", "250ms", "1d"].map(|text| duration(text).unwrap().as_millis());
        assert_eq!(millis, [30_000, 30_000, 90_000, 1500, 250, 86_400_000]);
        assert_eq!(["256M", "256 MiB", "0.25gb", "256Mi"].map(|text| size(text).unwrap()), [256 << 20; 4]);
        assert!(duration("-1s").is_err() && duration("soon").is_err() && size("256").is_err());
    }
}
