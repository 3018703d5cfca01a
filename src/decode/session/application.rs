//! What a connection has called itself, in a form that is cheap to copy.

use super::names::Label;
use super::request::Request;
use crate::printable;
use indexmap::IndexSet;
use std::sync::{LazyLock, Mutex};

const MOST: usize = 4096;
/// So many digits in a word tell a process or a pod, and no application.
const DIGITS_OF_AN_ID: usize = 3;
/// Kubernetes ends a pod's name with a hash and five random characters, all from these.
const POD_CHARACTERS: &str = "bcdfghjklmnpqrstvwxz2456789";

/// Every name, with whether it is a library's.
static NAMES: LazyLock<Mutex<IndexSet<(String, bool)>>> = LazyLock::new(Mutex::default);

/// A connection's own name, or else its library's. The default has announced neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Application(u16);

impl Application {
    #[cold]
    pub(super) fn after(self, request: &Request) -> Application {
        let announced = |label| request.names.labels(label).find(|name| !name.is_empty());
        match (announced(Label::ClientName), announced(Label::Library)) {
            (Some(name), _) => Application::new(without_ids(&printable::text(name)), false),
            (_, Some(library)) if self.name().is_none_or(|(_, is_library)| is_library) => {
                Application::new(printable::text(library).into(), true)
            }
            _ => self,
        }
    }

    /// Names past the first few thousand are unknown.
    fn new(name: String, is_library: bool) -> Application {
        let mut names = NAMES.lock().expect("no holder panics");
        let name = (name, is_library);
        let has_room = names.len() < MOST || names.contains(&name);
        Application(if has_room { names.insert_full(name).0 as u16 + 1 } else { 0 })
    }

    /// With whether it is a library's.
    pub fn name(self) -> Option<(String, bool)> {
        let index = usize::from(self.0.checked_sub(1)?);
        Some(NAMES.lock().expect("no holder panics")[index].clone())
    }
}

fn without_ids(name: &str) -> String {
    let is_divider = |character: char| !character.is_alphanumeric();
    let mut follows_hash = false;
    let word = |word: &str| {
        let (id, divider) = word.split_at(word.trim_end_matches(is_divider).len());
        let is_of_a_pod = id.chars().all(|it| POD_CHARACTERS.contains(it))
            && ((8..=10).contains(&id.len()) || id.len() == 5 && (follows_hash || id.contains(char::is_numeric)));
        follows_hash = is_of_a_pod;
        if is_of_a_pod {
            return format!("*{divider}");
        }
        let stem = id.trim_end_matches(|character: char| character.is_ascii_digit());
        let is_name = stem.chars().all(char::is_alphabetic) && !stem.chars().all(|it| it.is_ascii_hexdigit());
        match id.bytes().filter(u8::is_ascii_digit).count() < DIGITS_OF_AN_ID {
            true => word.to_owned(),
            false => format!("{}*{divider}", if is_name { stem } else { "" }),
        }
    };
    name.split_inclusive(is_divider).map(word).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn ids_go_and_names_stay() {
        let names = ["api-4711", "checkout365", "web-1", "shop-7f9c6d5b8-x2:worker"].map(super::without_ids);
        assert_eq!(names, ["api-*", "checkout*", "web-1", "shop-*-x2:worker"]);
        let pods = ["web-7d9f8b6c5-25jkz", "web-fd9fbbcc5-pstwq", "agent-x7k2p", "https-proxy"].map(super::without_ids);
        assert_eq!(pods, ["web-*-*", "web-*-*", "agent-*", "https-proxy"]);
    }
}
