//! The syntax of a session's line: commands between `;`, a `#` comment, and `> FILE`.

use std::path::PathBuf;

use crate::command::CommandError;

/// What to do if the file of a redirection exists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Existing {
    /// `>`
    Refuse,
    /// `>!`
    Replace,
    /// `>>`
    Append,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Statement {
    pub words: Vec<String>,
    pub redirect: Option<(PathBuf, Existing)>,
}

/// Replaces a leading `~/`, as a shell would have.
pub(crate) fn expand_home(word: &str) -> String {
    match word.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => format!("{}/{rest}", home.display()),
        None => word.into(),
    }
}

/// The characters that are neither quoted nor escaped, each with its offset and whether it starts a word.
fn bare_chars(line: &str) -> impl Iterator<Item = (usize, char, bool)> {
    let mut quote = None;
    let mut is_escaped = false;
    let mut after_gap = true;
    line.char_indices().filter_map(move |(at, c)| {
        let starts_word = std::mem::take(&mut after_gap);
        match c {
            _ if is_escaped => is_escaped = false,
            '\\' if quote != Some('\'') => is_escaped = true,
            _ if quote.is_some() => quote = quote.filter(|&open| open != c),
            '\'' | '"' => quote = Some(c),
            _ => {
                after_gap = is_gap(c);
                return Some((at, c, starts_word));
            }
        }
        None
    })
}

fn is_gap(c: char) -> bool {
    c.is_ascii_whitespace() || c == ';'
}

/// A word as it must be typed to stay one word.
pub(crate) fn escape(word: &str) -> String {
    let mut typed = String::new();
    for (at, c) in word.char_indices() {
        if is_gap(c) || "'\"\\".contains(c) || at == 0 && "#>".contains(c) {
            typed.push('\\');
        }
        typed.push(c);
    }
    typed
}

/// The words of the last command of an unfinished line, unquoted, each with its offset. The last
/// is the one being typed, and may be empty.
pub(crate) fn last_command(line: &str) -> Vec<(usize, String)> {
    let unquote = |typed: &str| {
        let closed = ["", "'", "\""].into_iter().find_map(|quote| shlex::split(&format!("{typed}{quote}")));
        closed.map_or_else(|| typed.into(), |words| words.concat())
    };
    let mut words = Vec::new();
    let mut start = 0;
    for (at, c, _) in bare_chars(line).filter(|&(_, c, _)| is_gap(c)) {
        if c == ';' {
            words.clear();
        } else if at > start {
            words.push((start, unquote(&line[start..at])));
        }
        start = at + 1;
    }
    words.push((start, unquote(&line[start..])));
    words
}

pub(super) fn parse(line: &str) -> Result<Vec<Statement>, CommandError> {
    let line = line.trim_end_matches('\r');
    let mut statements = Vec::new();
    let mut start = 0;
    let mut redirect = None;
    let mut end = line.len();
    for (at, c, starts_word) in bare_chars(line) {
        match c {
            // Inside a word, `>` is part of a name such as `Addons>Gelu`.
            '>' if starts_word => redirect = redirect.or(Some(at)),
            '#' if starts_word => {
                end = at;
                break;
            }
            ';' => {
                statements.extend(statement(line, start, redirect.take(), at)?);
                start = at + 1;
            }
            _ => {}
        }
    }
    statements.extend(statement(line, start, redirect, end)?);
    Ok(statements)
}

/// Keeps `w[0, -1]` one word, as those who type it expect.
fn join_brackets(words: impl Iterator<Item = String>) -> Vec<String> {
    let mut joined: Vec<String> = Vec::new();
    for word in words {
        match joined
            .last_mut()
            .filter(|last| last.ends_with(',') && last.matches('[').count() > last.matches(']').count())
        {
            Some(last) => last.push_str(&word),
            None => joined.push(word),
        }
    }
    joined
}

fn statement(
    line: &str,
    start: usize,
    redirect: Option<usize>,
    end: usize,
) -> Result<Option<Statement>, CommandError> {
    let split = |text| match shlex::split(text) {
        Some(words) => Ok(join_brackets(words.iter().map(|word| expand_home(word)))),
        None => Err(CommandError::Usage("a quote is not closed".into())),
    };
    let words = split(&line[start..redirect.unwrap_or(end)])?;
    let Some(target) = redirect.map(|at| &line[at + 1..end]) else {
        return Ok((!words.is_empty()).then_some(Statement { words, redirect: None }));
    };
    let (existing, target) = match target.split_at_checked(1) {
        Some(("!", rest)) => (Existing::Replace, rest),
        Some((">", rest)) => (Existing::Append, rest),
        _ => (Existing::Refuse, target),
    };
    match &split(target)?[..] {
        [file] if !words.is_empty() => Ok(Some(Statement { words, redirect: Some((file.into(), existing)) })),
        _ => Err(CommandError::Usage("write a redirection as COMMAND > FILE".into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_words_hide_the_operators() {
        let statements = parse("find 'a;b' --op A>B;; node \"> x\" >! 'my file' # ls; ls").unwrap();
        let words: Vec<_> = statements.iter().map(|statement| statement.words.join("|")).collect();
        assert_eq!(words, ["find|a;b|--op|A>B", "node|> x"]);
        assert_eq!(statements[1].redirect, Some(("my file".into(), Existing::Replace)));
        assert_eq!(parse("pt w[0, -1] --json").unwrap()[0].words, ["pt", "w[0,-1]", "--json"]);
        assert!(parse("ls >").is_err() && parse("ls 'a").is_err() && parse("> file").is_err());
    }

    #[test]
    fn an_escaped_word_comes_back_whole() {
        for word in ["a #b", "a >b", "#a", ">a", "a;b", "it's", "\"\\", "畳 込"] {
            let line = format!("ls; node {}", escape(word));
            assert_eq!(parse(&line).unwrap()[1].words, ["node", word]);
            assert_eq!(last_command(&line), [(4, "node".into()), (9, word.into())]);
        }
    }
}
