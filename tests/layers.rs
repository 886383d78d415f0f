//! Modules depend one way, in the order of the table in docs/architecture.md, and so do the files of `format`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

/// A path from the crate's root, such as `["format", "Model"]`.
type ItemPath = Vec<String>;

fn files_below(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files_below(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// The code of each module, without its comments and tests.
fn modules() -> BTreeMap<ItemPath, String> {
    let test_item = Regex::new(r"(?ms)^#\[cfg\(test\)\]\n(?:[^\n]*;$|.*?^\})").unwrap();
    let mut modules = BTreeMap::new();
    for file in files_below(Path::new("src")) {
        let Some(name) = file.to_str().unwrap().strip_suffix(".rs") else { continue };
        let path: ItemPath = name.trim_end_matches("/mod").split('/').skip(1).map(Into::into).collect();
        if name.ends_with("tests") || ["lib", "main", "testing"].contains(&&*path[0]) {
            continue;
        }
        let text = std::fs::read_to_string(&file).unwrap();
        let lines = text.lines().take_while(|line| *line != "mod tests {");
        let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
        modules.insert(path, test_item.replace_all(&code.join("\n"), "").into());
    }
    modules
}

/// Adds each path in the tree that `text` starts with, such as `a::{b, c::{d, e}}`, and gives what follows it.
fn expand<'t>(text: &'t str, mut prefix: ItemPath, found: &mut Vec<ItemPath>) -> &'t str {
    let mut rest = text.trim_start();
    if let Some(group) = rest.strip_prefix('{') {
        rest = group;
        while !rest.trim_start().starts_with('}') {
            rest = expand(rest, prefix.clone(), found);
            rest = &rest[rest.find([',', '}']).unwrap()..];
            rest = rest.strip_prefix(',').unwrap_or(rest);
        }
        return &rest.trim_start()[1..];
    }
    let (word, rest) =
        rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()));
    match word {
        "crate" => prefix.clear(),
        "super" => drop(prefix.pop()),
        "self" | "" => {}
        _ => prefix.push(word.into()),
    }
    match rest.strip_prefix("::") {
        Some(rest) => expand(rest, prefix, found),
        None => {
            found.push(prefix);
            rest
        }
    }
}

/// The paths that a module's code names from the root, from its parent, or from one of its children.
fn paths_in(module: &[String], code: &str) -> Vec<ItemPath> {
    static START: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b(\w+)::").unwrap());
    static VISIBILITY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"pub\(in [\w:]+\)").unwrap());
    let code = VISIBILITY.replace_all(code, "");
    let mut found = Vec::new();
    let mut rest = &*code;
    while let Some(start) = START.captures(rest) {
        let is_own = matches!(&start[1], "crate" | "super") || code.contains(&format!("mod {};", &start[1]));
        let mut ignored = Vec::new();
        rest = expand(
            &rest[start.get(1).unwrap().start()..],
            module.into(),
            if is_own { &mut found } else { &mut ignored },
        );
    }
    found
}

/// The module that defines an item, through any re-exports.
fn definer(item: &[String], modules: &BTreeMap<ItemPath, String>) -> ItemPath {
    let depth = (0..=item.len()).rfind(|&depth| modules.contains_key(&item[..depth])).unwrap_or(0);
    let module = &item[..depth];
    let Some((name, code)) = item.get(depth).zip(modules.get(module)) else { return module.into() };
    let is_from_child =
        |path: &ItemPath| path.last() == Some(name) && path.len() > depth + 1 && path.starts_with(module);
    let imported = paths_in(module, code).into_iter().find(is_from_child);
    imported.map_or(module.into(), |path| definer(&path, modules))
}

#[test]
fn grouped_imports_are_seen() {
    let code = "mod c; use crate::{a::{self, B as C},\n z,\n}; use super::super::{d}; fn f() { c::g(); std::c::h() }";
    let found = paths_in(&["m".into(), "n".into()], code);
    assert_eq!(
        Vec::from_iter(found.iter().map(|path| path.join("::"))),
        ["a", "a::B", "z", "d", "m::n::c::g"]
    );
}

#[test]
fn a_module_uses_only_those_above_it() {
    let page = std::fs::read_to_string("docs/architecture.md").unwrap();
    let order: Vec<_> = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect();
    let rank = |module: &str| {
        order.iter().position(|listed| *listed == module).unwrap_or_else(|| panic!("{module} is not listed"))
    };
    for (module, code) in modules() {
        for used in paths_in(&module, &code).iter().filter_map(|path| path.first()) {
            assert!(rank(used) <= rank(&module[0]), "{} uses {used}", module.join("::"));
        }
    }
}

#[test]
fn no_files_of_format_import_one_another_in_a_circle() {
    let modules = modules();
    let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
    for (module, code) in modules.iter().filter(|(module, _)| module[0] == "format") {
        let used = paths_in(module, code).into_iter().filter(|path| path.starts_with(&module[..1]));
        let used = used.map(|path| definer(&path, &modules)).filter(|used| used != module);
        imports.insert(module.join("::"), used.map(|used| used.join("::")).collect());
    }
    assert!(imports["format::open"].contains("format::model"), "{imports:#?}");
    // What is in no circle either imports nothing that is left, or is imported by nothing that is left.
    loop {
        let left = imports.clone();
        imports.retain(|module, used| {
            used.retain(|used| left.contains_key(used));
            !used.is_empty() && left.values().any(|others| others.contains(module))
        });
        if imports == left {
            break;
        }
    }
    assert!(imports.is_empty(), "{imports:#?}");
}

#[test]
fn only_one_module_is_for_unix() {
    for (module, code) in modules().iter().filter(|(module, _)| module[0] != "unix") {
        for name in ["os::unix", "rustix", "signal_hook"] {
            assert!(!code.contains(name), "{} uses {name}", module.join("::"));
        }
    }
}

#[test]
fn ops_are_named_only_in_the_catalogue_the_families_and_the_rewrites() {
    let literal = Regex::new(r#""(\w+)""#).unwrap();
    let ops: BTreeSet<_> = tfscope::schema::op_names().collect();
    // These hold a label, what the spec language's words allow, a key's name, and a variable's default name.
    let homonyms =
        ["anatomy::label", "schema::spec", "tui::keys", "tui::frame", "format::checkpoint::variable"];
    let may_name_ops = |module: &[String]| {
        ["catalog", "ops", "edit"].contains(&&*module[0]) || homonyms.contains(&&*module.join("::"))
    };
    let mut found = Vec::new();
    for (module, code) in modules().iter().filter(|(module, _)| !may_name_ops(module)) {
        let named = literal.captures_iter(code).filter(|word| ops.contains(&word[1]) && &word[1] != "None");
        found.extend(named.map(|word| format!("{} names {}", module.join("::"), &word[1])));
    }
    assert!(found.is_empty(), "ask the catalogue instead: {found:#?}");
}
