//! The size of one dimension: a number, a formula over the names of the inputs' open dims, or unknown.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, Mutex, PoisonError};

use foldhash::HashSet;

use super::polynomial::Polynomial;

/// Text shows a longer formula by its names alone.
const LONGEST_SHOWN: usize = 20;
/// Formulas are kept for the life of the process. Past this many different ones, a new one is unknown.
const MOST_FORMULAS: usize = 1 << 16;

/// A name such as `batch`, or a formula such as `(height+1)//2`. It displays whole, in Python's syntax.
///
/// Each is stored once, which lets a [`Dim`] be copied and compared like a number.
#[derive(Clone, Copy)]
pub struct Formula(&'static Polynomial);

impl Formula {
    fn intern(polynomial: Polynomial) -> Option<Self> {
        static ALL: LazyLock<Mutex<HashSet<&Polynomial>>> = LazyLock::new(Mutex::default);
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&stored) = all.get(&polynomial) {
            return Some(Self(stored));
        }
        (all.len() < MOST_FORMULAS).then(|| {
            let stored: &Polynomial = Box::leak(Box::new(polynomial));
            all.insert(stored);
            Self(stored)
        })
    }

    /// The bare names among the dims that it is the broadcast of.
    pub(crate) fn broadcast_names(self) -> impl Iterator<Item = &'static str> {
        self.0.broadcast_parts().into_iter().filter_map(Polynomial::as_name)
    }
}

impl PartialEq for Formula {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Formula {}

impl Hash for Formula {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl Formula {
    /// Just what it depends on, as in `f(height)`.
    pub fn abridged(self) -> String {
        let text = self.to_string();
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        let is_name = |word: &&str| word.starts_with(char::is_alphabetic) && !matches!(*word, "min" | "max");
        let names = Vec::from_iter(words.filter(is_name).collect::<std::collections::BTreeSet<_>>());
        if names.len() > 2 { format!("f({},...)", names[0]) } else { format!("f({})", names.join(",")) }
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Formula {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The size of one dimension. Arithmetic on it is exact, or else gives [`Dim::Unknown`].
///
/// It displays as people read it, with `f(height)` for a long formula. Its JSON has the formula whole.
///
/// ```
/// use tfscope::tensor::Dim;
/// let halve = |size: Dim| (size + Dim::Known(1)).floor_div(Dim::Known(2));
/// assert_eq!(halve(halve(Dim::named(1, "height"))).to_string(), "(height+3)//4");
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Dim {
    /// Nothing is known.
    #[default]
    Unknown,
    /// It is this on every run.
    Known(i64),
    /// It follows from the sizes of the inputs.
    Formula(Formula),
}

impl Dim {
    /// The open dim of an input, at this axis. It stands for a size of at least 1.
    pub fn named(axis: usize, name: &str) -> Self {
        Self::of(Some(Polynomial::name(axis, name)))
    }

    /// Its text, in brackets if it would need them in a product.
    pub fn as_factor(self) -> String {
        let text = self.to_string();
        let mut depth = 0;
        let is_open = text.chars().any(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0 && "+-*/".contains(c)
        });
        if is_open && self.known().is_none() { format!("({text})") } else { text }
    }

    fn of(polynomial: Option<Polynomial>) -> Self {
        let Some(polynomial) = polynomial else { return Self::Unknown };
        match polynomial.as_constant() {
            Some(size) => Self::Known(size),
            None => Formula::intern(polynomial).map_or(Self::Unknown, Self::Formula),
        }
    }

    fn polynomial(self) -> Option<Cow<'static, Polynomial>> {
        match self {
            Self::Unknown => None,
            Self::Known(size) => Some(Cow::Owned(size.into())),
            Self::Formula(formula) => Some(Cow::Borrowed(formula.0)),
        }
    }

    #[inline]
    fn combine(
        self,
        other: Self,
        numbers: impl FnOnce(i64, i64) -> Option<i64>,
        formulas: fn(&Polynomial, &Polynomial) -> Option<Polynomial>,
    ) -> Self {
        match (self, other) {
            (Self::Known(a), Self::Known(b)) => numbers(a, b).into(),
            (Self::Unknown, _) | (_, Self::Unknown) => Self::Unknown,
            _ => self.combine_formulas(other, formulas),
        }
    }

    fn combine_formulas(
        self,
        other: Self,
        formulas: fn(&Polynomial, &Polynomial) -> Option<Polynomial>,
    ) -> Self {
        Self::of(self.polynomial().zip(other.polynomial()).and_then(|(a, b)| formulas(&a, &b)))
    }

    /// The number, if it is one.
    #[inline]
    pub fn known(self) -> Option<i64> {
        if let Self::Known(size) = self { Some(size) } else { None }
    }

    /// Its size, given that of each name.
    pub fn evaluate(self, size_of: &dyn Fn(&str) -> Option<i64>) -> Option<i64> {
        self.polynomial()?.evaluate(size_of)
    }

    /// Whether it is sure never to be less than `least`.
    pub fn is_at_least(self, least: i64) -> bool {
        match self {
            Self::Unknown => false,
            Self::Known(size) => size >= least,
            Self::Formula(formula) => formula.0.is_at_least(least),
        }
    }

    /// The more telling of two dims that are equal: a number, or else the shorter formula.
    #[inline]
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unknown, _) | (Self::Formula(_), Self::Known(_)) => other,
            (Self::Formula(a), Self::Formula(b)) if a != b && b.0.weight() < a.0.weight() => other,
            _ => self,
        }
    }

