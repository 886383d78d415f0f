//! The facts of TFLite's schema, from `assets/lite.txt`: op codes and versions, enums and options.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use foldhash::HashMap;

const TABLE: &str = include_str!("../../../assets/lite.txt");

/// What is added to the number of a table in the schema's second union of options.
pub(crate) const SECOND_UNION: u32 = 256;

/// An op of the schema.
#[derive(Debug)]
pub(crate) struct Builtin {
    pub name: &'static str,
    /// The versions that LiteRT has kernels for; `None` if it has none.
    pub versions: Option<RangeInclusive<i32>>,
}

/// A field in a table of options.
#[derive(Debug)]
pub(crate) struct OptionField {
    pub slot: usize,
    pub name: &'static str,
    /// `bool`, `string`, a number such as `i32`, or an enum's name.
    pub element: &'static str,
    pub is_vector: bool,
    pub default: i64,
}

#[derive(Default)]
struct Schema {
    builtins: Vec<Builtin>,
    customs: Vec<&'static str>,
    enums: HashMap<&'static str, Vec<&'static str>>,
    options: HashMap<u32, Vec<OptionField>>,
}

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let mut schema = Schema::default();
    for line in TABLE.lines() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["op", name, oldest, newest] => {
                let [oldest, newest] = [oldest, newest].map(|version| version.parse().unwrap_or(0));
                schema.builtins.push(Builtin { name, versions: (oldest > 0).then_some(oldest..=newest) });
            }
            ["custom", name] => schema.customs.push(name),
            ["enum", name, ref values @ ..] => drop(schema.enums.insert(name, values.to_vec())),
            ["options", number, ref fields @ ..] => {
                let fields = fields.iter().copied().filter_map(option_field).collect();
                schema.options.insert(number.parse().unwrap_or(0), fields);
            }
            _ => {}
        }
    }
    schema
});

fn option_field(text: &'static str) -> Option<OptionField> {
    let [slot, name, kind, default] = text.split(':').collect::<Vec<_>>()[..] else { return None };
    Some(OptionField {
        slot: slot.parse().ok()?,
        name,
        element: kind.trim_matches(['[', ']']),
        is_vector: kind.starts_with('['),
        default: default.parse().ok()?,
    })
}

/// The release of LiteRT that these facts are of.
pub(crate) fn release() -> &'static str {
    TABLE.lines().next().unwrap_or_default()
}

/// Every builtin, in the order of their codes.
pub(crate) fn builtins() -> &'static [Builtin] {
    &SCHEMA.builtins
}

/// Whether LiteRT itself registers a custom op of this name.
pub(crate) fn has_custom_op(name: &str) -> bool {
    SCHEMA.customs.contains(&name)
}

/// The names of an enum's values, in the order of their numbers.
pub(crate) fn enum_values(name: &str) -> Option<&'static [&'static str]> {
    SCHEMA.enums.get(name).map(Vec::as_slice)
}

/// The fields of a table of options, by its number in the schema's unions.
pub(crate) fn option_fields(table: u32) -> &'static [OptionField] {
    SCHEMA.options.get(&table).map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_of_the_table_is_read() {
        let written = TABLE.lines().filter(|line| line.starts_with("options"));
        let count: usize = written.map(|line| line.split(' ').count() - 2).sum();
        assert_eq!(SCHEMA.options.values().map(Vec::len).sum::<usize>(), count);
        assert_eq!((builtins()[3].name, option_fields(1)[4].default), ("CONV_2D", 1));
    }
}
