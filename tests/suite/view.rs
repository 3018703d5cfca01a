//! The live view: its screens, and its life in a real terminal.

use crate::lab::pcap::Frame;
use crate::lab::wait_for;
use crate::run::{BINARY, Scratch, feed, fixture, fixture_frames, json};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::KeyCode;
use resptap::analysis::Analyzer;
use resptap::output::view::{Pulse, Request, View};
use resptap::report::Report;
use resptap::watch::{Recent, Slicer};
use std::process::Command;

fn view_after(frames: &[Frame]) -> View {
    let (sender, slices) = std::sync::mpsc::sync_channel(100);
    let mut slicer = Slicer::new(Analyzer::default(), Default::default(), sender);
    feed(frames, Default::default(), |batch| slicer.add(batch, || None));
    let last = slicer.finish(0).0;
    let (mut recent, mut pulse, mut view) = (Recent::default(), Pulse::default(), View::new("any, port 6379".into()));
    for slice in slices.into_iter().map(|slice| slice.analysis).chain([last]) {
        pulse.add(&slice.whole);
        recent.add(slice);
    }
    pulse.findings = Recent::active_findings(&recent.minute(), &Default::default());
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
fn a_receiver_that_takes_nothing_holds_up_nothing_and_loses_nothing() {
    let (sender, slices) = std::sync::mpsc::sync_channel(1);
    let mut slicer = Slicer::new(Analyzer::default(), Default::default(), sender);
    feed(&fixture_frames("incident"), Default::default(), |batch| slicer.add(batch, || None));
    let (last, totals) = slicer.finish(0);
    let counts: Vec<_> =
        slices.into_iter().map(|slice| slice.analysis).chain([last]).map(|it| it.whole.totals().counts.count).collect();
    assert_eq!((counts.len(), counts.iter().sum()), (2, totals.whole.totals().counts.count));
}

/// A shell in a terminal of its own.
pub struct Tmux(pub Scratch);

impl Tmux {
    pub fn running(command: &str) -> Tmux {
        let tmux = Tmux(Scratch::new());
        tmux.run(&[
            "new-session",
            "-d",
            "-x",
            "80",
            "-y",
            "24",
            "-c",
            &tmux.0.path(""),
            &format!("{command}; echo status $? $(stty -a | grep -o '.icanon'); sleep 100"),
        ]);
        tmux
    }

    pub fn run(&self, args: &[&str]) -> String {
        crate::run::stdout(
            Command::new("tmux")
                .args(["-u", "-f", "/dev/null", "-S", &self.0.path("socket")])
                .args(args)
                .env("SHELL", "/bin/sh")
                .output()
                .unwrap(),
        )
    }

    pub fn sees(&self, text: &str) -> String {
        wait_for(text, || Some(self.run(&["capture-pane", "-p", "-S", "-200"])).filter(|screen| screen.contains(text)))
    }

    pub fn assert_restored(&self) {
        self.sees("status 0 icanon");
        assert_eq!(self.run(&["display", "-p", "#{alternate_on} #{cursor_flag}"]), "0 1\n");
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        self.run(&["kill-server"]);
    }
}

fn replay(speed: &str) -> String {
    format!("{BINARY} live --replay {} --speed {speed}", std::path::absolute(fixture("incident")).unwrap().display())
}

#[test]
fn a_replay_can_be_paused_resized_saved_and_left() {
    let tmux = Tmux::running(&replay("2"));
    tmux.sees("user:0:profile");
    tmux.run(&["send-keys", "p"]);
    tmux.sees("PAUSED");
    assert!(tmux.sees("The replay has ended").contains("PAUSED"));
    tmux.run(&["send-keys", "t"]);
    assert!(tmux.sees("all 6 s").contains("4,800"));
    for (width, shows_clients) in [("40", false), ("120", true)] {
        tmux.run(&["resize-window", "-x", width, "-y", "30"]);
        let is_redrawn = |screen: String| {
            screen.contains("top client") == shows_clients
                && screen.lines().nth(29).is_some_and(|last| last.starts_with("1-6"))
        };
        wait_for("the new size", || is_redrawn(tmux.run(&["capture-pane", "-p"])).then_some(()));
    }
    tmux.run(&["send-keys", "s"]);
    let saved = tmux.sees("Saved resptap-").split("Saved ").nth(1).unwrap().trim().to_owned();
    assert_eq!(json(&format!("analyze {}", tmux.0.path(&saved)))["totals"]["commands"], 8407);
    tmux.run(&["send-keys", "q"]);
    tmux.assert_restored();
    tmux.sees("Commands  8,407");
}

#[test]
fn a_signal_restores_the_terminal_and_prints_the_report() {
    let tmux = Tmux::running(&format!("sh -c 'echo $$ >pid; exec {}'", replay("0.5")));
    tmux.sees("user:0:profile");
    crate::lab::run("sh", &format!("{} {}", tmux.0.file("stop", "kill $(cat \"$1\")"), tmux.0.path("pid")));
    tmux.assert_restored();
    tmux.sees("KEYS BY COMMANDS");
}

#[test]
fn a_hang_up_ends_the_program_and_saves_its_summary() {
    let scratch = Scratch::new();
    let tmux = Tmux::running(&format!("{} --save {}", replay("0.5"), scratch.path("summary")));
    tmux.sees("user:0:profile");
    drop(tmux);
    wait_for("the summary", || std::fs::metadata(scratch.path("summary")).ok());
}
