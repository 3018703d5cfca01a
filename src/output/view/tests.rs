//! The screens.

use super::state::{Pulse, Request, View};
use crate::analysis::Analyzer;
use crate::analysis::watch::{Alarms, Recent, Slicer};
use crate::decode::testing::{feed, fixture_frames};
use crate::lab::pcap::{Frame, Script};
use crate::report::Report;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::KeyCode;

fn view_after(frames: &[Frame]) -> View {
    let (sender, slices) = std::sync::mpsc::sync_channel(100);
    let mut slicer = Slicer::new(Analyzer::default(), Default::default(), sender);
    feed(frames, |batch| slicer.add(batch, || None));
    let last = slicer.finish(0).0;
    let mut recent = Recent::new(Default::default());
    let mut pulse = Pulse::default();
    let mut view = View::new("any, port 6379".into());
    for slice in slices.into_iter().map(|slice| slice.analysis).chain([last]) {
        pulse.add(&slice);
        recent.add(slice);
    }
    let mut alarms = Alarms::default();
    alarms.update(&recent.minute(), &Default::default(), false);
    pulse.findings = alarms.active;
    view.show(&pulse, Report::new(&mut recent.seconds(), &Default::default(), Default::default()), false);
    view
}

fn press(view: &mut View, keys: &str) -> Option<Request> {
    let code = |key| {
        [('\n', KeyCode::Enter), ('\x1b', KeyCode::Esc)]
            .into_iter()
            .find(|it| it.0 == key)
            .map_or(KeyCode::Char(key), |it| it.1)
    };
    keys.chars().map(|key| view.press(code(key).into())).last().flatten()
}

fn screen(view: &View, width: u16, height: u16) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| view.draw(frame)).unwrap();
    terminal.backend().to_string()
}

#[test]
fn screens_at_80_by_24() {
    let mut view = view_after(&fixture_frames("incident"));
    for (name, keys) in [
        ("keys", ""),
        ("detail", "\n"),
        ("filtered-by-misses", "\n/user:4\nm"),
        ("patterns-by-bytes", "2b"),
        ("commands-by-latency", "3l"),
        ("clients", "4r"),
        ("cluster", "5"),
        ("findings", "6j"),
        ("help", "?"),
    ] {
        assert_eq!(press(&mut view, keys), None);
        insta::assert_snapshot!(name, screen(&view, 80, 24));
        // No size is too small or too large.
        for (width, height) in [(1, 1), (20, 9), (300, 100)] {
            screen(&view, width, height);
        }
    }
    assert_eq!(
        [press(&mut view, "s"), press(&mut view, "\x1b/q"), press(&mut view, "\nq")],
        [Some(Request::Save), None, Some(Request::Quit)]
    );
    insta::assert_snapshot!("idle", screen(&view_after(&[]), 80, 24));
}

#[test]
fn keys_that_come_together_are_one_line_until_a_filter_asks_for_them() {
    let mut script = Script::redis();
    for _ in 0..300 {
        script.call("FCALL next 3 q:mail:wait q:mail:meta q:mail:active", ":1\r\n").wait(10);
    }
    let mut view = view_after(&script.frames);
    let lines = |view: &View| screen(view, 100, 24).lines().filter(|line| line.contains("q:mail:")).count();
    assert!(screen(&view, 100, 24).contains("q:mail:(active|meta|wait) 3 keys") && lines(&view) == 1);
    assert!(!screen(&view, 100, 24).contains("300%"));
    press(&mut view, "\n");
    assert!(screen(&view, 100, 24).contains("Always used with q:mail:meta, q:mail:wait"));
    press(&mut view, "\n/q:");
    assert_eq!(lines(&view), 3);
}
