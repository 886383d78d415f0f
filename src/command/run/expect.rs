//! Holds a run's results against those that were expected.

use serde::Serialize;

use crate::report::{Cell, Table, Text, Tone, counted, thousands};
use crate::schema::format_float;
use crate::tensor::Tensor;

/// How far a value may be from the expected one, as in NumPy's `allclose`.
#[derive(Debug, Clone, Copy, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Tolerance {
    /// With --expect, the share of an expected float by which a result may differ
    #[arg(long, value_name = "X", default_value_t = 1e-3, requires = "expect", value_parser = parse_tolerance)]
    pub rtol: f64,
    /// With --expect, the amount by which any number may differ besides
    #[arg(long, value_name = "X", default_value_t = 1e-5, requires = "expect", value_parser = parse_tolerance)]
    pub atol: f64,
}

pub(in crate::command) fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number: &f64| (0.0..f64::INFINITY).contains(number))
        .ok_or("it must be a number from 0 up")
}

/// One result against what was expected of it.
#[derive(Debug, Serialize)]
pub struct Comparison {
    /// The result's name.
    pub name: String,
    /// Whether they agree.
    pub ok: bool,
    /// How many values are too far apart.
    pub differing: u64,
    /// The largest difference between two finite numbers.
    pub largest_difference: f64,
    /// What is wrong, in words.
    pub problem: Option<String>,
}

/// The index of an element, such as `[1,0]`.
fn index_of(mut at: usize, dims: &[usize]) -> String {
    let mut index = Vec::new();
    for size in dims.iter().rev() {
        index.insert(0, (at % size).to_string());
        at /= size;
    }
    format!("[{}]", index.join(","))
}

/// An element's parts: one for a real number, two for a complex one, and none for a string.
fn parts(tensor: &Tensor, at: usize) -> Option<[f64; 2]> {
    let single = tensor.as_slice::<[f32; 2]>().map(|all| all[at].map(f64::from));
    let double = tensor.as_slice::<[f64; 2]>().map(|all| all[at]);
    single.or(double).or_else(|| Some([tensor.data().number(tensor.dtype(), at)?, 0.0]))
}

fn show(tensor: &Tensor, at: usize) -> String {
    match (tensor.as_slice::<Vec<u8>>(), parts(tensor, at).unwrap_or_default()) {
        (Some(all), _) => format!("\"{:.60}\"", String::from_utf8_lossy(&all[at])),
        (_, [real, _]) if is_whole(tensor) => tensor.data().integer(at).unwrap_or(real as i128).to_string(),
        (_, [real, 0.0]) => format_float(real, 7),
        (_, [real, imaginary]) => format!("({}, {})", format_float(real, 7), format_float(imaginary, 7)),
    }
}

fn is_whole(tensor: &Tensor) -> bool {
    !tensor.dtype().is_float() && tensor.data().integer(0).is_some()
}

impl Tolerance {
    /// How far apart two elements are, and how far they may be. NaN equals NaN.
    fn apart(self, got: &Tensor, expected: &Tensor, at: usize) -> (f64, f64) {
        if is_whole(got) && is_whole(expected) {
            let [a, b] = [got, expected].map(|tensor| tensor.data().integer(at).unwrap_or(0));
            return (a.abs_diff(b) as f64, self.atol);
        }
        let Some((a, b)) = parts(got, at).zip(parts(expected, at)) else {
            let [a, b] = [got, expected].map(|tensor| tensor.as_slice::<Vec<u8>>().map(|all| &all[at]));
            return (if a == b { 0.0 } else { f64::INFINITY }, 0.0);
        };
        let gap = |x: f64, y: f64| if x == y || x.is_nan() && y.is_nan() { 0.0 } else { x - y };
        let size = Some(b[0].hypot(b[1])).filter(|size| size.is_finite()).unwrap_or(0.0);
        let distance = gap(a[0], b[0]).hypot(gap(a[1], b[1]));
        (if distance.is_nan() { f64::INFINITY } else { distance }, self.atol + self.rtol * size)
    }

    pub(super) fn compare(self, name: &str, got: &Tensor, expected: &Tensor) -> Comparison {
        let mut comparison =
            Comparison { name: name.into(), ok: false, differing: 0, largest_difference: 0.0, problem: None };
        if got.dims() != expected.dims() {
            let problem = format!("its shape is {}, but {} was expected", got.shape(), expected.shape());
            return Comparison { problem: Some(problem), ..comparison };
        }
        let mut worst = None;
        for at in 0..got.len() {
            let (distance, allowed) = self.apart(got, expected, at);
            if distance.is_finite() {
                comparison.largest_difference = comparison.largest_difference.max(distance);
            }
            if distance > allowed {
                comparison.differing += 1;
                worst = worst.filter(|&(most, _)| most >= distance).or(Some((distance, at)));
            }
        }
        let problem = worst.map(|(_, at)| {
            let share = format!("{} of {}", thousands(comparison.differing), counted(got.len(), "value"));
            let place = index_of(at, got.dims());
            format!("{share} off; the worst, at {place}, is {} for {}", show(got, at), show(expected, at))
        });
        Comparison { ok: problem.is_none(), problem, ..comparison }
    }
}

pub(super) fn write(out: &mut Text, comparisons: &[Comparison]) {
    let [good, bad] = [out.glyph("✓", "ok"), out.glyph("✗", "FAIL")];
    let row = |comparison: &Comparison| {
        let (tone, mark, said) = match (&comparison.problem, comparison.largest_difference) {
            (Some(problem), _) => (Tone::Error, bad, problem.clone()),
            (None, 0.0) => (Tone::Good, good, "is exactly as expected".into()),
            (None, largest) => {
                (Tone::Good, good, format!("is as expected, to within {}", format_float(largest, 2)))
            }
        };
        vec![Cell::new(tone, mark), Cell::new(Tone::Strong, &comparison.name), Cell::new(Tone::Plain, said)]
    };
    comparisons.iter().map(row).collect::<Table>().write(out, 0);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::Nested;

    fn problem<A: Nested, B: Nested>(got: A, expected: B) -> Option<String> {
        let tolerance = Tolerance { rtol: 0.1, atol: 0.5 };
        tolerance.compare("y", &Tensor::new(got).unwrap(), &Tensor::new(expected).unwrap()).problem
    }

    #[test]
    fn floats_have_both_tolerances_and_whole_numbers_only_the_absolute_one() {
        assert_eq!(problem([110.4f32, 0.4], [100f64, 0.0]), None);
        assert_eq!(
            problem([[111f32, 0.6]], [[100f32, 0.0]]).unwrap(),
            "2 of 2 values off; the worst, at [0,0], is 111 for 100"
        );
        assert!(problem([i64::MAX], [i64::MAX - 1]).is_some());
        assert_eq!(problem([1, 2], [[1, 2]]).unwrap(), "its shape is [2], but [1,2] was expected");
    }

    #[test]
    fn what_is_not_finite_agrees_only_with_itself() {
        assert_eq!(problem([f32::NAN, f32::INFINITY], [f32::NAN, f32::INFINITY]), None);
        for (got, expected) in
            [(f32::NAN, 1.0), (1.0, f32::NAN), (1.0, f32::INFINITY), (f32::NEG_INFINITY, f32::INFINITY)]
        {
            assert!(problem(got, expected).is_some());
        }
        assert!(problem("1".to_owned(), 1).is_some());
        assert_eq!(problem("a".to_owned(), "a".to_owned()), None);
    }
}
