//! The source can be read in one direction: no files import each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

type Module = Vec<String>;

fn read_modules(folder: &Path, parent: &Module, modules: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let mut module = parent.clone();
        module.extend(
            path.file_stem()
                .and_then(|stem| stem.to_str())
                .filter(|stem| *stem != "mod")
                .map(Into::into),
        );
        if path.ends_with("lending/simulator") {
            // It is test code, whose store has the checker judge every write.
        } else if path.is_dir() {
            read_modules(&path, &module, modules);
        } else {
            let source = fs::read_to_string(path).unwrap();
            modules.insert(
                module,
                source
                    .split("#[cfg(test)]\nmod tests {")
                    .next()
                    .unwrap()
                    .into(),
            );
        }
    }
}

/// The files that a module's `use` lines reach. rustfmt leaves them with one level of braces.
fn imports(module: &Module, modules: &BTreeMap<Module, String>) -> BTreeSet<Module> {
    let statements = modules[module].split(';').filter_map(|statement| {
        let (before, path) = statement.rsplit_once("use ")?;
        (before.ends_with('\n') || before.ends_with("pub ") || before.is_empty()).then_some(path)
    });
    let mut found = BTreeSet::new();
    for statement in statements {
        let (stem, leaves) = statement.split_once('{').unwrap_or((statement, ""));
        for leaf in leaves.trim_end_matches(['}', ',', '\n']).split(',') {
            let path = format!("{stem}{}", leaf.trim());
            let mut target = module.clone();
            for segment in path.split("::") {
                match segment {
                    "crate" => target.clear(),
                    "super" => drop(target.pop()),
                    "self" => {}
                    name => target.push(name.into()),
                }
            }
            found.extend(
                (1..=target.len())
                    .rev()
                    .map(|length| target[..length].to_vec())
                    .find(|file| modules.contains_key(file)),
            );
        }
    }
    found.remove(module);
    found
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut modules = BTreeMap::new();
    read_modules(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        &Vec::new(),
        &mut modules,
    );
    let mut unread: BTreeMap<_, _> = modules
        .keys()
        .map(|module| (module.clone(), imports(module, &modules)))
        .collect();
    assert!(
        unread.values().map(BTreeSet::len).sum::<usize>() > modules.len(),
        "the imports were not found"
    );
    while let Some(next) = unread
        .iter()
        .find(|(_, needs)| needs.iter().all(|need| !unread.contains_key(need)))
    {
        unread.remove(&next.0.clone());
    }
    assert!(
        unread.is_empty(),
        "these are in a circle, or import one: {:?}",
        unread
            .keys()
            .map(|module| module.join("::"))
            .collect::<Vec<_>>()
    );
}
