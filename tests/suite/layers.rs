//! The source's imports, read as text: data flows one way, and no files import each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Each may use those before it.
const LAYERS: [&str; 14] = [
    "time",
    "units",
    "printable",
    "credentials",
    "memory",
    "pool",
    "capture",
    "decode",
    "analysis",
    "saved",
    "report",
    "output",
    "cli",
    "fuzzing",
];

type Module = Vec<String>;

/// The code of each module, without its tests and comments.
fn read(folder: &Path, parent: &Module, modules: &mut BTreeMap<Module, String>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let module = if name == "mod" { parent.clone() } else { [&parent[..], &[name.into()]].concat() };
        if path.is_dir() {
            read(&path, &module, modules);
        } else if path.extension().is_some_and(|it| it == "rs") && !["tests", "testing", "lib", "main"].contains(&name)
        {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            modules.insert(
                module,
                code.lines().filter(|line| !line.trim().starts_with("//")).collect::<Vec<_>>().join(" "),
            );
        }
    }
}

/// The paths that start at the beginning of `text`, such as `a::{b, c::d}`, and the text after them.
fn paths(text: &str) -> (Vec<Module>, &str) {
    let text = text.trim_start();
    if let Some(mut rest) = text.strip_prefix('{') {
        let mut all = Vec::new();
        loop {
            rest = rest.trim_start_matches([',', ' ']);
            if let Some(after) = rest.strip_prefix('}') {
                return (all, after);
            }
            let (some, after) = paths(rest);
            all.extend(some);
            rest = &after[after.find([',', '}']).unwrap()..];
        }
    }
    let (word, rest) = text.split_at(text.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(text.len()));
    let (tails, rest) = rest.strip_prefix("::").map_or((vec![Vec::new()], rest), paths);
    (tails.into_iter().map(|tail| [vec![word.into()], tail].concat()).collect(), rest)
}

/// The module that defines what a path names, through the re-exports of folders.
fn home(mut module: Module, path: &[String], modules: &BTreeMap<Module, String>) -> Module {
    for word in path {
        let child = [&module[..], std::slice::from_ref(word)].concat();
        let exports = modules.get(&module).into_iter().flat_map(|code| code.split(" use ").skip(1));
        let mut exported = exports.flat_map(|text| paths(text).0).filter(|export| export.last() == Some(word));
        match word.as_str() {
            "crate" => module.clear(),
            "super" => drop(module.pop()),
            _ if modules.contains_key(&child) => module = child,
            _ => match exported.find(|export| modules.contains_key(&[&module[..], &export[..1]].concat())) {
                Some(export) => return home(module, &export, modules),
                None => break,
            },
        }
    }
    module
}

fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let mut modules = BTreeMap::new();
    read(Path::new("src"), &Vec::new(), &mut modules);
    let used = |(module, code): (&Module, &String)| {
        let starts = code.match_indices("crate::").chain(code.match_indices("super::"));
        let outermost = starts.filter(|(at, _)| !code[..*at].ends_with("::"));
        let homes =
            outermost.flat_map(|(at, _)| paths(&code[at..]).0).map(|path| home(module.clone(), &path, &modules));
        (module.clone(), homes.filter(|home| home != module && !home.is_empty()).collect())
    };
    modules.iter().map(used).collect()
}

#[test]
fn no_layer_uses_a_later_one() {
    let layer = |module: &Module| LAYERS.iter().position(|layer| *layer == module[0]).unwrap();
    for (module, used) in imports() {
        assert_eq!(used.iter().find(|used| layer(used) > layer(&module)), None, "used by {module:?}");
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let imports = imports();
    assert!(imports[&vec!["saved".into(), "file".into()]].contains(&vec!["analysis".into(), "outcome".into()]));
    let leads_back = |from: &Module, to: &Module| {
        let mut seen = BTreeSet::new();
        let mut next = vec![from];
        while let Some(module) = next.pop() {
            next.extend(imports[module].iter().filter(|used| seen.insert(*used)));
        }
        seen.contains(to)
    };
    let pairs = imports.iter().flat_map(|(module, used)| used.iter().map(move |used| (module, used)));
    let circular = pairs.filter(|(module, used)| leads_back(used, module));
    let circular: Vec<_> =
        circular.map(|(module, used)| format!("{} uses {}", module.join("/"), used.join("/"))).collect();
    assert!(circular.is_empty(), "{circular:#?}");
}
