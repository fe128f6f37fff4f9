//! Enforces the module layers described in docs/architecture.md by scanning the source files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex_lite::Regex;

/// The top-level modules, lowest layer first. A module may use only modules from earlier layers.
const LAYERS: [&[&str]; 13] = [
    &["calls", "clock", "document"],
    &["log", "bills"],
    &["model"],
    &["rules"],
    &["reconcile"],
    &["tagged"],
    &["kinds"],
    &["table"],
    &["engine"],
    &["aws", "offline", "operations", "audit", "dependents", "stack", "survey"],
    &["import"],
    &["cli", "function"],
    &["lib", "bin"],
];

/// Returns each source file's module path and its code without comment lines. Test code is skipped, because tests may
/// use any layer.
fn sources() -> Vec<(Vec<String>, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut folders = vec![root.clone()];
    let mut files = Vec::new();
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let inside = path.strip_prefix(&root).unwrap().with_extension("");
            let module: Vec<_> = inside.iter().map(|part| part.to_string_lossy().into_owned()).collect();
            if module.iter().any(|part| part == "simulation" || part == "tests") {
                continue;
            } else if path.is_dir() {
                folders.push(path);
            } else {
                let text = std::fs::read_to_string(&path).unwrap();
                let code: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
                files.push((module, code.join("\n")));
            }
        }
    }
    assert!(files.len() > 100, "the source was not found");
    files
}

/// Returns the full path of everything that a file refers to through `crate::` or `super::`.
fn uses(module: &[String], code: &str) -> Vec<Vec<String>> {
    let own = module.strip_suffix(&["mod".to_owned()]).unwrap_or(module);
    let paths = Regex::new(r"\b(crate|super(?:::super)*)\b((?:::[a-z_0-9]+)*)(?:::\{([^}]*)\})?").unwrap();
    let mut found = Vec::new();
    for path in paths.captures_iter(code).filter(|path| !code[path.get(0).unwrap().end()..].starts_with(')')) {
        let kept = if &path[1] == "crate" { 0 } else { own.len() - path[1].matches("super").count() };
        let base: Vec<_> = own[..kept].iter().cloned().chain(path[2].split("::").skip(1).map(String::from)).collect();
        let listed = path.get(3).map_or("", |list| list.as_str()).split(',').map(str::trim);
        found.extend(listed.map(|name| [base.clone(), vec![name.to_owned()]].concat()));
    }
    found
}

#[test]
fn each_layer_uses_only_those_below_it() {
    let height = |name: &String| LAYERS.iter().position(|layer| layer.contains(&name.as_str())).unwrap_or(usize::MAX);
    for (module, code) in sources() {
        for used in uses(&module, &code).iter().filter(|used| used[0] != module[0]) {
            assert!(height(&used[0]) < height(&module[0]), "{module:?} uses {used:?}");
        }
    }
}

#[test]
fn no_kind_uses_another() {
    for (module, code) in sources().iter().filter(|(module, _)| module[0] == "kinds") {
        for used in uses(module, code).iter().filter(|used| used[0] == "kinds") {
            assert_eq!(used[1], module[1], "{module:?} uses {used:?}");
        }
    }
}

/// Checks for dependency cycles between the modules of a folder. Items that the folder's `mod.rs` defines or re-exports
/// are shared by the whole folder, so using one of them does not count as a dependency.
#[test]
fn no_two_modules_of_a_folder_use_each_other_in_a_circle() {
    let files = sources();
    let mut edges = BTreeMap::<_, BTreeSet<_>>::new();
    for (module, code) in &files {
        for used in uses(module, code) {
            let Some(fork) = module.iter().zip(&used).position(|(own, other)| own != other) else { continue };
            if module[fork] != "mod" && files.iter().any(|(other, _)| other.starts_with(&used[..=fork])) {
                edges.entry(module[..=fork].join("/")).or_default().insert(used[..=fork].join("/"));
            }
        }
    }
    // A module in a cycle both uses another module and is used by one. Keep removing the modules that do not do both.
    // If any modules are left, there is a cycle.
    while let Some(outside) = edges.iter().find_map(|(module, used)| {
        let is_used = edges.values().any(|others| others.contains(module));
        (!is_used || used.iter().all(|other| !edges.contains_key(other))).then(|| module.clone())
    }) {
        edges.remove(&outside);
    }
    assert!(edges.is_empty(), "there is a dependency cycle among {:?}", edges.keys());
}

#[test]
fn only_aws_names_the_sdk_and_the_core_names_no_kind() {
    let sdk = Regex::new(r"\baws_(sdk_|config\b|smithy_|credential_types\b)").unwrap();
    let kind =
        Regex::new(r"(?i)bucket|managed.instance|activation|snapshot|polic(y|ies)|lifecycle|crate::kinds").unwrap();
    for (module, code) in sources() {
        assert!(module[0] == "aws" || !sdk.is_match(&code), "{module:?} names the SDK");
        // The core modules must not mention a particular kind, such as buckets. `old_messages` is exempt, because it
        // reads queue messages from earlier releases, which had a separate message type for each kind.
        let reads_old_data = module.ends_with(&["old_messages".into()]);
        if ["rules", "reconcile", "tagged", "engine"].contains(&module[0].as_str()) && !reads_old_data {
            assert_eq!(kind.find(&code).map(|word| word.as_str()), None, "{module:?}");
        }
    }
}
