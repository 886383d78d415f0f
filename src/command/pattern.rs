//! The patterns that names are searched with.

use regex::{Regex, RegexBuilder};

use super::CommandError;

fn compile(source: &str, ignore_case: bool) -> Result<Regex, CommandError> {
    RegexBuilder::new(source)
        .case_insensitive(ignore_case)
        .build()
        .map_err(|error| CommandError::Usage(error.to_string()))
}

fn glob(pattern: &str) -> String {
    format!("^(?s){}$", regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", "."))
}

/// Part of a name, or a whole one if there is a `*` or `?`. Capitals make the case matter.
pub(super) fn name(pattern: &str) -> Result<Regex, CommandError> {
    let source = if pattern.contains(['*', '?']) { glob(pattern) } else { regex::escape(pattern) };
    compile(&source, !pattern.contains(char::is_uppercase))
}

/// A whole name in any case, with `*` and `?`.
pub(super) fn whole(pattern: &str) -> Result<Regex, CommandError> {
    compile(&glob(pattern), true)
}

/// A regular expression. Capitals make the case matter.
pub(super) fn regex(pattern: &str) -> Result<Regex, CommandError> {
    compile(pattern, !pattern.contains(char::is_uppercase))
}
