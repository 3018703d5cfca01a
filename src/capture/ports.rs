//! Sets of TCP ports, as in `6379,7000-7005`.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

/// The empty set stands for any port.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ports(pub Vec<RangeInclusive<u16>>);

impl Ports {
    pub fn is_any(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, port: u16) -> bool {
        self.0.iter().any(|range| range.contains(&port))
    }
}

impl FromStr for Ports {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "any" {
            return Ok(Ports::default());
        }
        let range = |part: &str| {
            let (low, high) = part.split_once('-').unwrap_or((part, part));
            match (low.trim().parse(), high.trim().parse()) {
                (Ok(low @ 1..), Ok(high)) if low <= high => Ok(low..=high),
                _ => Err(format!("'{part}' is not a port or a rising range, such as 6379 or 7000-7005")),
            }
        };
        text.split(',').map(range).collect::<Result<_, _>>().map(Ports)
    }
}

impl fmt::Display for Ports {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let range = |range: &RangeInclusive<u16>| match range.clone().into_inner() {
            (low, high) if low == high => low.to_string(),
            (low, high) => format!("{low}-{high}"),
        };
        match self.is_any() {
            true => f.write_str("any"),
            false => f.write_str(&self.0.iter().map(range).collect::<Vec<_>>().join(",")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_ranges() {
        let ports: Ports = "6379, 7000-7002".parse().unwrap();
        assert_eq!(ports.to_string(), "6379,7000-7002");
        assert!(ports.contains(7001) && !ports.contains(7003));
        for bad in ["", "0", "7-1", "70000", "redis"] {
            assert!(bad.parse::<Ports>().is_err(), "{bad}");
        }
    }
}
