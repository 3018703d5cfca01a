//! The HTML pages, in headless Chromium.

use crate::lab::isolated;
use crate::lab::pcap::Script;
use crate::run::{Scratch, fixture, text};
use serde_json::{Value, json};
use std::process::Command;

const ATTACK: &str = "</script><img src=x onerror=alert(1)><!--";

/// Opens the page, runs `script` in it, and returns the value of its last expression.
fn in_browser(page: &str, script: &str) -> Value {
    let watch = "<script>var trouble = []; alert = () => trouble.push('alert'); onerror = text => trouble.push(text); \
                 addEventListener('securitypolicyviolation', event => trouble.push(event.blockedURI));</script><style>";
    let report = format!(
        "<script>document.title = encodeURIComponent(JSON.stringify([trouble, document.images.length, (() => {{ {script} }})()]))</script>"
    );
    let scratch = Scratch::new();
    let path = scratch.file("page.html", page.replacen("<style>", watch, 1) + &report);
    let mut chromium = Command::new("chromium");
    chromium.args("--headless --disable-gpu --no-first-run --disable-background-networking --dump-dom".split(' '));
    // Chromium's own sandbox starts neither as root nor inside a user namespace.
    let output = chromium
        .arg("--no-sandbox")
        .arg(format!("--user-data-dir={}", scratch.path("profile")))
        .arg(path)
        .output()
        .unwrap();
    let dom = String::from_utf8(output.stdout).unwrap();
    let title = dom.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>")).expect("a page").0;
    let mut pieces = title.split('%');
    let plain = pieces.next().unwrap().bytes();
    let escaped = pieces.flat_map(|it| [u8::from_str_radix(&it[..2], 16).unwrap()].into_iter().chain(it[2..].bytes()));
    let decoded: Vec<u8> = plain.chain(escaped).collect();
    let [trouble, images, result]: [Value; 3] =
        serde_json::from_slice(&decoded).unwrap_or_else(|_| panic!("the script failed: {title}"));
    assert_eq!((trouble, images), (json!([]), json!(0)));
    result
}

#[test]
fn tables_sort_filter_and_open_and_keys_stay_text() {
    isolated(|| {
        let (scratch, mut script, attack) = (Scratch::new(), Script::redis(), ATTACK.replace(' ', "~"));
        script
            .call(&format!("CLIENT SETNAME {attack}"), "+OK\r\n")
            .call("GET big", format!("$900\r\n{}\r\n", "v".repeat(900)));
        for id in 0..5000 {
            script.call(&format!("GET {attack}"), "$-1\r\n").call(&format!("GET item:{id}"), "$-1\r\n").wait(1);
        }
        let capture = scratch.file("capture", script.pcap());
        text(&format!("analyze {capture} --top all -o {}", scratch.path("report.html")));
        let seen = in_browser(
            &std::fs::read_to_string(scratch.path("report.html")).unwrap(),
            "const keys = document.getElementById('keys'), first = () => keys.querySelector('tbody td').textContent;
             const seen = { finding: document.querySelector('.finding .name').textContent, first: first(), built: keys.querySelectorAll('tbody tr').length };
             keys.querySelector('tbody tr').click();
             seen.detail = keys.querySelector('.detail').textContent.includes('10.0.0.7 (100%)') && !!keys.querySelector('.detail svg');
             const out = [...keys.querySelectorAll('th button')].find(it => it.textContent == 'out');
             out.click();
             seen.secondByBytes = keys.querySelectorAll('tbody tr')[1].firstChild.textContent;
             keys.querySelector('input').value = 'item:4999';
             keys.querySelector('input').dispatchEvent(new Event('input'));
             seen.filtered = [first(), keys.querySelectorAll('tbody tr').length];
             seen.pictures = [...document.querySelectorAll('[role=img]')].map(it => it.ariaLabel);
             seen.requests = performance.getEntriesByType('resource').length;
             return seen;",
        );
        let pictures = ["histogram", "rate, p99 and busy share over time", "latency heat map", "the 16,384 slots"];
        assert_eq!(
            seen,
            json!({"finding": ATTACK, "first": ATTACK, "built": 15, "detail": true, "secondByBytes": "big", "filtered": ["item:4999", 1], "pictures": pictures, "requests": 0})
        );
        let diff = text(&format!("diff {} {capture} --format html", fixture("fixed")));
        let seen = in_browser(
            &diff,
            "return [document.querySelector('.finding .name').textContent, document.querySelector('#keys td').textContent]",
        );
        assert_eq!(seen, json!([ATTACK, ATTACK]));
    });
}

#[test]
fn an_empty_capture_still_gives_a_page() {
    isolated(|| {
        let page =
            crate::run::stdout(crate::run::with_input("analyze - --format html", &crate::lab::pcap::pcap(1, &[])));
        assert_eq!(in_browser(&page, "return document.querySelector('main').textContent.includes('no packets')"), true);
    });
}
