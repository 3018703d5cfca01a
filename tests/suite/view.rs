//! The live view in a real terminal.

use crate::lab::wait_for;
use crate::run::{BINARY, Scratch, fixture, json};
use std::process::Command;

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
