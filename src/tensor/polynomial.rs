//! Integer arithmetic over the names of open dims, in a normal form, so that equal sizes mostly look equal.
//!
//! Every step is exact. One that would overflow, or grow too large, gives `None`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// The most names and operations in one polynomial. This also bounds all recursion here.
const MOST_FACTORS: usize = 40;
/// What a name may stand for: an input is not empty, and its shape fits an int32.
const NAME_BOUNDS: Bounds = Bounds { least: 1, most: i32::MAX as i128 };

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Operation {
    /// Rounds down. The divisor is positive.
    Divide,
    Min,
    Max,
    /// The size that two dims broadcast to.
    Broadcast,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Factor {
    /// With its axis first, so that a product reads in the order of the shape.
    Name(usize, Arc<str>),
    Apply(Operation, Arc<[Polynomial; 2]>),
}

/// Sorted factors; none for the constant term.
type Product = Vec<Factor>;

/// A sum of products, each with a coefficient that is not zero.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Polynomial(BTreeMap<Product, i64>);

#[derive(Clone, Copy)]
struct Bounds {
    least: i128,
    most: i128,
}

impl Bounds {
    /// Those of a function that is monotonic in each of two arguments.
    fn combine(self, other: Self, function: fn(i128, i128) -> Option<i128>) -> Option<Self> {
        let with = |own| Some([function(own, other.least)?, function(own, other.most)?]);
        let corners = [with(self.least)?, with(self.most)?];
        Some(Self {
            least: *corners.as_flattened().iter().min()?,
            most: *corners.as_flattened().iter().max()?,
        })
    }
}

impl Factor {
    fn weight(&self) -> usize {
        match self {
            Self::Name(..) => 1,
            Self::Apply(_, operands) => 1 + operands[0].weight() + operands[1].weight(),
        }
    }

    fn bounds(&self) -> Option<Bounds> {
        let Self::Apply(operation, operands) = self else { return Some(NAME_BOUNDS) };
        let left = operands[0].bounds()?;
        let right = operands[1].bounds()?;
        match operation {
            Operation::Divide => left.combine(right, i128::checked_div_euclid),
            Operation::Min => left.combine(right, |a, b| Some(a.min(b))),
            Operation::Broadcast if left.least.min(right.least) < 1 => {
                Some(Bounds { least: 0, most: left.most.max(right.most) })
            }
            Operation::Max | Operation::Broadcast => left.combine(right, |a, b| Some(a.max(b))),
        }
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl From<i64> for Polynomial {
    fn from(constant: i64) -> Self {
        Self::term(Product::new(), constant)
    }
}

impl Polynomial {
    pub fn name(axis: usize, name: &str) -> Self {
        Self::term(vec![Factor::Name(axis, name.into())], 1)
    }

    fn term(product: Product, coefficient: i64) -> Self {
        Self((coefficient != 0).then_some((product, coefficient)).into_iter().collect())
    }

    fn apply(operation: Operation, mut operands: [Self; 2]) -> Option<Self> {
        if operation != Operation::Divide {
            operands.sort_by_key(|operand| (operand.as_constant().is_some(), operand.clone()));
        }
        Self::term(vec![Factor::Apply(operation, operands.into())], 1).if_small()
    }

    /// How many names and operations it has.
    pub fn weight(&self) -> usize {
        self.0.keys().flatten().map(Factor::weight).sum()
    }

    fn if_small(self) -> Option<Self> {
        (self.weight() <= MOST_FACTORS).then_some(self)
    }

    fn constant_term(&self) -> i64 {
        self.0.get(&[][..]).copied().unwrap_or(0)
    }

    fn other_terms(&self) -> impl Iterator<Item = (&Product, i64)> {
        self.0.iter().filter(|term| !term.0.is_empty()).map(|(product, &coefficient)| (product, coefficient))
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.other_terms().next().is_none().then(|| self.constant_term())
    }

    fn as_factor(&self) -> Option<&Factor> {
        match self.0.first_key_value()? {
            (product, 1) if self.0.len() == 1 && product.len() == 1 => product.first(),
            _ => None,
        }
    }

    pub fn as_name(&self) -> Option<&str> {
        if let Factor::Name(_, name) = self.as_factor()? { Some(name) } else { None }
    }

    fn operands(&self, wanted: Operation) -> &[Self] {
        match self.as_factor() {
            Some(Factor::Apply(operation, operands)) if *operation == wanted => &operands[..],
            _ => &[],
        }
    }

    /// What it is the broadcast of, at any remove; or else itself.
    pub fn broadcast_parts(&self) -> Vec<&Self> {
        match self.operands(Operation::Broadcast) {
            [] => vec![self],
            parts => parts.iter().flat_map(Self::broadcast_parts).collect(),
        }
    }

    fn bounds(&self) -> Option<Bounds> {
        let exactly = |value: i64| Bounds { least: value.into(), most: value.into() };
        self.0.iter().try_fold(exactly(0), |sum, (product, &coefficient)| {
            let times = |so_far: Bounds, factor: &Factor| so_far.combine(factor.bounds()?, i128::checked_mul);
            sum.combine(product.iter().try_fold(exactly(coefficient), times)?, i128::checked_add)
        })
    }

    /// Whether it is sure never to be less than `least`.
    pub fn is_at_least(&self, least: i64) -> bool {
        self.bounds().is_some_and(|bounds| bounds.least >= least.into())
    }

    /// Whether it is sure never to be more than `other`.
    fn is_at_most(&self, other: &Self) -> bool {
        let is_below = |own: &Self| own == other || other.minus(own).is_some_and(|gap| gap.is_at_least(0));
        is_below(self)
            || self.operands(Operation::Min).iter().any(|own| own.is_at_most(other))
            || other.operands(Operation::Max).contains(self)
    }

    fn add_term(&mut self, product: Product, coefficient: i64) -> Option<()> {
        let sum = self.0.remove(&product).unwrap_or(0).checked_add(coefficient)?;
        self.0.extend((sum != 0).then_some((product, sum)));
        Some(())
    }

    pub fn plus(&self, other: &Self) -> Option<Self> {
        let mut sum = self.clone();
        other.0.iter().try_for_each(|(product, &coefficient)| sum.add_term(product.clone(), coefficient))?;
        sum.if_small()
    }

    pub fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(&other.scaled(-1)?)
    }

    fn scaled(&self, factor: i64) -> Option<Self> {
        self.times(&factor.into())
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        let mut result = Self::default();
        for (left, &a) in &self.0 {
            for (right, &b) in &other.0 {
                let mut product = [&left[..], right].concat();
                product.sort();
                result.add_term(product, a.checked_mul(b)?)?;
            }
        }
        result.if_small()
    }

    /// Divides and rounds down, as Python's `//` does. The divisor's sign must be known.
    pub fn floor_div(&self, divisor: &Self) -> Option<Self> {
        match divisor.as_constant() {
            Some(0) => None,
            Some(number @ 1..) => self.divided_by(number),
            Some(number) => self.scaled(-1)?.divided_by(number.checked_neg()?),
            None if divisor.is_at_least(1) => self
                .cancel(divisor)
                .or_else(|| Self::apply(Operation::Divide, [self.clone(), divisor.clone()])),
            None => None,
        }
    }

    /// The quotient, if it is a multiple of the divisor but for a number.
    pub fn cancel(&self, divisor: &Self) -> Option<Self> {
        let common =
            divisor.0.values().fold(0, |common, coefficient| gcd(common, coefficient.unsigned_abs()));
        let common = i64::try_from(common).ok().filter(|&common| common > 0)?;
        let divisor = divisor.divided_by(common)?;
        let leading = |of: &Self| of.0.clone().into_iter().max_by_key(|(product, _)| product.len());
        let (lead, lead_coefficient) = leading(&divisor)?;
        let mut quotient = Self::default();
        let mut rest = self.clone();
        for _ in 0..MOST_FACTORS {
            let Some((mut product, coefficient)) = leading(&rest) else { return quotient.divided_by(common) };
            for factor in &lead {
                product.remove(product.iter().position(|own| own == factor)?);
            }
            (coefficient.checked_rem(lead_coefficient)? == 0).then_some(())?;
            let step = Self::term(product, coefficient / lead_coefficient);
            rest = rest.minus(&step.times(&divisor)?)?;
            quotient = quotient.plus(&step)?;
        }
        None
    }

    /// `divisor` is positive. What it divides evenly is taken out, and the rest is reduced.
    fn divided_by(&self, divisor: i64) -> Option<Self> {
        let mut whole = Self::from(self.constant_term().div_euclid(divisor));
        let mut rest = Self::from(self.constant_term().rem_euclid(divisor));
        for (product, coefficient) in self.other_terms() {
            match coefficient % divisor {
                0 => whole.add_term(product.clone(), coefficient / divisor)?,
                _ => rest.add_term(product.clone(), coefficient)?,
            }
        }
        whole.plus(&rest.remainder_divided_by(divisor)?)
    }

    fn remainder_divided_by(mut self, divisor: i64) -> Option<Self> {
        let Some((_, first)) = self.other_terms().next() else { return Some(Self::default()) };
        if first < 0 {
            // -a // d == -((a + d - 1) // d)
            return Self::from(divisor - 1).minus(&self)?.divided_by(divisor)?.scaled(-1);
        }
        let common =
            self.other_terms().fold(divisor as u64, |common, term| gcd(common, term.1.unsigned_abs()));
        let divisor = divisor / common as i64;
        self.0.values_mut().for_each(|coefficient| *coefficient /= common as i64);
        self.0.retain(|_, coefficient| *coefficient != 0);
        if let Some((inner, by, constant)) = self.as_shifted_quotient() {
            // (a // e + c) // d == (a + c * e) // (e * d)
            return inner.plus(&constant.checked_mul(by)?.into())?.divided_by(by.checked_mul(divisor)?);
        }
        Self::apply(Operation::Divide, [self, divisor.into()])
    }

    /// The `a`, `d` and `c` of `a // d + c`.
    fn as_shifted_quotient(&self) -> Option<(&Self, i64, i64)> {
        let mut terms = self.other_terms();
        let (product, 1) = terms.next().filter(|_| terms.next().is_none())? else { return None };
        let [Factor::Apply(Operation::Divide, operands)] = &product[..] else { return None };
        Some((&operands[0], operands[1].as_constant()?, self.constant_term()))
    }

    /// The smaller and the larger of the two, if that is always the same one.
    fn in_order<'a>(&'a self, other: &'a Self) -> Option<[&'a Self; 2]> {
        [[self, other], [other, self]].into_iter().find(|[small, large]| small.is_at_most(large))
    }

    pub fn smaller(&self, other: &Self) -> Option<Self> {
        let open = || Self::apply(Operation::Min, [self.clone(), other.clone()]);
        self.in_order(other).map(|[small, _]| small.clone()).or_else(open)
    }

    pub fn larger(&self, other: &Self) -> Option<Self> {
        let open = || Self::apply(Operation::Max, [self.clone(), other.clone()]);
        self.in_order(other).map(|[_, large]| large.clone()).or_else(open)
    }

    /// The size that two dims broadcast to, given that they do.
    pub fn broadcast(&self, other: &Self) -> Option<Self> {
        if let Some([_, large]) = self.in_order(other).filter(|[small, _]| small.is_at_least(1)) {
            return Some(large.clone());
        }
        let covers = |[own, other]: &[&Self; 2]| {
            own.is_at_least(2)
                || other.broadcast_parts().iter().all(|part| own.broadcast_parts().contains(part))
        };
        let covering = [[self, other], [other, self]].into_iter().filter(covers).map(|[own, _]| own);
        let open = || Self::apply(Operation::Broadcast, [self.clone(), other.clone()]);
        covering.min_by_key(|own| own.weight()).cloned().or_else(open)
    }

    /// Its value, given that of each name.
    pub fn evaluate(&self, size_of: &dyn Fn(&str) -> Option<i64>) -> Option<i64> {
        let value = |factor: &Factor| match factor {
            Factor::Name(_, name) => size_of(name),
            Factor::Apply(operation, operands) => {
                let a = operands[0].evaluate(size_of)?;
                let b = operands[1].evaluate(size_of)?;
                match operation {
                    Operation::Divide => a.checked_div_euclid(b),
                    Operation::Min => Some(a.min(b)),
                    Operation::Max => Some(a.max(b)),
                    Operation::Broadcast => Some(if a == 1 { b } else { a }),
                }
            }
        };
        self.0.iter().try_fold(0i64, |sum, (product, &coefficient)| {
            sum.checked_add(
                product.iter().try_fold(coefficient, |so_far, factor| so_far.checked_mul(value(factor)?))?,
            )
        })
    }

    /// In brackets, unless it is one name, number or call.
    fn as_operand(&self) -> String {
        let is_simple = match self.as_factor() {
            Some(factor) => !factor.has_operator(),
            None => self.as_constant().is_some(),
        };
        if is_simple { self.to_string() } else { format!("({self})") }
    }
}

impl Factor {
    fn has_operator(&self) -> bool {
        match self {
            Self::Apply(Operation::Divide, _) => true,
            Self::Apply(Operation::Broadcast, operands) => !operands.iter().all(|size| size.is_at_least(1)),
            _ => false,
        }
    }
}

impl fmt::Display for Factor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (operation, [a, b]) = match self {
            Self::Name(_, name) => return f.write_str(name),
            Self::Apply(operation, operands) => (operation, &**operands),
        };
        match operation {
            Operation::Divide => write!(f, "{}//{}", a.as_operand(), b.as_operand()),
            Operation::Min => write!(f, "min({a},{b})"),
            // 0 and 1 broadcast to 0.
            Operation::Broadcast if self.has_operator() => write!(f, "max({a},{b})*min({a},{b},1)"),
            Operation::Max | Operation::Broadcast => write!(f, "max({a},{b})"),
        }
    }
}