    /// Divides and rounds down, as Python's `//` does.
    pub fn floor_div(self, divisor: Self) -> Self {
        let numbers = |a: i64, b: i64| Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0)));
        self.combine(divisor, numbers, Polynomial::floor_div)
    }

    /// Divides by a size that is known to go into it evenly, and so is not zero.
    pub(crate) fn exact_div(self, divisor: Self) -> Self {
        self.combine(divisor, i64::checked_div, |a, b| a.cancel(b).or_else(|| a.floor_div(b)))
    }

    /// The smaller of the two.
    pub fn min(self, other: Self) -> Self {
        self.combine(other, |a, b| Some(a.min(b)), Polynomial::smaller)
    }

    /// The larger of the two.
    pub fn max(self, other: Self) -> Self {
        self.combine(other, |a, b| Some(a.max(b)), Polynomial::larger)
    }

    /// The size that two dims broadcast to, given that they do.
    pub(crate) fn broadcast(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Known(1), size) | (size, Self::Known(1)) => size,
            (size @ Self::Known(2..), _) | (_, size @ Self::Known(2..)) => size,
            (size, Self::Unknown) | (Self::Unknown, size) if size.is_at_least(2) => size,
            (Self::Formula(_), Self::Formula(_)) => self.combine_formulas(other, Polynomial::broadcast),
            _ => Self::Unknown,
        }
    }
}

impl From<Option<i64>> for Dim {
    #[inline]
    fn from(size: Option<i64>) -> Self {
        size.map_or(Self::Unknown, Self::Known)
    }
}

impl std::ops::Add for Dim {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, i64::checked_add, Polynomial::plus)
    }
}

impl std::ops::Sub for Dim {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, i64::checked_sub, Polynomial::minus)
    }
}

impl std::ops::Mul for Dim {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        match (self, other) {
            (Self::Known(0), _) | (_, Self::Known(0)) => Self::Known(0),
            _ => self.combine(other, i64::checked_mul, Polynomial::times),
        }
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unknown => f.pad("?"),
            Self::Known(size) => size.fmt(f),
            Self::Formula(formula) => {
                let text = formula.to_string();
                let is_whole = text.len() <= LONGEST_SHOWN || formula.0.as_name().is_some();
                f.pad(&if is_whole { text } else { formula.abridged() })
            }
        }
    }
}

impl serde::Serialize for Dim {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Formula(formula) => serializer.collect_str(formula),
            _ => self.known().serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::Dim::Known;
    use super::*;

    #[test]
    fn formulas_are_reduced_and_read_as_python() {
        let n = Dim::named(1, "n");
        let batch = Dim::named(0, "batch");
        let half = n.floor_div(Known(2));
        for (dim, want) in [
            (n * batch * Known(8), "8*batch*n"),
            ((n * batch + Known(2) * batch).exact_div(n + Known(2)), "batch"),
            ((n * batch * Known(8)).exact_div(batch * Known(16)), "n//2"),
            ((n - Known(1)).floor_div(Known(2)), "(n-1)//2"),
            (half * Known(2) + Known(4), "2*(n//2)+4"),
            (Known(0) - half, "-(n//2)"),
            (Known(5) - n, "5-n"),
            (batch.floor_div(half + Known(1)), "batch//(n//2+1)"),
            ((n - Known(1)).max(Known(0)), "n-1"),
            (Known(0).max(n - Known(2)), "max(n-2,0)"),
            (n.broadcast(n.min(Known(512))), "n"),
            (n.broadcast(batch).broadcast(n), "max(batch,n)"),
            (n.broadcast(half), "max(n,n//2)*min(n,n//2,1)"),
        ] {
            assert_eq!(serde_json::to_value(dim).unwrap(), want);
        }
        assert_eq!(n.broadcast(half).to_string(), "f(n)");
        let factors = [n, half, n + Known(3), n.min(Known(5))].map(Dim::as_factor);
        assert_eq!(factors, ["n", "(n//2)", "(n+3)", "min(n,5)"]);
    }

    /// A random formula, and its value by plain arithmetic.
    fn random(rng: &mut Rng, sizes: [i64; 2], depth: u32) -> (Dim, Dim) {
        if depth == 0 || rng.u8(..6) == 0 {
            let number = Known(rng.i64(-4..9));
            let names = [0, 1].map(|axis| (Dim::named(axis, ["a", "b"][axis]), Known(sizes[axis])));
            return *names.get(rng.usize(..4)).unwrap_or(&(number, number));
        }
        let operations: [fn(Dim, Dim) -> Dim; 7] =
            [|a, b| a + b, |a, b| a - b, |a, b| a * b, Dim::floor_div, Dim::floor_div, Dim::min, Dim::max];
        let operation = operations[rng.usize(..operations.len())];
        let left = random(rng, sizes, depth - 1);
        let right = random(rng, sizes, depth - 1);
        (operation(left.0, right.0), operation(left.1, right.1))
    }

    #[test]
    fn reducing_a_formula_never_changes_its_value() {
        let mut rng = Rng::with_seed(1);
        let mut formulas = 0;
        for _ in 0..3000 {
            let sizes = [rng.i64(1..12), rng.i64(1..40)];
            if let (dim @ (Dim::Formula(_) | Known(_)), Known(want)) = random(&mut rng, sizes, 3) {
                assert_eq!(
                    dim.evaluate(&|name| Some(sizes[usize::from(name == "b")])),
                    Some(want),
                    "{dim:?}"
                );
                formulas += usize::from(dim.known().is_none());
            }
        }
        assert!(formulas > 1000);
    }
}
