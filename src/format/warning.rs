//! What is noticed while opening a model that still opens.

use std::fmt;
use std::path::PathBuf;

use super::{OpenError, WeightsFault};

/// Something that the user should know about how a model was opened.
#[derive(Debug, Clone)]
pub enum Warning {
    /// An event file is readable only up to a record.
    Record {
        /// The file.
        path: PathBuf,
        /// Where that record starts.
        offset: u64,
        /// Whether the file ends in it, rather than being damaged there.
        is_cut: bool,
    },
    /// The newest of several was opened.
    Newest {
        /// What there are several of, such as "versions".
        what: &'static str,
        /// How many.
        count: usize,
        /// The one that was opened.
        chosen: PathBuf,
    },
    /// A checkpoint is not there, and another of the same run is used.
    Substitute {
        /// The one that is named.
        wanted: PathBuf,
        /// The one that is used.
        used: PathBuf,
    },
    /// A file that belongs with the model could not be opened.
    Skipped(OpenError),
    /// Files of a TensorFlow.js model's weights are absent or unusable.
    AbsentWeights {
        /// How many.
        count: usize,
        /// The first, with what is wrong with it.
        first: WeightsFault,
    },
    /// A `.keras` file has its weights in this member, in a form that is not read.
    UnreadWeights(&'static str),
    /// Parts of the file are damaged, and the rest was read.
    Damaged {
        /// How many.
        count: usize,
        /// What is wrong with the first.
        first: String,
    },
    /// JSON has fields of these names, which no TensorFlow message has.
    UnknownFields(Vec<String>),
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Record { path, offset, is_cut: true } => {
                write!(
                    f,
                    "{}: truncated record at {offset}; the file may still be being written",
                    path.display()
                )
            }
            Self::Record { path, offset, .. } => {
                write!(f, "{}: corrupted record at {offset}; what follows it is not read", path.display())
            }
            Self::Newest { what, count, chosen } => {
                write!(f, "opened {}, the newest of {count} {what}", chosen.display())
            }
            Self::Substitute { wanted, used } => {
                write!(f, "there is no checkpoint {}; using {}", wanted.display(), used.display())
            }
            Self::Skipped(error) => write!(f, "skipped {error}"),
            Self::AbsentWeights { count: 1, first } => write!(f, "weights cannot be read: {first}"),
            Self::AbsentWeights { count, first } => {
                write!(f, "{count} files of weights cannot be read; the first is {first}")
            }
            Self::UnreadWeights(member) => {
                write!(f, "the weights were not read: they are in {member}, and not in model.weights.h5")
            }
            Self::Damaged { count: 1, first } => f.write_str(first),
            Self::Damaged { count, first } => {
                write!(f, "the file is damaged in {count} places; first, {first}")
            }
            Self::UnknownFields(names) => write!(f, "unknown JSON fields are left out: {}", names.join(", ")),
        }
    }
}