/// Python's syntax, without spaces.
impl fmt::Display for Polynomial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // `(n-1)//2` reads better than `(n+1)//2-1`.
        if let Some((inner, by, constant)) = self.as_shifted_quotient()
            && inner.constant_term() != 0
            && let Some(inner) = constant.checked_mul(by).and_then(|shift| inner.plus(&shift.into()))
        {
            return write!(f, "{}//{by}", inner.as_operand());
        }
        let mut terms: Vec<_> = self.0.iter().collect();
        terms.sort_by_key(|&(product, &coefficient)| (coefficient < 0, product.is_empty()));
        for (position, (product, &coefficient)) in terms.into_iter().enumerate() {
            let sign = match (coefficient < 0, position) {
                (true, _) => "-",
                (false, 0) => "",
                (false, _) => "+",
            };
            let size = coefficient.unsigned_abs();
            let is_alone = size == 1 && product.len() == 1 && (coefficient > 0 || position > 0);
            let factors = product.iter().map(|factor| match factor.has_operator() && !is_alone {
                true => format!("({factor})"),
                false => factor.to_string(),
            });
            let number = (size != 1 || product.is_empty()).then(|| size.to_string());
            write!(f, "{sign}{}", number.into_iter().chain(factors).collect::<Vec<_>>().join("*"))?;
        }
        if self.0.is_empty() { f.write_str("0") } else { Ok(()) }
    }
}
