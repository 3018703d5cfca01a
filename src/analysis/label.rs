//! The filters that a summary was made with, as the options that the user typed.

use crate::units::shell_word;

pub const TIME: [&str; 2] = ["--since", "--until"];
pub const SERVER: [&str; 1] = ["--server"];
const WITHOUT_VALUE: &str = "--exact-only";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Label(Vec<(String, Option<String>)>);

impl Label {
    pub fn parse(text: Option<&str>) -> Label {
        let mut words = shlex::Shlex::new(text.unwrap_or_default());
        let options = std::iter::from_fn(|| {
            let name = words.next()?;
            let value = if name == WITHOUT_VALUE { None } else { words.next() };
            Some((name, value))
        });
        Label(options.collect())
    }

    pub fn text(&self) -> Option<String> {
        let words = self.0.iter().flat_map(|(name, value)| [Some(name.clone()), value.as_deref().map(shell_word)]);
        Some(words.flatten().collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.0.iter().any(|(name, _)| names.contains(&name.as_str()))
    }

    pub fn without(&self, names: &[&str]) -> Label {
        Label(self.0.iter().filter(|(name, _)| !names.contains(&name.as_str())).cloned().collect())
    }

    pub fn sorted(mut self) -> Label {
        self.0.sort();
        self
    }

    pub fn with(mut self, other: Label) -> Label {
        let new: Vec<_> = other.0.into_iter().filter(|option| !self.0.contains(option)).collect();
        self.0.extend(new);
        self
    }

    /// Replaces each value but times and servers, which a report shows anyway. A server's host is replaced too.
    pub fn hide(mut self, hide: impl Fn(&str) -> String, hide_host: impl Fn(&str) -> String) -> Label {
        let hide_server = |server: &str| match server.split_once('@') {
            Some((address, host)) => format!("{address}@{}", hide_host(host.trim_end_matches('\''))).replace('\'', ""),
            None => server.into(),
        };
        for (name, value) in self.0.iter_mut().filter(|(name, _)| !TIME.contains(&name.as_str())) {
            *value = value.as_deref().map(|value| if name == SERVER[0] { hide_server(value) } else { hide(value) });
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_never_taken_for_an_option() {
        let text = r"--key --since --key 'it'\''s --until 3s' --since '2026-01-31 14:03' --exact-only";
        let label = Label::parse(Some(text));
        assert_eq!(label.text().unwrap(), text);
        assert_eq!(
            label.without(&TIME).hide(|_| "x".into(), str::to_owned).text().unwrap(),
            "--key x --key x --exact-only"
        );
        let servers = Label::parse(Some("--server '127.0.0.1:6379@my bank.pcap' --server 10.0.0.1"));
        let hidden = servers.hide(str::to_owned, |host| format!("host-{}", host.len())).text().unwrap();
        assert_eq!(hidden, "--server 127.0.0.1:6379@host-12 --server 10.0.0.1");
    }
}
