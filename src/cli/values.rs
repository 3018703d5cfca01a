//! Values of options, as people type them.

use crate::analysis::When;
use std::ops::RangeInclusive;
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

/// For a latency, where a bare number could be milliseconds as well as seconds.
pub fn duration_with_unit(text: &str) -> Result<Duration, String> {
    if text.trim().parse::<f64>().is_ok_and(|number| number != 0.0) {
        Err(format!("add a unit, as in {text}ms"))
    } else {
        duration(text)
    }
}

/// `10s` after the start, `14:03:20` in UTC, or a date and time, which is in UTC unless it has an offset.
pub fn when(text: &str) -> Result<When, String> {
    let text = text.trim().trim_end_matches(" UTC");
    let civil = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    let epoch = || {
        text.parse::<f64>()
            .ok()
            .filter(|seconds| (1e9..4e9).contains(seconds))
            .map(|seconds| When::At((seconds * 1e6).round() as i64 * 1000))
    };
    let absolute = text
        .contains('-')
        .then(|| text.parse().ok().or_else(civil)?.as_nanosecond().try_into().ok().map(When::At))
        .flatten();
    let of_day = || {
        let time: jiff::civil::Time =
            format!("{}{}", if text.find(':')? == 1 { "0" } else { "" }, text.trim_end_matches('Z')).parse().ok()?;
        Some(When::TimeOfDay(time.duration_since(jiff::civil::Time::midnight()).as_nanos() as i64))
    };
    let offset =
        || duration(text.trim_start_matches('+')).ok().map(|offset| When::AfterStart(offset.as_nanos() as i64));
    absolute
        .or_else(of_day)
        .or_else(epoch)
        .or_else(offset)
        .ok_or_else(|| "expected 10s (after the start), 14:03:20 (UTC) or 2026-01-31T14:03:20Z".into())
}

pub fn slots(text: &str) -> Result<RangeInclusive<u16>, &'static str> {
    let (low, high) = text.split_once('-').unwrap_or((text, text));
    match (low.trim().parse(), high.trim().parse()) {
        (Ok(low), Ok(high @ ..16_384)) if low <= high => Ok(low..=high),
        _ => Err("expected a slot from 0 to 16383, or a range of them"),
    }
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

/// `25%` or `25`, as a share.
pub fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim().parse::<f64>().ok().filter(|number| *number >= 0.0);
    number.map(|number| number / 100.0).ok_or("expected a percentage such as 25%")
}

/// tcpdump's `-B` counts KiB.
pub fn buffer_size(text: &str) -> Result<usize, String> {
    let bytes = if text.parse::<u32>().is_ok() { size(&format!("{text}k")) } else { size(text) }?;
    (1 << 20..1 << 31).contains(&bytes).then_some(bytes).ok_or_else(|| "expected a size from 1M to below 2G".into())
}

/// `10%`, `1/8` or `0.1`.
pub fn fraction(text: &str) -> Result<f64, &'static str> {
    let (part, whole) = text.split_once('/').or_else(|| Some((text.strip_suffix('%')?, "100"))).unwrap_or((text, "1"));
    let share = part.trim().parse::<f64>().ok().zip(whole.trim().parse::<f64>().ok()).map(|(part, whole)| part / whole);
    share
        .filter(|share| (0.001..=1.0).contains(share))
        .ok_or("expected a share from 0.1% to 100%, such as 10%, 1/8 or 0.1")
}

pub fn speed(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches(['x', '×'])
        .parse()
        .ok()
        .filter(|speed| (0.001..=1e6).contains(speed))
        .ok_or("expected a factor such as 0.5 or 10")
}

/// `:9379` is every address, as for other exporters. A bare port stays on this host.
pub fn listen_address(text: &str) -> Result<std::net::SocketAddr, &'static str> {
    let full = match text.strip_prefix("localhost").unwrap_or(text).strip_prefix(':') {
        Some(port) => format!("{}:{port}", if text.starts_with(':') { "0.0.0.0" } else { "127.0.0.1" }),
        None if text.contains(':') => text.into(),
        None => format!("127.0.0.1:{text}"),
    };
    full.parse().map_err(|_| "expected an IP address and a port, such as 127.0.0.1:9379")
}

/// `OLD=NEW`
pub fn renaming(text: &str) -> Result<(String, String), String> {
    text.split_once('=').map(|(old, new)| (old.into(), new.into())).ok_or_else(|| "expected COMMAND=NEW_NAME".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times() {
        let start = 1_700_000_000 * crate::time::SECOND;
        for text in [
            "10",
            "+10s",
            "22:13:30",
            "22:13:30.000Z",
            "2023-11-14 22:13:30 UTC",
            "2023-11-15T00:13:30+02:00",
            "1700000010",
        ] {
            assert_eq!(when(text).unwrap().resolve(start, None) - start, 10 * crate::time::SECOND, "{text}");
        }
        assert_eq!(when("0:13:20").unwrap().resolve(start, None) - start, 7200 * crate::time::SECOND);
        assert!(when("noon").is_err() && when("-5s").is_err() && duration_with_unit("5").is_err());
    }

    #[test]
    fn durations_and_sizes() {
        let millis = ["30", "30s", "1m30s", "1.5 s", "250ms", "1d"].map(|text| duration(text).unwrap().as_millis());
        assert_eq!(millis, [30_000, 30_000, 90_000, 1500, 250, 86_400_000]);
        assert_eq!(["256M", "256 MiB", "0.25gb", "256Mi"].map(|text| size(text).unwrap()), [256 << 20; 4]);
        assert!(duration("-1s").is_err() && duration("soon").is_err() && size("256").is_err());
    }
}
