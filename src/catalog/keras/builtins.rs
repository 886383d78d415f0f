//! What Keras 2 and Keras 3 have built in, as `scripts/make_keras_names.py` recorded it.

use std::sync::LazyLock;

use foldhash::HashMap;

/// Each line has a major version, a kind of object, its name, and the arguments that it takes.
const TABLE: &str = include_str!("../../../assets/keras.txt");

/// A major version of Keras.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Version {
    Two,
    Three,
}

/// The arguments that a class takes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Arguments(&'static str);

impl Arguments {
    pub fn has(self, name: &str) -> bool {
        self.0.split(' ').any(|taken| taken == name || taken == "*")
    }
}

impl Version {
    fn major(self) -> &'static str {
        match self {
            Self::Two => "2",
            Self::Three => "3",
        }
    }

    /// The release that was recorded, such as `3.16`.
    pub fn release(self) -> &'static str {
        let release = |line: &'static str| line.strip_prefix(self.major())?.strip_prefix(" release ");
        TABLE.lines().find_map(release).unwrap_or(self.major())
    }

    /// What its loader finds under this name, among objects of a kind such as `layer` or `loss`.
    pub fn find(self, kind: &str, name: &str) -> Option<Arguments> {
        static ALL: LazyLock<HashMap<[&str; 3], Arguments>> = LazyLock::new(|| {
            let entry = |line: &'static str| {
                let mut words = line.splitn(4, ' ');
                let key = [words.next()?, words.next()?, words.next()?];
                Some((key, Arguments(words.next().unwrap_or_default())))
            };
            TABLE.lines().filter_map(entry).collect()
        });
        let all: &HashMap<[&str; 3], Arguments> = &ALL;
        all.get(&[self.major(), kind, name]).copied()
    }
}

/// The name of an activation function, if it is built in.
pub(crate) fn activation_name(name: &str) -> Option<&'static str> {
    static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
        TABLE.lines().filter_map(|line| line.strip_prefix("3 activation ")?.split(' ').next()).collect()
    });
    NAMES.iter().copied().find(|&known| known == name)
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Keras {}", self.major())
    }
}
