//! The output of `CLUSTER NODES`, as people paste it: with prompts, quotes, wrapped lines or `\n` spelled out.

use crate::decode::Endpoint;
use crate::decode::key::SLOTS;
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;

/// Each primary's address and slots.
pub fn parse_nodes(text: &str) -> Result<BTreeMap<String, Vec<u16>>> {
    let text = text.replace("\\r", " ").replace("\\n", "\n").replace(['"', '`'], " ").replace("txt:", " ");
    let mut nodes = BTreeMap::<String, Vec<u16>>::new();
    let mut owners = vec![None; SLOTS];
    let is_id = |word: &&str| word.len() == 40 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let mut current: Option<String> = None;
    for (line, number) in text.lines().zip(1..) {
        let words: Vec<_> = line.split_whitespace().collect();
        let slots = match words.iter().position(is_id).map(|at| &words[at..]) {
            Some([id, address, flags, _, _, _, _, "connected" | "disconnected", slots @ ..]) => {
                let address = address.split(['@', ',']).next().and_then(Endpoint::parse);
                let is_primary =
                    flags.split(',').any(|flag| flag == "master" || flag == "primary") && !slots.is_empty();
                // A node that knows no address of its own is found by its slots.
                current = is_primary.then(|| address.map_or(format!("node-{}", &id[..8]), |it| it.to_string()));
                slots
            }
            Some(_) => bail!("line {number} is cut off or wrapped; save `redis-cli CLUSTER NODES` straight to a file"),
            None if !words.is_empty()
                && words.iter().all(|word| word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')) =>
            {
                &words[..]
            }
            None => {
                current = None;
                continue;
            }
        };
        let Some(node) = &current else { continue };
        // Brackets mark a migration, which changes no owner yet.
        for word in slots.iter().filter(|word| !word.starts_with('[')) {
            let (low, high) = word.split_once('-').unwrap_or((word, word));
            let range = low
                .parse::<u16>()
                .ok()
                .zip(high.parse::<u16>().ok())
                .filter(|&(low, high)| low <= high && usize::from(high) < SLOTS);
            let (low, high) = range
                .with_context(|| format!("line {number}: '{}' is no slot or range of slots", word.escape_debug()))?;
            for slot in low..=high {
                let other = owners[usize::from(slot)].replace(node.clone());
                ensure!(other.is_none_or(|other| other == *node), "line {number}: slot {slot} has two owners");
                nodes.entry(node.clone()).or_default().push(slot);
            }
        }
    }
    ensure!(!nodes.is_empty(), "no primary with slots; expected the output of `redis-cli CLUSTER NODES`");
    Ok(nodes)
}

#[cfg(test)]
mod tests {
    use super::parse_nodes;

    fn clean() -> String {
        let [a, b, c] = ["a", "b", "c"].map(|digit| digit.repeat(40));
        format!(
            "{a} 10.0.0.1:7001@17001,node-a myself,master - 0 0 1 connected 0-99 200 [200->-{b}]\n\
             {b} ::1:7002@17002 master - 0 1700000000000 2 connected 100-199 201-16383\n\
             {c} 10.0.0.3:7003@17003 slave {a} 0 1700000000000 1 connected\n"
        )
    }

    #[test]
    fn any_way_of_pasting_gives_the_same_nodes() {
        let clean = clean();
        let nodes = parse_nodes(&clean).unwrap();
        assert_eq!(
            nodes.iter().map(|(name, slots)| (name.as_str(), slots.len())).collect::<Vec<_>>(),
            [("10.0.0.1:7001", 101), ("[::1]:7002", 16283)]
        );
        for pasted in [
            clean.replace('\n', "\r\n\r\n"),
            format!("10.0.0.1:7001> cluster nodes\n{clean}10.0.0.1:7001> "),
            format!("```\n{}```", clean.replace('\n', "\n> ")),
            format!("{clean:?}"),
            clean.replace(" 201-", "\n201-"),
            format!("{clean}vars currentEpoch 2 lastVoteEpoch 0\n"),
        ] {
            assert_eq!(parse_nodes(&pasted).unwrap(), nodes, "{pasted}");
        }
    }

    #[test]
    fn a_node_without_an_address_is_named_by_its_id() {
        let nodes = parse_nodes(&clean().replace("10.0.0.1:7001", ":7001")).unwrap();
        assert_eq!(nodes["node-aaaaaaaa"].len(), 101);
    }

    #[test]
    fn what_is_unclear_is_named() {
        let error = |text: &str| parse_nodes(text).unwrap_err().to_string();
        assert!(error(&clean()[..70]).contains("line 1 is cut off"));
        assert!(error(&clean().replace("100-199", "50-199")).contains("slot 50 has two owners"));
        assert!(error(&clean().replace("16383", "16384")).contains("'201-16384'"));
        assert!(error("cluster_state:ok").contains("CLUSTER NODES"));
    }
}
