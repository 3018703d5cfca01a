//! The manual and the generated files say what the program does.

use crate::run::{BINARY, Scratch};
use std::path::{Path, PathBuf};
use std::process::Command;

fn pages() -> Vec<PathBuf> {
    let docs = std::fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|it| it == "md")).chain(["README.md".into()]).collect()
}

/// Every `sh` block runs, in order, in a folder that has the fixtures. A `text` block straight after one must be part of its output.
#[test]
fn the_examples_run_and_print_what_is_shown() {
    let mut shown = 0;
    for page in pages() {
        let (scratch, text) = (Scratch::new(), std::fs::read_to_string(&page).unwrap());
        std::os::unix::fs::symlink(std::path::absolute("fixtures").unwrap(), scratch.path("fixtures")).unwrap();
        let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let parts: Vec<_> = text.split("```").collect();
        for (index, script) in
            parts.iter().enumerate().filter_map(|(index, part)| Some((index, part.strip_prefix("sh\n")?)))
        {
            let mut shell = Command::new("sh");
            shell
                .args(["-ec", script])
                .current_dir(scratch.path(""))
                .env("PATH", &path)
                .env("XDG_CONFIG_HOME", scratch.path("config"));
            let output = crate::run::stdout(shell.output().unwrap());
            let expected = parts
                .get(index + 2)
                .and_then(|next| next.strip_prefix("text\n"))
                .filter(|_| parts[index + 1].trim().is_empty());
            for excerpt in expected.into_iter().flat_map(|text| text.split("…\n")) {
                assert!(
                    output.contains(excerpt),
                    "{}: `{script}` does not print\n{excerpt}\nbut\n{output}",
                    page.display()
                );
                shown += 1;
            }
        }
    }
    assert!(shown >= 5);
}

/// Commands that need a live host are not run, but the program must accept their options. So must those in `--help`.
#[test]
fn every_command_line_parses_and_every_link_leads_somewhere() {
    let grammar = resptap::cli::grammar();
    let helps = grammar
        .get_subcommands()
        .chain([&grammar])
        .map(|command| (PathBuf::new(), command.get_after_help().expect("examples").to_string()));
    for (page, text) in
        pages().into_iter().map(|page| (page.clone(), std::fs::read_to_string(page).unwrap())).chain(helps)
    {
        let lines = text.lines().map(|line| line.trim().trim_start_matches("sudo "));
        for line in lines.filter(|line| {
            grammar.get_subcommands().any(|it| line.starts_with(&format!("resptap {} ", it.get_name())))
                && !line.contains(['\'', '\\'])
        }) {
            let words = line.split([';', '|', '#', '>']).next().unwrap().split_whitespace();
            assert!(grammar.clone().try_get_matches_from(words).is_ok(), "{}: {line}", page.display());
        }
        for link in text
            .split("](")
            .skip(1)
            .map(|rest| rest.split([')', '#']).next().unwrap())
            .filter(|link| !link.contains("://"))
        {
            assert!(page.with_file_name(link).exists(), "{}: {link}", page.display());
        }
    }
}

#[test]
fn every_field_of_the_json_report_is_documented() {
    fn fields(value: &serde_json::Value, found: &mut Vec<String>) {
        value.as_array().into_iter().flatten().for_each(|element| fields(element, found));
        for (name, value) in
            value.as_object().into_iter().flatten().filter(|(name, _)| !name.starts_with(char::is_uppercase))
        {
            found.push(name.clone());
            (!matches!(name.as_str(), "figures" | "prediction")).then(|| fields(value, found));
        }
    }
    let (mut found, page) = (Vec::new(), std::fs::read_to_string("docs/json.md").unwrap());
    for args in [
        "analyze fixtures/incident.pcap.zst --as-cluster 3",
        "analyze fixtures/lockstep.pcap.zst --db 0",
        "diff fixtures/incident.pcap.zst fixtures/fixed.pcap.zst",
    ] {
        fields(&crate::run::json(args), &mut found);
    }
    found.retain(|field| !page.contains(&format!("`{field}`")));
    assert!(found.is_empty(), "{found:?}");
}

/// `UPDATE=1 cargo test generated` writes them anew.
#[test]
fn the_generated_man_pages_and_completions_are_current() {
    let scratch = Scratch::new();
    let folder = if std::env::var_os("UPDATE").is_some() { "deploy/generated".into() } else { scratch.path("") };
    clap_mangen::generate_to(resptap::cli::grammar(), &folder).unwrap();
    for shell in [clap_complete::Shell::Bash, clap_complete::Shell::Zsh, clap_complete::Shell::Fish] {
        clap_complete::generate_to(shell, &mut resptap::cli::grammar(), "resptap", &folder).unwrap();
    }
    for file in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        assert!(
            std::fs::read(file.path()).ok() == std::fs::read(Path::new("deploy/generated").join(file.file_name())).ok(),
            "{file:?} is out of date"
        );
    }
}
