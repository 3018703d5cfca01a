//! Files that no release so far has written.

use super::file;
use super::stored::{SlotNumber, Stored};
use super::v2;
use crate::analysis::Analysis;
use crate::analysis::detect::{Incident, Subject};
use crate::analysis::summary::Merge;
use crate::report::Report;
use crate::report::diff::{Diff, Limits};
use crate::report::redact::{Redactor, Secret};

fn troubles() -> Analysis {
    file::read(std::fs::File::open("fixtures/version-1-troubles.resptap").unwrap()).unwrap()
}

fn report(mut analysis: Analysis) -> serde_json::Value {
    serde_json::json!(Report::new(&mut analysis, &Default::default(), Default::default()))
}

fn saved_again(analysis: &Analysis) -> Analysis {
    let mut bytes = Vec::new();
    file::write(analysis, &mut bytes).unwrap();
    file::read(&bytes[..]).unwrap()
}

/// As if each word had been the other, which has the same length.
fn reworded(words: &[(&str, &str)]) -> Analysis {
    let mut bytes = rmp_serde::to_vec_named(&v2::Analysis::store(&troubles())).unwrap();
    for (old, new) in words {
        let places: Vec<_> = memchr::memmem::find_iter(&bytes, old).collect();
        assert!(!places.is_empty(), "{old}");
        places.into_iter().for_each(|at| bytes[at..at + old.len()].copy_from_slice(new.as_bytes()));
    }
    rmp_serde::from_slice::<v2::Analysis>(&bytes).unwrap().restore().unwrap()
}

fn kinds_found(analysis: Analysis) -> Vec<String> {
    report(analysis)["findings"].as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap().into()).collect()
}

#[test]
fn version_1_loses_nothing_when_it_is_saved_again() {
    assert_eq!(report(saved_again(&troubles())), report(troubles()));
}

#[test]
fn a_later_release_s_fields_are_skipped_and_its_kinds_are_named() {
    let later = reworded(&[("hidden_slots", "future_table"), ("stampede", "tornados")]);
    let mut expected = kinds_found(troubles());
    expected.retain(|kind| kind != "stampede");
    assert_eq!((kinds_found(later.clone()), expected.len()), (expected, 12));
    assert!(report(saved_again(&later))["quality"]["notes"].to_string().contains("noted 'tornados'"));
}

#[test]
fn a_subject_that_could_not_be_redacted_is_left_out() {
    let mut saved = v2::Analysis::store(&troubles());
    let stampede = saved.incidents.iter_mut().find(|incident| incident.kind == "stampede").unwrap();
    stampede.subject = v2::Subject::named("user", "alice");
    saved.incidents[0].lists.insert("clients".into(), vec![(v2::Subject::named("user", "alice"), 1)]);
    let analysis = saved.restore().unwrap();
    assert!(!format!("{analysis:?}").contains("alice") && analysis.unknown_kinds.contains("stampede"));
}

#[test]
fn a_figure_that_one_side_lacks_is_unknown_and_not_zero() {
    let lacking = reworded(&[("refill_us", "something")]);
    let mut merged = lacking.clone();
    merged.absorb(&troubles());
    assert!(!kinds_found(merged.clone()).contains(&"stampede".into()));
    assert!(report(merged)["quality"]["notes"].to_string().contains("noted 'stampede' in a way that this one cannot"));

    let limits = Limits::USUAL;
    let verdict = Diff::new(lacking, troubles(), &Default::default(), &limits, Default::default()).verdict;
    assert!(!verdict.is_regression && verdict.cautions.concat().contains("'stampede'"), "{verdict:?}");
}

#[test]
fn what_no_capture_can_give_is_refused() {
    type Spoil = fn(&mut v2::Analysis);
    let faults: [(Spoil, &str); 7] = [
        (|it| drop(it.whole.owners.insert(SlotNumber(16_384), (0, String::new()))), "16384 cannot be a slot"),
        (|it| it.whole.grades.exact = u64::MAX, "cannot be a count"),
        (|it| it.whole.spans[0].0 = i64::MIN, "cannot be a time"),
        (|it| it.whole.spans.push((0, 1)), "its times are out of order"),
        (|it| it.whole.commands.values_mut().for_each(|usage| usage.counts.unpaired = 1 << 40), "its Counts cannot be"),
        (|it| it.whole.patterns.values_mut().for_each(|pattern| pattern.keys.registers.push(1)), "its Distinct"),
        (|it| it.whole.quality.commands_squared = f64::NAN, "NaN cannot be an amount"),
    ];
    for (spoil, reason) in faults {
        let mut saved = v2::Analysis::store(&troubles());
        spoil(&mut saved);
        let refusal = saved.restore().err().map(|error| error.to_string());
        assert!(refusal.as_ref().is_some_and(|it| it.contains(reason)), "{refusal:?} for {reason}");
    }
}

#[test]
fn text_in_a_file_cannot_steer_a_terminal() {
    let text = report(reworded(&[("GET", "\x1b[m")]))["commands"].to_string();
    assert!(text.contains(r"\\x1b[m") && !text.contains(r"\u001b"), "{text}");
}

#[test]
fn a_counter_can_be_added_without_a_new_version() {
    struct Later {
        exact: u64,
        new_counter: Option<u64>,
    }
    super::stored::table! { SavedLater for Later { exact: u64, new_counter: Option<u64>, } }

    let older = rmp_serde::to_vec_named(&v2::Analysis::store(&troubles()).whole.grades).unwrap();
    let read = rmp_serde::from_slice::<SavedLater>(&older).unwrap().restore().unwrap();
    assert_eq!((read.exact, read.new_counter), (troubles().whole.grades.exact, None));
}

#[test]
fn subjects_that_no_detector_has_yet_are_saved_and_redacted() {
    let mut analysis = troubles();
    let stall = analysis.incidents.of_kind("stall").next().unwrap().clone();
    let subjects = [Subject::Channel("news:alice".into()), Subject::ErrorCode("ALICE".into())];
    analysis.incidents = subjects.iter().map(|it| Incident { subject: it.clone(), ..stall.clone() }).collect();
    let mut analysis = saved_again(&analysis);
    assert!(analysis.incidents.iter().map(|incident| &incident.subject).eq(&subjects));
    Redactor::new(Secret::new(b"a long secret").unwrap()).redact([&mut analysis]);
    assert!(!format!("{:?}", analysis.incidents).to_lowercase().contains("alice"));
}

#[test]
fn keys_beyond_the_room_leave_a_bound_and_endless_content_is_stopped() {
    let bytes = std::fs::read("fixtures/version-1.resptap").unwrap();
    let read = |key_bytes, is_exhausted| file::read_parts(&bytes[..], file::Room { key_bytes, is_exhausted });
    let [all, some] = [usize::MAX, 600_000].map(|room| read(room, &|| false).unwrap().0.whole.keys);
    assert!((200..all.rows.len() / 2).contains(&some.rows.len()) && some.rows.contains_key("banner:sale"));
    assert!(all.rows.iter().all(|(name, key)| some.rows.contains_key(name) || key.most()[0] <= some.unlisted[0]));
    assert!(read(usize::MAX, &|| true).unwrap_err().to_string().contains("too large for --memory"));
}
