//! Numbers as people read them.

/// `1,017,192`
pub fn thousands(count: impl TryInto<u64>) -> String {
    let digits = count.try_into().unwrap_or(0).to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 node`, `2,048 nodes`
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(0);
    format!("{} {noun}{}", thousands(count), if count == 1 { "" } else { "s" })
}

/// `950`, `9.7K`, `25.6M`, `382K`
pub fn short_count(count: u64) -> String {
    scaled(count, ["", "K", "M", "G", "T", "P", "E"])
}

/// `950 B`, `102 MB`, in powers of 1,000.
pub fn byte_size(bytes: u64) -> String {
    scaled(bytes, [" B", " kB", " MB", " GB", " TB", " PB", " EB"])
}

/// `85 us`, `1.2 ms`, `340 ms`, `2.5 s`
pub fn duration(seconds: f64) -> String {
    match (seconds * 1e6).round() as u64 {
        micros @ ..999_500_000 => scaled(micros, [" us", " ms", " s", "", "", "", ""]),
        _ => format!("{} s", thousands(seconds as u64)),
    }
}

/// A bar of up to `width` columns, for `amount` where `most` fills them.
pub fn bar(amount: u64, most: u64, width: usize, is_ascii: bool) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths =
        (u128::from(amount.min(most)) * 8 * width as u128).checked_div(most.into()).unwrap_or(0) as usize;
    if is_ascii { "#".repeat((eighths + 4) / 8) } else { "█".repeat(eighths / 8) + EIGHTHS[eighths % 8] }
}

fn scaled(count: u64, units: [&str; 7]) -> String {
    let rounded = |step: u128| (u128::from(count) + step / 2) / step;
    let unit = (0..6).find(|&unit| rounded(1000u128.pow(unit)) < 1000).unwrap_or(6);
    let (step, name) = (1000u128.pow(unit), units[unit as usize]);
    match (unit > 0).then(|| rounded(step / 10)) {
        Some(tenths @ ..1000) => format!("{}.{}{name}", tenths / 10, tenths % 10),
        _ => format!("{}{name}", rounded(step)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_figures_at_every_scale() {
        assert_eq!(
            [950, 9_700, 99_949, 99_950, 382_000, 999_600, u64::MAX].map(short_count),
            ["950", "9.7K", "99.9K", "100K", "382K", "1.0M", "18.4E"]
        );
        assert_eq!(
            [counted(1, "node"), counted(1_017_192, "node"), byte_size(102_711_313)],
            ["1 node", "1,017,192 nodes", "103 MB"]
        );
    }
}
