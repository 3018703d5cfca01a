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
             seen.detail = keys.querySelector('.detail').textContent.includes('10.0.0.7 (100%)') && !!keys.querySelector('.detail [role=img]');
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
        let pictures =
            ["rate, p99, errors and busy share over time", "histogram", "latency heat map", "the 16,384 slots"];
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

fn pages() -> [String; 2] {
    let (incident, fixed) = (fixture("incident"), fixture("fixed"));
    [format!("analyze {incident}"), format!("diff {incident} {fixed}")].map(|it| text(&format!("{it} --format html")))
}

#[test]
fn the_page_opens_with_its_capture_and_leads_from_a_finding_or_the_picture_to_a_key() {
    isolated(|| {
        let seen = in_browser(
            &pages()[0],
            "const all = selector => [...document.querySelectorAll(selector)];
             const choose = (selector, text) => all(selector).find(it => it.textContent.startsWith(text)).click();
             const hot = all('.finding')[1];
             const seen = { title: all('h1')[0].textContent, explains: [hot.textContent.includes('whole capture'), main.textContent.includes('above the 1.92k/s')] };
             hot.open = true;
             hot.querySelector('.link').click();
             seen.linked = [document.activeElement.textContent, all('#keys .detail dd')[0].textContent];
             seen.costliest = all('#flows .layer0 .name')[0].textContent;
             choose('#flows .choice', 'Bytes');
             all('#flows .layer0')[0].click();
             choose('#flows .layer1', 'GET');
             seen.inside = [all('#flows nav button').length, all('#flows .layer0').length, all('#flows .layer3 .name')[0].textContent];
             const search = text => {
               all('#keys input')[0].value = text;
               all('#keys input')[0].dispatchEvent(new Event('input'));
               return all('#keys tbody tr').length;
             };
             seen.found = [search('user:?:profile'), search('nowhere')];
             seen.hint = /holds only the top .* of 1,770.*--key '.nowhere.'/.test(all('#keys [role=status]')[0].textContent);
             return seen;",
        );
        assert_eq!(
            seen,
            json!({
                "title": "incident.pcap.zst 2026-12-31 09:09:52 UTC", "explains": [true, true], "linked": ["banner:sale", "GET 4,800"],
                "costliest": "cron on 127.0.1.20", "inside": [3, 0, "banner:sale"], "found": [10, 0], "hint": true,
            })
        );
    });
}

#[test]
fn no_column_is_cut_off_on_a4() {
    isolated(|| {
        for page in pages() {
            // 210 mm, less Chromium's margins.
            let cut = in_browser(
                &page,
                "[...document.styleSheets[0].cssRules].find(it => it.conditionText == 'print').media.mediaText = 'all';
                 document.body.style.width = '190mm';
                 const tables = [...document.querySelectorAll('.scroll')];
                 return [tables.length > 3, tables.filter(it => it.scrollWidth > it.clientWidth).map(it => it.parentNode.id)];",
            );
            assert_eq!(cut, json!([true, []]));
        }
    });
}

#[test]
fn on_a_phone_labels_can_be_read_and_names_and_details_stay_in_sight() {
    isolated(|| {
        for page in pages() {
            let seen = in_browser(
                &page,
                "document.body.style.width = '390px';
                 const keys = document.querySelector('#keys .scroll'), box = it => it.getBoundingClientRect();
                 keys.querySelector('tbody tr').click();
                 keys.scrollLeft = 1000;
                 const isInSight = it => box(it).left >= box(keys).left - 1 && box(it).right <= box(keys).right + 1;
                 const labels = [...document.querySelectorAll('[role=img] span')].filter(it => it.textContent);
                 return [
                   keys.scrollLeft > 0, isInSight(keys.querySelector('td')), isInSight(keys.querySelector('.detail div')),
                   labels.length > 3 && labels.every(it => box(it).height >= 8), document.body.scrollWidth,
                 ];",
            );
            assert_eq!(seen, json!([true, true, true, true, 390]));
        }
    });
}

#[test]
fn rows_open_by_buttons_and_showing_more_moves_the_focus_to_the_first_new_row() {
    isolated(|| {
        let seen = in_browser(
            &pages()[0],
            "const keys = document.getElementById('keys'), opener = keys.querySelector('tbody tr :is(button, [tabindex])');
             opener.focus();
             document.activeElement.click();
             const seen = [opener.tagName, opener.ariaExpanded, !!keys.querySelector('.detail')];
             keys.querySelector('.more').focus();
             document.activeElement.click();
             return [...seen, document.activeElement.closest('tr').sectionRowIndex];",
        );
        // A browser presses a button for Space and for Enter.
        assert_eq!(seen, json!(["BUTTON", "true", true, 15]));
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
