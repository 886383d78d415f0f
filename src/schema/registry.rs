//! The ops of every TensorFlow release, embedded in the binary.
//!
//! The build notes where each op starts, so that only the ops asked for are ever read.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock, OnceLock};

use prost::Message;

use crate::proto::{OpDef, field, op_registry, wire};
use crate::tensor::DType;

static REGISTRY: &[u8] = include_bytes!("../../assets/ops.pb");
include!(concat!(env!("OUT_DIR"), "/op_starts.rs"));

static RELEASES: LazyLock<Vec<op_registry::Release>> = LazyLock::new(|| {
    let fields =
        wire::fields(REGISTRY).flatten().take_while(|field| field.number == field::op_registry::RELEASES);
    fields.flat_map(|field| op_registry::Release::decode(field.body)).collect()
});

/// In the order of `OP_STARTS`.
static REVISIONS: LazyLock<Vec<OnceLock<Box<[Revision]>>>> =
    LazyLock::new(|| OP_STARTS.iter().map(|_| OnceLock::new()).collect());

struct Revision {
    since: Release,
    encoded: &'static [u8],
    def: OnceLock<Option<Arc<OpDef>>>,
}

/// The bodies of the fields of the op that starts here: its name, then its revisions.
fn history(start: u32) -> impl Iterator<Item = &'static [u8]> {
    let op = wire::fields(&REGISTRY[start as usize..]).flatten().next().map_or(&[][..], |field| field.body);
    wire::fields(op).flatten().map(|field| field.body)
}

fn revisions(name: &str) -> Option<&'static [Revision]> {
    let index =
        OP_STARTS.binary_search_by_key(&Some(name.as_bytes()), |&start| history(start).next()).ok()?;
    let revision = |body| Revision {
        since: Release(wire::fields(body).flatten().find_map(|field| field.varint()).unwrap_or(0) as u8),
        encoded: wire::last_body(body, field::op_registry::revision::OP_DEF).unwrap_or_default(),
        def: OnceLock::new(),
    };
    Some(REVISIONS[index].get_or_init(|| history(OP_STARTS[index]).skip(1).map(revision).collect()))
}

/// The name of every op that any release has, in order.
pub fn op_names<'a>() -> impl Iterator<Item = &'a str> {
    OP_STARTS.iter().filter_map(|&start| str::from_utf8(history(start).next()?).ok())
}

/// A TensorFlow release, such as 1.15 or 2.22. Older ones sort first.
///
/// ```
/// use tfscope::schema::Release;
/// let old: Release = "1.15".parse()?;
/// assert!(old.op("DisableCopyOnRead").is_none() && Release::newest().op("DisableCopyOnRead").is_some());
/// # Ok::<(), tfscope::schema::UnknownRelease>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release(u8);

impl Release {
    /// Every release that is embedded, oldest first.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> + Clone {
        (0..RELEASES.len() as u8).map(Self)
    }

    /// The oldest one.
    pub fn oldest() -> Self {
        Self(0)
    }

    /// The newest one.
    pub fn newest() -> Self {
        Self(RELEASES.len() as u8 - 1)
    }

    /// The full version of the wheel that its ops came from, such as `2.22.1`.
    pub fn full_version(self) -> &'static str {
        &RELEASES[usize::from(self.0)].version
    }

    /// Such as `2.22`.
    pub(crate) fn name(self) -> &'static str {
        let version = self.full_version();
        version.rsplit_once('.').map_or(version, |(name, _)| name)
    }

    /// Its major and minor numbers.
    pub fn numbers(self) -> (u32, u32) {
        numbers(self.full_version()).unwrap_or_default()
    }

    /// The GraphDef version that it writes and reads.
    pub fn graph_def_version(self) -> i32 {
        RELEASES[usize::from(self.0)].graph_def_version
    }

    /// Whether it knows a dtype.
    pub fn has_dtype(self, dtype: DType) -> bool {
        dtype.base().0 <= RELEASES[usize::from(self.0)].last_dtype
    }

    /// Whether it skips an attr that the op lacks, where older releases refuse the node.
    pub fn ignores_unknown_attrs(self) -> bool {
        self.numbers() >= (2, 5)
    }

    /// The first release in which an op has an attr.
    pub fn adding_attr(op: &str, attr: &str) -> Option<Self> {
        Self::all()
            .find(|release| release.op(op).is_some_and(|def| def.attr.iter().any(|def| def.name == attr)))
    }

    /// Its definition of an op.
    pub fn op(self, name: &str) -> Option<&'static Arc<OpDef>> {
        let revision = revisions(name)?.iter().rfind(|revision| revision.since <= self)?;
        let decode = || OpDef::decode(revision.encoded).ok().filter(|op| !op.name.is_empty()).map(Arc::new);
        revision.def.get_or_init(decode).as_ref()
    }
}

fn numbers(version: &str) -> Option<(u32, u32)> {
    let mut parts = version.trim_start_matches(['v', 'r']).split('.');
    Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
}

/// A version that names no embedded release.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("no TensorFlow release '{0}' is known; use 1.15, or 2.0 to {newest}", newest = Release::newest())]
pub struct UnknownRelease(pub String);

impl FromStr for Release {
    type Err = UnknownRelease;

    /// Any patch number is ignored: patches add no ops.
    fn from_str(version: &str) -> Result<Self, UnknownRelease> {
        Self::all()
            .find(|release| Some(release.numbers()) == numbers(version))
            .ok_or_else(|| UnknownRelease(version.into()))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Release {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl serde::Serialize for Release {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_release_is_there() {
        let newest = Release::newest();
        assert_eq!((Release::all().count(), newest.graph_def_version()), (24, 2474));
        assert_eq!(op_names().filter(|name| newest.op(name).is_some()).count(), 1911);
        assert_eq!("2.22.0".parse(), Ok(newest));
        assert!("2.99".parse::<Release>().unwrap_err().to_string().contains("2.0 to 2.22"));
    }

    #[test]
    fn definitions_follow_the_release() {
        let has_attr =
            |release: Release| release.op("MatMul").unwrap().attr.iter().any(|attr| attr.name == "grad_a");
        assert!(!has_attr(Release::oldest()) && has_attr(Release::newest()));
    }
}
