//! Names as narrow columns print them, with stretches left out.

/// A typed name with `…` wherever it has that, `..` or `~`, which stand for it in ASCII.
pub(crate) fn with_ellipses(typed: &str) -> String {
    typed.replace("...", "…").replace("..", "…").replace('~', "…")
}

/// Whether `typed` is `name`, or is `name` with a `…` for each stretch that is left out.
pub(crate) fn is_shortened(typed: &str, name: &str) -> bool {
    let mut pieces = typed.split('…');
    let Some(mut rest) = pieces.next().and_then(|start| name.strip_prefix(start)) else { return false };
    let Some(end) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    rest.ends_with(end) && typed.contains(char::is_alphanumeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_left_of_a_name_finds_it() {
        let finds = |typed| is_shortened(&with_ellipses(typed), "multi_head_attention_1");
        assert_eq!(
            ["multi…tion_1", "multi..head~_1", "multi…tion", ".."].map(finds),
            [true, true, false, false]
        );
    }
}
