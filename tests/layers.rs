//! Modules depend one way, in the order of the table in docs/architecture.md.

use std::path::{Path, PathBuf};

use regex::Regex;

fn sources(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

#[test]
fn a_module_uses_only_those_above_it() {
    let page = std::fs::read_to_string("docs/architecture.md").unwrap();
    let order: Vec<_> = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect();
    let rank = |module: &str| {
        order.iter().position(|listed| *listed == module).unwrap_or_else(|| panic!("{module} is not listed"))
    };
    let mention = Regex::new(r"(?m)^\s*(?:[^/\s].*)?\bcrate::(\w+)").unwrap();
    for file in sources(Path::new("src")) {
        let module = file.iter().nth(1).unwrap().to_str().unwrap().trim_end_matches(".rs");
        let name = file.file_name().unwrap().to_str().unwrap();
        if ["lib", "main", "testing"].contains(&module)
            || name.ends_with("tests.rs")
            || !name.ends_with(".rs")
        {
            continue;
        }
        let text = std::fs::read_to_string(&file).unwrap();
        for used in mention.captures_iter(text.split("#[cfg(test)]").next().unwrap()) {
            assert!(rank(&used[1]) <= rank(module), "{} uses {}", file.display(), &used[1]);
        }
    }
}
